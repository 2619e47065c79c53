"""The Conversations pages: the traces that share a `session.id`, read turn by turn."""

from dataclasses import replace
from typing import Annotated

from fastapi import APIRouter, Query
from starlette.requests import Request
from starlette.responses import Response

from collector.analysis.selection import literal
from collector.analysis.sessions import get_session, in_matching_traces, session_page, session_turns
from collector.analysis.steps import turn_steps
from curation.services import Services
from spanmill.web.rendering import page_router, render
from spanmill.web.spans.filter_box import filter_values, redirect_for
from spanmill.web.spans.scope import PROJECT, AskedRange, ProjectName
from spanmill.web.spans.span_signals import signals_by

_PAGE_SIZE = 30


def router(services: Services) -> APIRouter:
    routes, finder = page_router(), services.finder

    @routes.get(f"{PROJECT}/conversations")
    def conversations(
        request: Request,
        project: ProjectName,
        asked: AskedRange,
        where: str = "",
        search: str = "",
        after: str = "",
    ) -> Response:
        time_range = asked.resolve(finder, project)
        values = filter_values(finder, project, where, time_range)
        values["search"] = search
        if values["problem"]:
            elsewhere = redirect_for(request, finder, project, where)
            return elsewhere or render(request, "spans/conversations.html", **values)
        matching, truncated = in_matching_traces(finder, time_range.selection(project, where))
        found = session_page(finder, project, _PAGE_SIZE, after, search, with_span=matching)
        trace_ids = [trace.trace_id for session in found.items for trace in session.traces]
        firsts = [session.traces[0] for session in found.items]
        openings = session_turns(finder, replace(found.items[0], traces=firsts)) if firsts else []
        return render(
            request,
            "spans/conversations.html",
            **values,
            sessions=found,
            truncated=truncated,
            openings={turn.trace.trace_id: turn.question or turn.input for turn in openings},
            signals=signals_by("trace_id", services, project, trace_ids),
        )

    @routes.get(f"{PROJECT}/conversation")
    def conversation(
        request: Request,
        project: ProjectName,
        id: str,
        skip: Annotated[int, Query(ge=0)] = 0,
        turn: str = "",
    ) -> Response:
        """`turn` is a trace id, and opens the page that holds it."""
        session = get_session(finder, id, project)
        trace_ids = [trace.trace_id for trace in session.traces]
        if turn in trace_ids:
            skip = trace_ids.index(turn) // _PAGE_SIZE * _PAGE_SIZE
        shown = slice(skip, skip + _PAGE_SIZE)
        signals = signals_by("trace_id", services, project, trace_ids)
        return render(
            request,
            "spans/conversation.html",
            project=project,
            session=session,
            turns=session_turns(finder, replace(session, traces=session.traces[shown])),
            steps=turn_steps(finder, project, trace_ids[shown]),
            signals=signals,
            failed=[[n, id_] for n, id_ in enumerate(trace_ids, 1) if id_ in signals],
            annotations=finder.annotations(project, "session", [id]),
            its_spans=f"session.id == {literal(id)}",
            skip=skip,
            page_size=_PAGE_SIZE,
        )

    return routes
