"""Turns attributes that came as JSON into OTLP's, for spans that did not arrive as OTLP."""

from typing import Any

import msgspec
from openinference.semconv.trace import SpanAttributes as Key
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, ArrayValue, KeyValue, KeyValueList

from collector.errors import InvalidInputError
from collector.model.attribute_tree import flatten, holds_json
from collector.model.json_text import is_too_deep

_PAYLOADS = {Key.INPUT_VALUE: Key.INPUT_MIME_TYPE, Key.OUTPUT_VALUE: Key.OUTPUT_MIME_TYPE}
# Protobuf parses 100 levels of messages, and each level of an object takes three.
_MAX_VALUE_DEPTH = 24


def flat_attributes(attributes: dict[str, Any]) -> list[KeyValue]:
    """Flatten as an SDK would. A key that was given flat wins over one from a nested value."""
    if is_too_deep(attributes, _MAX_VALUE_DEPTH):
        raise InvalidInputError(f"Attributes can nest up to {_MAX_VALUE_DEPTH} levels deep.")
    given: dict[str, Any] = {}
    unfolded: dict[str, Any] = {}
    for key, value in attributes.items():
        for flat_key, leaf in flatten(key, value, _stays_whole):
            if _stays_whole(flat_key) and isinstance(leaf, dict | list):
                leaf = msgspec.json.encode(leaf).decode()
                if flat_key in _PAYLOADS:
                    unfolded.setdefault(_PAYLOADS[flat_key], "application/json")
            (given if flat_key == key else unfolded)[flat_key] = leaf
    return key_values(given | {key: leaf for key, leaf in unfolded.items() if key not in given})


def _stays_whole(key: str) -> bool:
    return key in _PAYLOADS or holds_json(key)


def key_values(members: dict[str, Any]) -> list[KeyValue]:
    return [KeyValue(key=key, value=_any_value(value)) for key, value in members.items()]


def _any_value(value: Any) -> AnyValue:
    match value:
        case None:
            return AnyValue()
        case bool():
            return AnyValue(bool_value=value)
        case int() if -(2**63) <= value < 2**63:
            return AnyValue(int_value=value)
        case float():
            return AnyValue(double_value=value)
        case list():
            return AnyValue(array_value=ArrayValue(values=map(_any_value, value)))
        case dict():
            return AnyValue(kvlist_value=KeyValueList(values=key_values(value)))
    # Text, and integers past 64 bits, whose digits only text can keep.
    return AnyValue(string_value=str(value))
