"""Listing, reading and deleting spans."""

import json
import math
from datetime import datetime
from typing import Any, Literal

import msgspec
from fastapi import APIRouter
from openinference.semconv.trace import SpanAttributes as Key
from starlette.responses import Response

from collector.analysis import spans
from collector.analysis.selection import hex_id
from collector.api.addressing import PROJECT_PATH, PageSize, Repeated, plain_id, selection
from collector.api.wire import Json, iso_time, node_id, one
from collector.errors import InvalidInputError
from collector.model.attribute_tree import flatten, holds_json
from collector.model.json_text import parsed
from collector.model.span import Span
from collector.query.language.parse import all_of, expr
from collector.query.language.tree import Node
from collector.store.finder import SpanFinder

_MAX_ATTRIBUTE_TESTS = 50


def router(finder: SpanFinder) -> APIRouter:
    routes = APIRouter(tags=["spans"])

    @routes.get(f"{PROJECT_PATH}/spans")
    def list_spans(
        project: str,
        trace_id: Repeated,
        span_id: Repeated,
        name: Repeated,
        span_kind: Repeated,
        status_code: Repeated,
        attribute: Repeated,
        parent_id: str | None = None,
        where: str = "",
        start_time: datetime | None = None,
        end_time: datetime | None = None,
        order: Literal["asc", "desc"] = "desc",
        detail: bool = False,
        limit: PageSize = 100,
        cursor: str | None = None,
    ) -> Json:
        """By start time. `detail` adds the resource, scope, links and all else that was sent."""
        chosen = selection(finder, project, where, start_time, end_time)
        if len(attribute) > _MAX_ATTRIBUTE_TESTS:
            raise InvalidInputError(f"`attribute` can be given up to {_MAX_ATTRIBUTE_TESTS} times.")
        allowed = {
            "trace_id": [hex_id("trace", text) for text in trace_id],
            "span_id": [hex_id("span", text) for text in span_id],
            "name": name,
            "span_kind": [text.upper() for text in span_kind],
            "status_code": [text.upper() for text in status_code],
        }
        also = all_of(
            *(expr("key in given", key=expr(k), given=v) for k, v in allowed.items() if v),
            _parent_test(parent_id),
            *(_attribute_test(finder, chosen.project, text) for text in attribute),
        )
        found = spans.span_page(finder, chosen, limit, cursor, order == "asc", also)
        items = list(map(_detailed if detail else _listed, found.items))
        return Json({"data": items, "next_cursor": found.next_cursor, "warnings": found.warnings})

    @routes.get("/v1/spans/{span_id:path}")
    def get_span(span_id: str, project: str | None = None) -> Json:
        return one(_detailed(spans.get_span(finder, plain_id("Span", span_id), project)))

    @routes.delete("/v1/spans/{span_id:path}", status_code=204)
    def delete_span(span_id: str, project: str | None = None) -> Response:
        spans.delete_span(finder, plain_id("Span", span_id), project)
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


def _listed(span: Span) -> dict[str, Any]:
    attributes = _spelled_out(span.attributes, span.attribute_types)
    kind = attributes.get(Key.OPENINFERENCE_SPAN_KIND)
    if isinstance(kind, str):
        del attributes[Key.OPENINFERENCE_SPAN_KIND]
    # Phoenix lists the members of `metadata` as flat keys. The text that was sent stays too.
    for key in list(filter(holds_json, attributes)):
        for member, value in flatten(key, parsed(attributes[key])):
            attributes.setdefault(member, value)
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
        "attributes": attributes,
        "events": [
            {"name": e.name, "timestamp": iso_time(e.time), "attributes": _finite(e.attributes)}
            for e in span.events
        ],
    }


def _detailed(span: Span) -> dict[str, Any]:
    listed = _listed(span)
    for item, event in zip(listed["events"], span.events, strict=True):
        item |= {"time_unix_nano": event.time, "dropped_attributes": event.dropped_attributes}
    plain = "project otel_kind trace_state flags dropped_attributes dropped_events dropped_links"
    return listed | {
        **{name: getattr(span, name) for name in plain.split()},
        "attributes": _finite(span.attributes),
        "derived_attributes": sorted(span.derived_keys),
        "start_time_unix_nano": span.start_time,
        "end_time_unix_nano": span.end_time,
        "resource": _finite(span.resource),
        "scope": _finite(span.scope),
        "links": _finite(span.links),
    }


def _spelled_out(attributes: dict[str, Any], types: str) -> dict[str, Any]:
    pairs = zip(attributes.items(), types, strict=True)
    return {key: _finite(value) if letter in "dtDT" else value for (key, value), letter in pairs}


def _finite(value: Any) -> Any:
    """JSON has no NaN or Infinity. They become text, as in OTLP/JSON."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_finite, value))
    return json.dumps(value) if isinstance(value, float) and not math.isfinite(value) else value
