"""The traces that share a `session.id`, read turn by turn."""

from dataclasses import replace
from typing import Annotated

from fastapi import APIRouter, Query
from starlette.requests import Request
from starlette.responses import Response

from collector.analysis.selection import columns
from collector.analysis.sessions import Session, get_session, session_page, session_turns
from collector.query import select
from collector.query.language.parse import expr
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
            request,
            "spans/conversations.html",
            project=project,
            sessions=found,
            search=search,
            openings=_openings(finder, project, found.items),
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
            annotations=finder.store.annotations("session", [id], project=project),
            skip=skip,
            page_size=_PAGE_SIZE,
        )

    return routes


def _openings(finder: SpanFinder, project: str, sessions: list[Session]) -> dict[str, str | None]:
    """By the id of each session's first trace, the start of its first input."""
    firsts = [session.traces[0] for session in sessions]
    if not firsts:
        return {}
    # The times let the store skip most of its wide rows.
    where = expr(
        "since <= start_time <= until and trace_id in ids",
        since=min(trace.start_time for trace in firsts),
        until=max(trace.end_time for trace in firsts),
        ids=[trace.trace_id for trace in firsts],
    )
    text = "arg_min(left(input_value, 4000), when(input_value is not None, start_time))"
    query = select.Query(project, where, columns("trace_id", text=text), group_by=["trace_id"])
    return {row["trace_id"]: row["text"] for row in finder.store.select(query).to_pylist()}
