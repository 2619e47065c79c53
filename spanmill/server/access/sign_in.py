"""Signing in to the web app with a key."""

import re
from typing import Annotated

from fastapi import APIRouter, Form
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from collector.api.error_replies import status_of
from collector.errors import ForbiddenError, UnauthenticatedError
from spanmill.server.access.guard import SESSION_COOKIE
from spanmill.server.access.policy import SESSION_SECONDS, Policy
from spanmill.web.rendering import page_router, render

# Browsers read a leading `//` or `/\` as another host, and drop tabs and line breaks first.
_OWN_PATH = re.compile(r"/(?![/\\])[!-~]*")


def sign_in_router(policy: Policy) -> APIRouter:
    router = page_router()

    @router.get("/sign-in")
    async def form(request: Request, next: str = "/") -> Response:
        if not policy.needs_keys:
            return _redirect(next)
        return render(request, "sign_in.html", error=None, next=next)

    @router.post("/sign-in")
    async def sign_in(
        request: Request, key: Annotated[str, Form()] = "", next: Annotated[str, Form()] = "/"
    ) -> Response:
        try:
            session = policy.sign_in(key)
        except (UnauthenticatedError, ForbiddenError) as error:
            return render(request, "sign_in.html", status_of(error), error=str(error), next=next)
        response = _redirect(next)
        # Behind a proxy that ends TLS, only the Origin tells what the browser used.
        is_https = request.headers.get("origin", str(request.url)).startswith("https:")
        response.set_cookie(
            SESSION_COOKIE, session, SESSION_SECONDS, secure=is_https, httponly=True
        )
        return response

    @router.post("/sign-out")
    async def sign_out(request: Request) -> Response:
        policy.sign_out(request.cookies.get(SESSION_COOKIE, ""))
        response = _redirect("/sign-in")
        response.delete_cookie(SESSION_COOKIE)
        return response

    return router


def _redirect(wanted: str) -> Response:
    return RedirectResponse(wanted if _OWN_PATH.fullmatch(wanted) else "/", 303)
