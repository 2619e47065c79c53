"""Decodes the parts of a request that are not columnar: arrays, key-value lists and links."""

from collections.abc import Iterable
from typing import Any

import msgspec
import numpy as np
from google.protobuf.message import DecodeError
from numpy.typing import NDArray

from collector.model.values import Value, encode_exact, encode_value
from collector.otlp.messages import RawArray, RawKeyValues, RawLink, text

MAX_DEPTH = 64

# How an array of doubles looks on the wire: three fixed bytes, then the number, for each item.
_DOUBLE_ITEM = np.dtype([("head", "S3"), ("number", "<f8")])
_DOUBLE_HEAD = b"\x0a\x09\x21"


def attributes_of(pairs: Iterable[Any], depth: int = 0) -> dict[str, Value]:
    return {text(pair.key): _value(pair.value, depth) for pair in pairs}


def doubles_in(raw: bytes | memoryview) -> NDArray[np.float64] | None:
    """The numbers of an embedding. Those are long, so they skip every loop over items."""
    if raw[:3] == _DOUBLE_HEAD and len(raw) % _DOUBLE_ITEM.itemsize == 0:
        items = np.frombuffer(raw, _DOUBLE_ITEM)
        if (items["head"] == _DOUBLE_HEAD).all() and np.isfinite(items["number"]).all():
            return items["number"]
    return None


def encode_array(raw: bytes) -> tuple[str, str | None]:
    if (numbers := doubles_in(raw)) is not None:
        return "j", msgspec.json.encode(numbers.tolist()).decode()
    return encode_value(_container("array_value", raw, 1))


def encode_key_values(raw: bytes) -> tuple[str, str | None]:
    return encode_value(_container("kvlist_value", raw, 1))


def encode_links(raw_links: list[bytes]) -> str:
    links = [
        {
            "trace_id": link.trace_id.hex(),
            "span_id": link.span_id.hex(),
            "trace_state": text(link.trace_state),
            "flags": link.flags,
            "attributes": attributes_of(link.attributes),
            "dropped_attributes": link.dropped_attributes_count,
        }
        for link in map(RawLink.FromString, raw_links)
    ]
    return encode_exact(links)


def _value(any_value: Any, depth: int) -> Value:
    match kind := any_value.WhichOneof("value"):
        case "string_value":
            return text(any_value.string_value)
        case "array_value" | "kvlist_value":
            return _container(kind, getattr(any_value, kind), depth + 1)
        case "bool_value" | "int_value" | "double_value" | "bytes_value":
            scalar: Value = getattr(any_value, kind)
            return scalar
    return None


def _container(kind: str, raw: bytes, depth: int) -> Value:
    """What is too deep or malformed is kept as its protobuf bytes."""
    if depth > MAX_DEPTH:
        return raw
    try:
        if kind == "array_value":
            return [_value(item, depth) for item in RawArray.FromString(raw).values]
        return attributes_of(RawKeyValues.FromString(raw).values, depth)
    except DecodeError:
        return raw
