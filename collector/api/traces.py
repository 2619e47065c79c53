"""Listing, reading and deleting traces."""

from datetime import datetime
from typing import Annotated, Literal, cast

from fastapi import APIRouter, Query
from starlette.responses import Response

from collector.analysis import traces
from collector.analysis.traces import TraceSearch, TraceSummary, TreeStep
from collector.api.addressing import (
    PROJECT_PATH,
    PageSize,
    Repeated,
    optional_ns,
    plain_id,
    project_id,
    project_name,
    session_named,
)
from collector.api.annotations import annotation_json
from collector.api.wire import Json, iso_time, node_id, one, page
from collector.contract.base import One, Page
from collector.contract.traces import (
    ListedTrace,
    Timed,
    Trace,
    TraceStep,
    TraceTotals,
)
from collector.edits import deletion
from collector.errors import InvalidInputError
from collector.store.finder import SpanFinder

Latency = Annotated[float | None, Query(ge=0, allow_inf_nan=False)]

Unsupported = Annotated[str, Query(description="Phoenix's own filter language. It is refused.")]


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
        where: str = "",
        filter: Unsupported = "",
        include_spans: bool = False,
        limit: PageSize = 100,
        cursor: str | None = None,
    ) -> Json[Page[list[ListedTrace]]]:
        """`where` is a filter that some span of the trace must match."""
        if filter.strip():
            raise InvalidInputError(
                "Phoenix's trace filters are not supported. "
                "Use `where`, a span filter that some span of the trace must match."
            )
        search = TraceSearch(
            project_name(finder, project),
            optional_ns(start_time),
            optional_ns(end_time),
            [session_named(text)[0] for text in session_identifier],
            error,
            min_latency_ms,
            max_latency_ms,
            sort,
            order == "asc",
            where,
        )
        found = traces.trace_page(finder, search, limit, cursor)
        shared = {"project_id": project_id(search.project)}
        items = [cast(ListedTrace, trace_totals(trace) | shared) for trace in found.items]
        if include_spans:
            steps = traces.trace_steps(finder, search.project, [t.trace_id for t in found.items])
            for item in items:
                item["spans"] = list(map(_step, steps.get(item["trace_id"], ())))
        return page(items, found.next_cursor)

    @routes.get("/v1/traces/{trace_id:path}")
    def get_trace(trace_id: str, project: str | None = None) -> Json[One[Trace]]:
        """The spans in the order of their tree, each with its `depth`, and the annotations."""
        tree = traces.trace_tree(finder, plain_id("Trace", trace_id), project)
        annotations = finder.annotations(project, "trace", [tree.summary.trace_id])
        annotations += finder.annotations(project, "span", [step.span_id for step in tree.steps])
        homes = {step.project for step in tree.steps}
        return one(
            {
                **trace_totals(tree.summary),
                "spans": list(map(_step, tree.steps)),
                "annotations": [annotation_json(a) for a in annotations if a.project in homes],
            }
        )

    @routes.delete("/v1/traces/{trace_id:path}", status_code=204)
    def delete_trace(trace_id: str, project: str | None = None) -> Response:
        deletion.delete_trace(finder, plain_id("Trace", trace_id), project)
        return Response(status_code=204)

    return routes


def trace_totals(trace: TraceSummary) -> TraceTotals:
    return {
        **timed(node_id("Trace", trace.trace_id), trace.start_time, trace.end_time),
        "trace_id": trace.trace_id,
        **trace.usage,
        "span_count": trace.spans,
        "error_count": trace.errors,
    }


def timed(id: str, start_time: int, end_time: int) -> Timed:
    return {
        "id": id,
        "start_time": iso_time(start_time),
        "end_time": iso_time(end_time),
        "latency_ms": (end_time - start_time) / 1e6,
    }


def _step(step: TreeStep) -> TraceStep:
    times = timed(node_id("Span", step.span_id), step.start_time, step.end_time)
    return cast(TraceStep, vars(step) | times)
