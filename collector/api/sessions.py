"""Listing, reading and deleting sessions."""

from typing import Literal, cast

import msgspec
from fastapi import APIRouter
from starlette.responses import Response

from collector.analysis import sessions
from collector.analysis.sessions import Session
from collector.api.addressing import (
    PROJECT_PATH,
    PageSize,
    project_id,
    project_name,
    session_named,
)
from collector.api.traces import Unsupported, timed, trace_totals
from collector.api.wire import Json, node_id, one, page
from collector.contract.base import One, Page
from collector.contract.traces import (
    Conversation,
    SessionList,
    SessionTurn,
)
from collector.edits import deletion
from collector.errors import InvalidInputError, NotFoundError
from collector.store.finder import SpanFinder


def router(finder: SpanFinder) -> APIRouter:
    routes = APIRouter(tags=["traces"])

    @routes.get(f"{PROJECT_PATH}/sessions")
    def list_sessions(
        project: str,
        order: Literal["asc", "desc"] = "desc",
        filter: Unsupported = "",
        limit: PageSize = 100,
        cursor: str | None = None,
    ) -> Json[Page[list[Conversation]]]:
        """By start time."""
        if filter.strip():
            raise InvalidInputError(
                "Phoenix's session filters are not supported. "
                "Query the spans with a filter, and select `session.id`."
            )
        name = project_name(finder, project)
        found = sessions.session_page(finder, name, limit, cursor, ascending=order == "asc")
        return page(list(map(_session, found.items)), found.next_cursor)

    @routes.get("/v1/sessions/{session_id:path}")
    def get_session(
        session_id: str, project: str | None = None, turns: bool = False
    ) -> Json[One[Conversation]]:
        """`turns` adds the input, output, question and answer of each trace."""
        session = sessions.get_session(finder, *session_named(session_id, project))
        reply = _session(session)
        if turns:
            reply["traces"] = [
                {
                    **trace_totals(turn.trace),
                    "input": turn.input,
                    "output": turn.output,
                    "question": turn.question,
                    "answer": turn.answer,
                }
                for turn in sessions.session_turns(finder, session)
            ]
        return one(reply)

    @routes.delete("/v1/sessions/{session_id:path}", status_code=204)
    def delete_session(session_id: str, project: str | None = None) -> Response:
        if not deletion.delete_sessions(finder, [session_named(session_id, project)]):
            raise NotFoundError(f"There is no session {session_id!r}.")
        return Response(status_code=204)

    @routes.post("/v1/sessions/delete", status_code=204)
    def delete_sessions(body: SessionList, project: str | None = None) -> Response:
        deletion.delete_sessions(
            finder, [session_named(t, project) for t in body.session_identifiers]
        )
        return Response(status_code=204)

    return routes


def _session(session: Session) -> Conversation:
    key = msgspec.json.encode([session.session_id, session.project]).decode()
    return {
        **timed(node_id("ProjectSession", key), session.start_time, session.end_time),
        "session_id": session.session_id,
        "project_id": project_id(session.project),
        **session.usage,
        "traces": [cast(SessionTurn, trace_totals(trace)) for trace in session.traces],
    }
