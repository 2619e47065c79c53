"""Spans in the OTLP-like JSON of Phoenix's `spans/otlpv1`, which has snake_case and hex ids."""

from typing import Any

from fastapi import APIRouter
from opentelemetry.proto.trace.v1.trace_pb2 import Span as WireSpan
from typing_extensions import TypedDict

from collector.api.addressing import PROJECT_PATH
from collector.api.spans import AskedSpans, json_safe, with_members
from collector.api.wire import Json, page
from collector.contract.base import Page
from collector.model.schema import STATUS_CODES
from collector.model.span import Span
from collector.store.finder import SpanFinder

_KINDS: dict[int, str] = {number: name for name, number in WireSpan.SpanKind.items()}
_FIELDS = {str: "string_value", bool: "bool_value", int: "int_value", bytes: "bytes_value"}


class OtlpKeyValue(TypedDict):
    key: str
    value: dict[str, Any]


class OtlpEvent(TypedDict):
    name: str
    time_unix_nano: int
    attributes: list[OtlpKeyValue]
    dropped_attributes_count: int


class OtlpStatus(TypedDict):
    code: int
    message: str


class OtlpSpan(TypedDict):
    trace_id: str
    span_id: str
    parent_span_id: str | None
    trace_state: str
    flags: int
    name: str
    kind: str | int
    start_time_unix_nano: int
    end_time_unix_nano: int
    status: OtlpStatus
    attributes: list[OtlpKeyValue]
    events: list[OtlpEvent]
    dropped_attributes_count: int
    dropped_events_count: int
    dropped_links_count: int


def router(finder: SpanFinder) -> APIRouter:
    routes = APIRouter(tags=["spans"])

    @routes.get(f"{PROJECT_PATH}/spans/otlpv1")
    def list_otlp_spans(project: str, asked: AskedSpans) -> Json[Page[list[OtlpSpan]]]:
        found = asked.page(finder, project)
        return page(list(map(_otlp_span, found.items)), found.next_cursor)

    return routes


def _otlp_span(span: Span) -> OtlpSpan:
    return {
        "trace_id": span.trace_id,
        "span_id": span.span_id,
        "parent_span_id": span.parent_id,
        "trace_state": span.trace_state,
        "flags": span.flags,
        "name": span.name,
        "kind": _KINDS.get(span.otel_kind, span.otel_kind),
        "start_time_unix_nano": span.start_time,
        "end_time_unix_nano": span.end_time,
        "status": {"code": STATUS_CODES.index(span.status_code), "message": span.status_message},
        "attributes": _key_values(with_members(dict(span.attributes))),
        "events": [
            {
                "name": event.name,
                "time_unix_nano": event.time,
                "attributes": _key_values(event.attributes),
                "dropped_attributes_count": event.dropped_attributes,
            }
            for event in span.events
        ],
        "dropped_attributes_count": span.dropped_attributes,
        "dropped_events_count": span.dropped_events,
        "dropped_links_count": span.dropped_links,
    }


def _key_values(members: dict[str, Any]) -> list[OtlpKeyValue]:
    return [{"key": key, "value": _any_value(value)} for key, value in members.items()]


def _any_value(value: Any) -> dict[str, Any]:
    match value:
        case None:
            return {}
        case list():
            return {"array_value": {"values": list(map(_any_value, value))}}
        case dict():
            return {"kvlist_value": {"values": _key_values(value)}}
        case float():
            return {"double_value": json_safe(value)}
    return {_FIELDS[type(value)]: value}
