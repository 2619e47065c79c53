"""Listing, reading and deleting spans."""

import json
import math
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any, Literal

import msgspec
from fastapi import APIRouter, Depends
from openinference.semconv.trace import SpanAttributes as Key
from starlette.responses import Response

from collector.analysis import spans
from collector.analysis.paging import ResultPage
from collector.analysis.selection import hex_id
from collector.analysis.spans import SpanOrder
from collector.api.addressing import PROJECT_PATH, PageSize, Repeated, plain_id, selection
from collector.api.parameters import on_event_loop
from collector.api.wire import Json, iso_time, node_id, one
from collector.contract.base import One
from collector.contract.spans import ListedSpan, SpanDetails, SpanPage
from collector.edits import deletion
from collector.errors import InvalidInputError
from collector.model.attribute_tree import flatten, holds_json
from collector.model.json_text import parsed
from collector.model.span import Span
from collector.query.language.parse import all_of, expr
from collector.query.language.tree import Node
from collector.store.finder import SpanFinder

_MAX_ATTRIBUTE_TESTS = 50
_FEW_IDS = 10


@dataclass
class _AskedSpans:
    """The parameters of a list of spans."""

    trace_id: Repeated
    span_id: Repeated
    name: Repeated
    span_kind: Repeated
    status_code: Repeated
    attribute: Repeated
    parent_id: str | None = None
    where: str = ""
    start_time: datetime | None = None
    end_time: datetime | None = None
    sort: SpanOrder = "start_time"
    order: Literal["asc", "desc"] = "desc"
    limit: PageSize = 100
    cursor: str | None = None

    def page(self, finder: SpanFinder, project: str) -> ResultPage[Span]:
        chosen = selection(finder, project, self.where, self.start_time, self.end_time)
        if len(self.attribute) > _MAX_ATTRIBUTE_TESTS:
            raise InvalidInputError(f"`attribute` can be given up to {_MAX_ATTRIBUTE_TESTS} times.")
        allowed = {
            "trace_id": [hex_id("trace", text) for text in self.trace_id],
            "span_id": [hex_id("span", text) for text in self.span_id],
            "name": self.name,
            "span_kind": [text.upper() for text in self.span_kind],
            "status_code": [text.upper() for text in self.status_code],
        }
        also = all_of(
            *(expr("key in given", key=expr(k), given=v) for k, v in allowed.items() if v),
            _parent_test(self.parent_id),
            *(_attribute_test(finder, chosen.project, text) for text in self.attribute),
        )
        are_few = 0 < len(self.trace_id or self.span_id) <= _FEW_IDS
        return spans.span_page(
            finder, chosen, self.limit, self.cursor, self.order == "asc", also, self.sort, are_few
        )


AskedSpans = Annotated[_AskedSpans, Depends(on_event_loop(_AskedSpans))]


def router(finder: SpanFinder) -> APIRouter:
    routes = APIRouter(tags=["spans"])

    @routes.get(f"{PROJECT_PATH}/spans")
    def list_spans(project: str, asked: AskedSpans, detail: bool = False) -> Json[SpanPage]:
        """`detail` adds the resource, scope, links and all else that was sent."""
        found = asked.page(finder, project)
        items = [_detailed(span) if detail else _listed(span) for span in found.items]
        return Json(
            {"data": items, "next_cursor": found.next_cursor, "warnings": [*found.warnings]}
        )

    @routes.get("/v1/spans/{span_id:path}")
    def get_span(span_id: str, project: str | None = None) -> Json[One[SpanDetails]]:
        return one(_detailed(spans.get_span(finder, plain_id("Span", span_id), project)))

    @routes.delete("/v1/spans/{span_id:path}", status_code=204)
    def delete_span(span_id: str, project: str | None = None) -> Response:
        deletion.delete_span(finder, plain_id("Span", span_id), project)
        return Response(status_code=204)

    return routes


def _parent_test(parent_id: str | None) -> Node | None:
    if parent_id is None:
        return None
    if parent_id == "null":
        return expr("parent_id is None")
    return expr("parent_id == wanted", wanted=hex_id("span", parent_id))


def _attribute_test(finder: SpanFinder, project: str, text: str) -> Node | None:
    key, colon, written = text.partition(":")
    if not key or not colon:
        raise InvalidInputError(f"`attribute` must be key:value, and {text!r} is not.")
    try:
        value = msgspec.json.decode(written, type=str | int | float | bool)
    except msgspec.DecodeError:
        value = written
    attribute = finder.value(project, f"attributes[{key!r}]")
    return expr("attribute == value", attribute=attribute, value=value)


def with_members(attributes: dict[str, Any]) -> dict[str, Any]:
    """Adds the members of `metadata` as flat keys, which is how Phoenix lists them."""
    for key in list(filter(holds_json, attributes)):
        for member, value in flatten(key, parsed(attributes[key])):
            attributes.setdefault(member, json_safe(value))
    return attributes


def _listed(span: Span) -> ListedSpan:
    attributes = _spelled_out(span.attributes, span.attribute_types)
    kind = attributes.get(Key.OPENINFERENCE_SPAN_KIND)
    if isinstance(kind, str):
        del attributes[Key.OPENINFERENCE_SPAN_KIND]
    return {
        "id": node_id("Span", span.span_id),
        "name": span.name,
        "context": {"trace_id": span.trace_id, "span_id": span.span_id},
        "span_kind": kind
        if span.span_kind == "UNKNOWN" and isinstance(kind, str)
        else span.span_kind,
        "parent_id": span.parent_id,
        "start_time": iso_time(span.start_time),
        "end_time": iso_time(span.end_time),
        "status_code": span.status_code,
        "status_message": span.status_message,
        "attributes": with_members(attributes),
        "events": [
            {"name": e.name, "timestamp": iso_time(e.time), "attributes": json_safe(e.attributes)}
            for e in span.events
        ],
    }


def _detailed(span: Span) -> SpanDetails:
    listed = _listed(span)
    for item, event in zip(listed["events"], span.events, strict=True):
        item |= {"time_unix_nano": event.time, "dropped_attributes": event.dropped_attributes}
    return {
        **listed,
        "project": span.project,
        "otel_kind": span.otel_kind,
        "trace_state": span.trace_state,
        "flags": span.flags,
        "dropped_attributes": span.dropped_attributes,
        "dropped_events": span.dropped_events,
        "dropped_links": span.dropped_links,
        "attributes": json_safe(span.attributes),
        "derived_attributes": sorted(span.derived_keys),
        "start_time_unix_nano": span.start_time,
        "end_time_unix_nano": span.end_time,
        "resource": json_safe(span.resource),
        "scope": json_safe(span.scope),
        "links": json_safe(span.links),
    }


def _spelled_out(attributes: dict[str, Any], types: str) -> dict[str, Any]:
    pairs = zip(attributes.items(), types, strict=True)
    return {key: json_safe(value) if letter in "dtDT" else value for (key, value), letter in pairs}


def json_safe(value: Any) -> Any:
    """JSON has no NaN or Infinity. They become text, as in OTLP/JSON."""
    if isinstance(value, dict):
        return {key: json_safe(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(json_safe, value))
    return json.dumps(value) if isinstance(value, float) and not math.isfinite(value) else value
