"""The traces that share a `session.id`, read turn by turn."""

from dataclasses import replace
from typing import Annotated

from fastapi import APIRouter, Query
from starlette.requests import Request
from starlette.responses import Response

from collector.analysis.sessions import get_session, session_page, session_turns
from collector.store.finder import SpanFinder
from spanmill.web.rendering import page_router, render
from spanmill.web.spans.scope import PROJECT, ProjectName

_PAGE_SIZE = 30


def router(finder: SpanFinder) -> APIRouter:
    routes = page_router()

    @routes.get(f"{PROJECT}/conversations")
    def conversations(
        request: Request, project: ProjectName, search: str = "", after: str = ""
    ) -> Response:
        found = session_page(finder, project, _PAGE_SIZE, after, search)
        return render(
            request, "spans/conversations.html", project=project, sessions=found, search=search
        )

    @routes.get(f"{PROJECT}/conversation")
    def conversation(
        request: Request, project: ProjectName, id: str, skip: Annotated[int, Query(ge=0)] = 0
    ) -> Response:
        session = get_session(finder, id, project)
        shown = replace(session, traces=session.traces[skip : skip + _PAGE_SIZE])
        return render(
            request,
            "spans/conversation.html",
            project=project,
            session=session,
            turns=session_turns(finder, shown),
            annotations=finder.store.annotations("session", [id]),
            skip=skip,
            page_size=_PAGE_SIZE,
        )

    return routes
