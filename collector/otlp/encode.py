"""A stored span as the protobuf that it was decoded from, so that it can be decoded again."""

from collections.abc import Mapping, Sequence
from typing import Any

from collector.model.schema import STATUS_CODES
from collector.model.span import Event, Span
from collector.model.values import Value
from collector.otlp.messages import RawArray, RawEvent, RawKeyValues, RawLink, RawSpan

_SCALARS = {bool: "bool_value", int: "int_value", float: "double_value", bytes: "bytes_value"}


def encode_span(span: Span, events: Sequence[bytes], dropped_events: int) -> bytes:
    """With these events in place of its own, and without what conventions derived."""
    derived = span.derived_keys
    sent = {key: value for key, value in span.attributes.items() if key not in derived}
    return _serialized(
        RawSpan,
        trace_id=bytes.fromhex(span.trace_id),
        span_id=bytes.fromhex(span.span_id),
        parent_span_id=bytes.fromhex(span.parent_id or ""),
        trace_state=span.trace_state.encode(),
        flags=span.flags,
        name=span.name.encode(),
        kind=span.otel_kind,
        start_time_unix_nano=span.start_time,
        end_time_unix_nano=span.end_time,
        attributes=_pairs(sent),
        dropped_attributes_count=span.dropped_attributes,
        events=events,
        dropped_events_count=min(dropped_events, 2**32 - 1),
        links=list(map(_link, span.links)),
        dropped_links_count=span.dropped_links,
        status={
            "code": STATUS_CODES.index(span.status_code),
            "message": span.status_message.encode(),
        },
    )


def encode_event(event: Event) -> bytes:
    return _serialized(
        RawEvent,
        name=event.name.encode(),
        time_unix_nano=event.time,
        attributes=_pairs(event.attributes),
        dropped_attributes_count=event.dropped_attributes,
    )


def _link(link: Mapping[str, Any]) -> bytes:
    return _serialized(
        RawLink,
        trace_id=bytes.fromhex(link["trace_id"]),
        span_id=bytes.fromhex(link["span_id"]),
        trace_state=link["trace_state"].encode(),
        flags=link["flags"],
        attributes=_pairs(link["attributes"]),
        dropped_attributes_count=link["dropped_attributes"],
    )


def _pairs(attributes: Mapping[str, Value]) -> list[dict[str, Any]]:
    return [{"key": key.encode(), "value": _any_value(value)} for key, value in attributes.items()]


def _any_value(value: Value) -> dict[str, Any]:
    match value:
        case None:
            return {}
        case str():
            return {"string_value": value.encode()}
        case list():
            return {"array_value": _serialized(RawArray, values=list(map(_any_value, value)))}
        case dict():
            return {"kvlist_value": _serialized(RawKeyValues, values=_pairs(value))}
    return {_SCALARS[type(value)]: value}


def _serialized(message: Any, **fields: Any) -> bytes:
    serialized: bytes = message(**fields).SerializeToString()
    return serialized
