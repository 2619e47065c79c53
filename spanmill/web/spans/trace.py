"""The Trace page: a waterfall beside one span's details."""

from dataclasses import asdict
from functools import partial
from typing import Any, Literal

from fastapi import APIRouter
from openinference.semconv.trace import RerankerAttributes
from openinference.semconv.trace import SpanAttributes as Key
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response

from collector.analysis.selection import columns, hex_id
from collector.analysis.spans import get_span
from collector.analysis.traces import TraceTree, trace_tree
from collector.errors import NotFoundError
from collector.model.chat.call import ModelCall
from collector.model.chat.flat import indexed_lists
from collector.model.span import Span, spans_from
from collector.query.language.parse import expr
from collector.query.select import Query
from collector.store.finder import SpanFinder, oldest_first
from curation.datasets.links import Links
from spanmill.web import formats
from spanmill.web.links import trace_url
from spanmill.web.payloads import json_text
from spanmill.web.rendering import HEADERS, page_router, render
from spanmill.web.spans.scope import PROJECT, ProjectName

Tab = Literal["content", "attributes", "events"]

_TRACE = f"{PROJECT}/traces/{{trace_id}}"
_DOCUMENT_LISTS = (
    Key.RETRIEVAL_DOCUMENTS,
    RerankerAttributes.RERANKER_INPUT_DOCUMENTS,
    RerankerAttributes.RERANKER_OUTPUT_DOCUMENTS,
)
_WHOLE_SPAN = (
    *("trace_id", "span_id", "parent_id", "name", "span_kind", "start_time", "end_time"),
    *("status_code", "status_message", "attributes", "links", "resource", "scope"),
)


def router(finder: SpanFinder, links: Links) -> APIRouter:
    routes = page_router()

    def details(project: str, trace_id: str, span_id: str, tab: Tab) -> dict[str, Any]:
        span, cost = _span_and_cost(finder, project, trace_id, span_id)
        lists = indexed_lists(span.attributes)
        annotations = partial(finder.store.annotations, project=project)
        return {
            "span": span,
            "tab": tab,
            "cost": cost,
            "call": (call := ModelCall(span.attributes)),
            "messages": [message.plain() for message in call.messages],
            "reply": [message.plain() for message in call.reply],
            "documents": {key: lists[key] for key in _DOCUMENT_LISTS if key in lists},
            "annotations": annotations("span", [span.span_id])
            + annotations("trace", [span.trace_id]),
            "document_annotations": annotations("document", [span.span_id]),
            "holders": links.holders([span.span_id]).get(span.span_id, []),
        }

    @routes.get(f"{_TRACE}/details")
    def span_details(
        request: Request, project: ProjectName, trace_id: str, span: str, tab: Tab = "content"
    ) -> Response:
        return render(request, "spans/details.html", **details(project, trace_id, span, tab))

    @routes.get(f"{_TRACE}/text")
    def whole_text(project: ProjectName, trace_id: str, span: str, key: str = "") -> Response:
        """All of one attribute, or of the span, for what the page shows only the start of."""
        found, _ = _span_and_cost(finder, project, trace_id, span)
        if key and key not in found.attributes:
            raise NotFoundError(f"The span has no attribute {key!r}.")
        value = found.attributes[key] if key else _whole(found)
        text = value if isinstance(value, str) else json_text(value)
        return PlainTextResponse(text, headers=HEADERS)

    @routes.get(_TRACE)
    def trace(
        request: Request, project: ProjectName, trace_id: str, span: str = "", tab: Tab = "content"
    ) -> Response:
        tree = trace_tree(finder, trace_id, project)
        return render(
            request,
            "spans/trace.html",
            project=project,
            tree=tree,
            steps=_waterfall(project, tree, finder, links),
            session_id=next((step.session_id for step in tree.steps if step.session_id), None),
            **details(project, trace_id, span or tree.steps[0].span_id, tab),
        )

    @routes.get("/traces/{trace_id}")
    def find_trace(trace_id: str, span: str | None = None) -> Response:
        trace_id = hex_id("trace", trace_id, NotFoundError)
        where = expr("trace_id == wanted", wanted=trace_id)
        query = Query(None, where, columns("project"), order_by=oldest_first(), limit=1)
        for project in finder.store.select(query)["project"].to_pylist():
            return RedirectResponse(trace_url(project, trace_id, span))
        raise NotFoundError(
            f"There is no trace {trace_id!r}. It has not arrived yet, or it was deleted."
        )

    @routes.get("/spans/{span_id}")
    def find_span(span_id: str) -> Response:
        span = get_span(finder, span_id)
        return RedirectResponse(trace_url(span.project, span.trace_id, span.span_id))

    return routes


def _span_and_cost(
    finder: SpanFinder, project: str, trace_id: str, span_id: str
) -> tuple[Span, float | None]:
    where = expr(
        "trace_id == trace_wanted and span_id == span_wanted",
        trace_wanted=hex_id("trace", trace_id, NotFoundError),
        span_wanted=hex_id("span", span_id, NotFoundError),
    )
    located = finder.locate(project, where, oldest_first(), limit=1)
    for rows in filter(len, finder.fetch(project, located, columns(cost="total_cost"))):
        return spans_from(rows)[0], rows["cost"][0].as_py()
    raise NotFoundError(f"This trace has no span {span_id!r}.")


def _waterfall(
    project: str, tree: TraceTree, finder: SpanFinder, links: Links
) -> list[dict[str, Any]]:
    """What waterfall.js draws. Places are percentages of the trace's length."""
    start = tree.summary.start_time
    length = max(tree.summary.end_time - start, 1)
    ids = [step.span_id for step in tree.steps]
    held = links.holders(ids)
    annotated = {each.target_id for each in finder.store.annotations("span", ids, project=project)}
    return [
        {
            "id": step.span_id,
            "name": step.name[:200],
            "kind": step.span_kind,
            "depth": step.depth,
            "parent": step.children > 0,
            "failed": step.status_code == "ERROR",
            "orphan": step.orphan,
            "annotated": step.span_id in annotated,
            "held": step.span_id in held,
            "left": round(100 * (step.start_time - start) / length, 2),
            "width": round(100 * max(step.end_time - step.start_time, 0) / length, 2),
            "duration": formats.duration((step.end_time - step.start_time) / 1e6),
        }
        for step in tree.steps
    ]


def _whole(span: Span) -> dict[str, Any]:
    events = [asdict(event) for event in span.events]
    return {name: getattr(span, name) for name in _WHOLE_SPAN} | {"events": events}
