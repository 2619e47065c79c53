"""Applies the policy to every HTTP request, before any route sees it."""

from collections.abc import Sequence
from urllib.parse import urlencode

from fastapi.routing import iter_route_contexts
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import BaseRoute, Match
from starlette.types import ASGIApp, Receive, Scope, Send

from collector.api.error_replies import error_reply
from collector.errors import SpanmillError, UnauthenticatedError
from collector.otlp import http_receiver
from collector.otlp.ingest import Ingest
from spanmill.server.access.policy import Policy

SESSION_COOKIE = "spanmill_session"
PROBES = ("/healthz", "/readyz")
_OPEN_PATHS = ("/sign-in", "/sign-out")
_OPEN_FOLDER = "/static/"
_READING_METHODS = ("GET", "HEAD", "OPTIONS")


class Guard:
    def __init__(
        self, app: ASGIApp, policy: Policy, routes: Sequence[BaseRoute], ingest: Ingest
    ) -> None:
        self._app, self._policy, self._ingest = app, policy, ingest
        self._routes = list(iter_route_contexts(routes)) if policy.needs_keys else []

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._app
        # Probes come with the address of a pod or a load balancer as Host, and reveal nothing.
        if scope["path"] not in PROBES:
            request = Request(scope)
            try:
                self._check(request)
            except SpanmillError as error:
                app = self._refusal(request, error)
        await app(scope, receive, send)

    def _check(self, request: Request) -> None:
        headers, path = request.headers, request.scope["path"]
        self._policy.check_host(host := headers.get("host", "localhost"))
        if request.method not in _READING_METHODS and "origin" in headers:
            self._policy.check_origin(headers["origin"], host)
        request.state.key_name, request.state.may_write = None, True
        if not self._policy.needs_keys or path in _OPEN_PATHS or path.startswith(_OPEN_FOLDER):
            return
        session = request.cookies.get(SESSION_COOKIE, "")
        key = self._policy.authorize(
            self._needs(request), headers.get("authorization", ""), session
        )
        request.state.key_name = key and key.name
        request.state.may_write = not key or key.allows("write")

    def _needs(self, request: Request) -> str:
        """The scope that the route is marked with, or else the one that suits the method."""
        if request.scope["path"] in http_receiver.PATHS:
            return "ingest"
        route = next((r for r in self._routes if r.matches(request.scope)[0] == Match.FULL), None)
        marks: dict[str, str] = getattr(route, "openapi_extra", None) or {}
        return marks.get("x-scope", "read" if request.method in _READING_METHODS else "write")

    def _refusal(self, request: Request, error: SpanmillError) -> Response:
        if request.scope["path"] in http_receiver.PATHS:
            return http_receiver.refusal_response(request, error, self._ingest)
        is_page = request.method == "GET" and "text/html" in request.headers.get("accept", "")
        if is_page and isinstance(error, UnauthenticatedError):
            wanted = b"?".join(filter(None, map(request.scope.get, ("raw_path", "query_string"))))
            return RedirectResponse(f"/sign-in?{urlencode({'next': wanted})}", 303)
        return error_reply(error)
