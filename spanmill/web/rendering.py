"""Turns templates into responses, and errors into pages."""

from collections.abc import Awaitable, Callable
from functools import cache
from http import HTTPStatus
from typing import TYPE_CHECKING, Any

import msgspec
from fastapi import APIRouter
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from collector.api.author import author_of
from collector.api.error_replies import error_reply
from collector.errors import SpanmillError

if TYPE_CHECKING:
    from jinja2 import Environment

HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'; trusted-types fragment"
    ),
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cache-control": "no-store",
}


def render(request: Request, template: str, /, status_code: int = 200, **values: Any) -> Response:
    who = {"key_name": getattr(request.state, "key_name", None), "author": author_of(request)}
    html = _environment().get_template(template).render(who | values, request=request)
    return HTMLResponse(html.encode(errors="replace"), status_code, HEADERS)


def error_page(request: Request, status_code: int, message: str) -> Response:
    phrase = HTTPStatus(status_code).phrase
    return render(request, "error.html", status_code, code=status_code, phrase=phrase, text=message)


def page_router() -> APIRouter:
    """Its routes stay out of the OpenAPI document and answer errors in HTML."""
    return APIRouter(route_class=_PageRoute, include_in_schema=False)


class _PageRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Any]:
        handle: Callable[[Request], Awaitable[Response]] = super().get_route_handler()

        async def handle_with_error_page(request: Request) -> Response:
            try:
                return await handle(request)
            except (SpanmillError, RequestValidationError) as error:
                reply = error_reply(error)
                message = msgspec.json.decode(reply.body)["detail"]
                return error_page(request, reply.status_code, message)

        return handle_with_error_page


@cache
def _environment() -> "Environment":
    # Imported on the first page view, so that the server starts without Jinja2.
    from spanmill.web.templating import create_environment

    return create_environment()
