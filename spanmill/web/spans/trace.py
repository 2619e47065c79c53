"""The Trace page: a waterfall beside one span's details."""

from dataclasses import asdict
from typing import Any, Literal

from fastapi import APIRouter
from openinference.semconv.trace import RerankerAttributes
from openinference.semconv.trace import SpanAttributes as Key
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response

from collector.analysis.selection import hex_id
from collector.analysis.spans import get_span
from collector.analysis.trace_details import WholeSpan, project_of_trace, span_details
from collector.analysis.traces import TraceTree, trace_tree
from collector.errors import NotFoundError
from collector.model.chat.call import ModelCall
from collector.model.chat.flat import indexed_lists
from collector.model.span import Span
from collector.store.finder import SpanFinder
from curation.datasets.links import Links
from curation.services import Services
from spanmill.web import formats
from spanmill.web.links import trace_url
from spanmill.web.payloads import json_text
from spanmill.web.rendering import HEADERS, page_router, render
from spanmill.web.spans.scope import PROJECT, ProjectName
from spanmill.web.spans.span_signals import signals_by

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


def router(services: Services) -> APIRouter:
    routes, finder, links = page_router(), services.finder, services.datasets.links

    def details(project: str, trace_id: str, span_id: str, tab: Tab) -> dict[str, Any]:
        found = span_details(finder, project, trace_id, span_id)
        span = found.span
        call, lists = ModelCall(span.attributes), indexed_lists(span.attributes)
        signals = signals_by("span_id", services, project, [span.trace_id], with_dismissed=True)
        return {
            "span": span,
            "tab": tab,
            "cost": found.cost,
            "call": call,
            "messages": [message.plain() for message in call.messages],
            "reply": [message.plain() for message in call.reply],
            "beneath": _turn_beneath(found),
            "documents": {key: lists[key] for key in _DOCUMENT_LISTS if key in lists},
            "signals": signals.get(span.span_id, []),
            "trace_signals": {
                span_id: [signal["name"] for signal in own if not signal["dismissed"]]
                for span_id, own in signals.items()
            },
            "annotations": finder.annotations(project, "span", [span.span_id])
            + finder.annotations(project, "trace", [span.trace_id]),
            "document_annotations": finder.annotations(project, "document", [span.span_id]),
            "holders": links.holders([span.span_id], span.start_time).get(span.span_id, []),
        }

    @routes.get(f"{_TRACE}/details")
    def details_part(
        request: Request, project: ProjectName, trace_id: str, span: str, tab: Tab = "content"
    ) -> Response:
        return render(request, "spans/details.html", **details(project, trace_id, span, tab))

    @routes.get(f"{_TRACE}/text")
    def whole_text(project: ProjectName, trace_id: str, span: str, key: str = "") -> Response:
        """All of one attribute, or of the span, for what the page shows only the start of."""
        found = span_details(finder, project, trace_id, span).span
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
        project = project_of_trace(finder, trace_id)
        return RedirectResponse(trace_url(project, hex_id("trace", trace_id, NotFoundError), span))

    @routes.get("/spans/{span_id}")
    def find_span(span_id: str) -> Response:
        span = get_span(finder, span_id)
        return RedirectResponse(trace_url(span.project, span.trace_id, span.span_id))

    return routes


def _turn_beneath(found: WholeSpan) -> list[dict[str, str]]:
    """The messages that a root without content gets from the spans beneath it."""
    sides = (
        ("user", found.question, found.span.question),
        ("assistant", found.answer, found.span.answer),
    )
    return [{"role": role, "content": text} for role, text, own in sides if text and not own]


def _waterfall(
    project: str, tree: TraceTree, finder: SpanFinder, links: Links
) -> list[dict[str, Any]]:
    """What waterfall.js draws. Places are percentages of the trace's length."""
    start = tree.summary.start_time
    length = max(tree.summary.end_time - start, 1)
    ids = [step.span_id for step in tree.steps]
    held = links.holders(ids)
    annotated = {each.target_id for each in finder.annotations(project, "span", ids)}
    return [
        {
            "id": step.span_id,
            "name": step.name[:200],
            "kind": step.span_kind,
            "depth": step.depth,
            "parent": step.children > 0,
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
