"""How much one request and one span may hold, and counting it before anything is built from it.

A size in bytes is not enough: an empty item takes two bytes on the wire, and a hundred in memory.
"""

from functools import cache
from typing import Any

from collector.otlp.nested import doubles_in

MAX_ITEMS = 250_000
"""A request's spans, resources and scopes, or a span's attributes, events, links and list items."""
MAX_JSON_VALUES = 4_000_000
MAX_TRANSLATED_MARKS = 2_000_000
"""A span with more commas and brackets is stored untranslated, since its JSON is too costly."""
MAX_LOG_RECORDS, MAX_LOG_BYTES = 10_000, 64 * 2**20
"""How many log records one span can hold, and how large they can be together."""
MAX_PROJECTS = 1_000
MAX_SOURCE_BYTES = 2**20
"""One resource, or one scope."""
MAX_REPEATED_BYTES = 512 * 2**20
"""Resources and scopes, counted once for each of their spans, as they are stored."""

SURELY_FEW_BYTES = 2 * MAX_ITEMS
_VARINT, _DELIMITED = 0, 2
_FIXED_WIDTHS = {1: 8, 5: 4}
_CONTAINERS = ("array_value", "kvlist_value")


def is_crowded(message: Any, data: bytes) -> bool:
    """Whether a serialized message has more than MAX_ITEMS items, at any depth."""
    if len(data) <= SURELY_FEW_BYTES:
        return False
    items = 0
    unread = [(message.DESCRIPTOR, 0, len(data))]
    while unread:
        descriptor, at, end = unread.pop()
        fields = _fields(descriptor)
        while at < end:
            tag, start, at = _field_at(data, at, end)
            is_item, inner, name = fields.get(tag, (True, None, ""))
            items += is_item
            if name == "array_value" and doubles_in(memoryview(data)[start:at]) is not None:
                continue
            if name in _CONTAINERS:
                items += (at - start) // 1024  # Decoding copies the bytes at each level.
            if items > MAX_ITEMS:
                return True
            if inner and start < at:
                unread.append((inner, start, at))
    return False


@cache
def _fields(descriptor: Any) -> dict[int, tuple[bool, Any, str]]:
    return {
        field.number << 3 | wire_type: (field.is_repeated, field.message_type, field.name)
        for field in descriptor.fields
        for wire_type in (_VARINT, _DELIMITED, *_FIXED_WIDTHS)
    }


def _field_at(data: bytes, at: int, end: int) -> tuple[int, int, int]:
    """A field's tag, and where its content lies. Faults are for the real parser to report."""
    tag, at = _varint(data, at, end)
    if tag & 7 == _DELIMITED:
        size, at = _varint(data, at, end)
        return tag, at, min(at + size, end)
    at = _varint(data, at, end)[1] if tag & 7 == _VARINT else at + _FIXED_WIDTHS.get(tag & 7, 0)
    return tag, at, at


def _varint(data: bytes, at: int, end: int) -> tuple[int, int]:
    number = shift = 0
    while at < end and shift < 70:
        byte, at = data[at], at + 1
        number |= (byte & 0x7F) << shift
        if byte < 0x80:
            break
        shift += 7
    return number, at
