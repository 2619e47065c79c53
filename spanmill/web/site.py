"""Puts the pages and their static files on the app."""

from pathlib import Path
from typing import Any

from fastapi import FastAPI
from fastapi.exception_handlers import http_exception_handler
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.staticfiles import StaticFiles

from collector.otlp.tally import Tally
from curation.services import Services
from spanmill.web import curation_pages
from spanmill.web.rendering import HEADERS, error_page
from spanmill.web.spans import alerts, conversations, judges, search, signals, start, topics, trace


def add_pages(app: FastAPI, services: Services, tally: Tally) -> None:
    finder = services.finder
    for router in (
        start.router(finder, tally),
        alerts.router(services.alerts),
        search.router(services),
        signals.router(services),
        judges.router(services),
        topics.router(services),
        conversations.router(services),
        # After the others, so that the spans of a project named `a/traces` are not read as a trace.
        trace.router(services),
        *curation_pages.routers(services),
    ):
        app.include_router(router)
    app.mount("/static", _Assets(directory=Path(__file__).with_name("static")))
    app.exception_handler(404)(_no_such_address)


class _Assets(StaticFiles):
    def file_response(self, *arguments: Any, **options: Any) -> Response:
        response = super().file_response(*arguments, **options)
        # Browsers ask again each time, so that an upgrade never mixes old scripts with new pages.
        response.headers.update(HEADERS | {"cache-control": "no-cache"})
        return response


async def _no_such_address(request: Request, error: HTTPException) -> Response:
    if "text/html" in request.headers.get("accept", ""):
        return error_page(request, 404, "There is no page at this address.")
    return await http_exception_handler(request, error)
