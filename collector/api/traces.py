"""Traces and sessions."""

from datetime import datetime
from typing import Annotated, Any, Literal

import msgspec
from fastapi import APIRouter, Query
from pydantic import BaseModel
from starlette.responses import Response

from collector.analysis import sessions, traces
from collector.analysis.sessions import Session
from collector.analysis.traces import Step, TraceSearch, TraceSummary
from collector.analysis.usage import Usage
from collector.api.addressing import (
    PROJECT_PATH,
    PageSize,
    Repeated,
    optional_ns,
    plain_id,
    project_id,
    project_name,
)
from collector.api.annotations import annotation_json
from collector.api.wire import Json, iso_time, node_id, node_key, one, page
from collector.errors import NotFoundError
from collector.store.finder import SpanFinder

Latency = Annotated[float | None, Query(ge=0, allow_inf_nan=False)]


class SessionList(BaseModel):
    session_identifiers: list[str]


def router(finder: SpanFinder) -> APIRouter:
    routes = APIRouter(tags=["traces"])

    @routes.get(f"{PROJECT_PATH}/traces")
    def list_traces(
        project: str,
        session_identifier: Repeated,
        start_time: datetime | None = None,
        end_time: datetime | None = None,
        error: bool | None = None,
        min_latency_ms: Latency = None,
        max_latency_ms: Latency = None,
        sort: Literal["start_time", "latency_ms"] = "start_time",
        order: Literal["asc", "desc"] = "desc",
        include_spans: bool = False,
        limit: PageSize = 100,
        cursor: str | None = None,
    ) -> Json:
        search = TraceSearch(
            project_name(finder, project),
            optional_ns(start_time),
            optional_ns(end_time),
            [_session_named(text)[0] for text in session_identifier],
            error,
            min_latency_ms,
            max_latency_ms,
            sort,
            order == "asc",
        )
        found = traces.trace_page(finder, search, limit, cursor)
        items = [
            _trace(trace) | {"project_id": project_id(search.project)} for trace in found.items
        ]
        if include_spans:
            steps = traces.trace_steps(finder, search.project, [t.trace_id for t in found.items])
            for item in items:
                item["spans"] = list(map(_step, steps.get(item["trace_id"], ())))
        return page(items, found.next_cursor)

    @routes.get("/v1/traces/{trace_id:path}")
    def get_trace(trace_id: str, project: str | None = None) -> Json:
        """The spans in the order of their tree, each with its `depth`, and the annotations."""
        tree = traces.trace_tree(finder, plain_id("Trace", trace_id), project)
        annotations = finder.store.annotations("trace", [tree.summary.trace_id])
        annotations += finder.store.annotations("span", [step.span_id for step in tree.steps])
        return one(
            _trace(tree.summary)
            | {
                "spans": list(map(_step, tree.steps)),
                "annotations": list(map(annotation_json, annotations)),
            }
        )

    @routes.delete("/v1/traces/{trace_id:path}", status_code=204)
    def delete_trace(trace_id: str, project: str | None = None) -> Response:
        traces.delete_trace(finder, plain_id("Trace", trace_id), project)
        return Response(status_code=204)

    @routes.get(f"{PROJECT_PATH}/sessions")
    def list_sessions(project: str, limit: PageSize = 100, cursor: str | None = None) -> Json:
        found = sessions.session_page(finder, project_name(finder, project), limit, cursor)
        return page(list(map(_session, found.items)), found.next_cursor)

    @routes.get("/v1/sessions/{session_id:path}")
    def get_session(session_id: str, project: str | None = None, turns: bool = False) -> Json:
        """`turns` adds the input and output of each trace."""
        session = sessions.get_session(finder, *_session_named(session_id, project))
        reply = _session(session)
        if turns:
            reply["traces"] = [
                _trace(turn.trace) | {"input": turn.input, "output": turn.output}
                for turn in sessions.session_turns(finder, session)
            ]
        return one(reply)

    @routes.delete("/v1/sessions/{session_id:path}", status_code=204)
    def delete_session(session_id: str, project: str | None = None) -> Response:
        if not sessions.delete_sessions(finder, [_session_named(session_id, project)]):
            raise NotFoundError(f"There is no session {session_id!r}.")
        return Response(status_code=204)

    @routes.post("/v1/sessions/delete", status_code=204)
    def delete_sessions(body: SessionList, project: str | None = None) -> Response:
        sessions.delete_sessions(
            finder, [_session_named(t, project) for t in body.session_identifiers]
        )
        return Response(status_code=204)

    return routes


def _session_named(text: str, project: str | None = None) -> tuple[str, str | None]:
    """The session id and project in a `session.id` value, or in the `id` that a list gave."""
    try:
        return msgspec.json.decode(node_key("ProjectSession", text) or "", type=tuple[str, str])
    except msgspec.DecodeError:
        return text, project


def _session(session: Session) -> dict[str, Any]:
    key = msgspec.json.encode([session.session_id, session.project]).decode()
    return {
        "id": node_id("ProjectSession", key),
        "session_id": session.session_id,
        "project_id": project_id(session.project),
        **_times(session),
        **usage_json(session.usage),
        "traces": list(map(_trace, session.traces)),
    }


def _trace(trace: TraceSummary) -> dict[str, Any]:
    return {
        "id": node_id("Trace", trace.trace_id),
        "trace_id": trace.trace_id,
        **_times(trace),
        **usage_json(trace.usage),
        "span_count": trace.spans,
        "error_count": trace.errors,
    }


def _step(step: Step) -> dict[str, Any]:
    return {"id": node_id("Span", step.span_id), **vars(step), **_times(step)}


def _times(item: Session | TraceSummary | Step) -> dict[str, Any]:
    return {
        "start_time": iso_time(item.start_time),
        "end_time": iso_time(item.end_time),
        "latency_ms": (item.end_time - item.start_time) / 1e6,
    }


def usage_json(usage: Usage) -> dict[str, Any]:
    return {
        "token_count_prompt": usage.prompt_tokens,
        "token_count_completion": usage.completion_tokens,
        "token_count_total": usage.total_tokens,
        "cost": usage.cost,
    }
