"""Reads values that may be of any type. What does not fit comes out as None."""

from collections.abc import Mapping
from typing import Any

import msgspec

from collector.model.json_text import read_json

_encode = msgspec.json.Encoder().encode

# Far past any real count, and sums of such counts still fit in 64 bits.
_MAX_COUNT = 2**53


def decoded(value: Any) -> Any:
    """What a JSON object, array or quoted string holds. Any other value stays as it is."""
    if type(value) is not str or not value.lstrip().startswith(("{", "[", '"')):
        return value
    try:
        return read_json(value, non_finite=str)
    except ValueError:
        return value


def to_json(value: Any) -> str | None:
    """Compact JSON in which non-ASCII text stays readable, and so can be searched for."""
    try:
        return _encode(value).decode()
    except (ValueError, RecursionError):
        return None


def optional_text(value: Any) -> str | None:
    """Text and None as they are, and anything else as JSON."""
    return value if value is None or type(value) is str else to_json(value)


def as_name(value: Any) -> str | None:
    """A name or an id. Ids are sometimes numbers."""
    if type(value) is str:
        return value or None
    return to_json(value) if type(value) is int else None


def as_count(value: Any) -> int | None:
    if type(value) is str and len(value) < 16 and value.isdecimal():
        return int(value)
    if type(value) in (int, float) and 0 <= value <= _MAX_COUNT and value == int(value):
        return int(value)
    return None


def as_object(value: Any) -> dict[str, Any]:
    value = decoded(value)
    return value if type(value) is dict else {}


def as_list(value: Any) -> list[Any]:
    """A lone value is a list of one."""
    value = decoded(value)
    if value is None:
        return []
    return value if type(value) is list else [value]


def as_names(value: Any) -> list[str] | None:
    return [name for item in as_list(value) if (name := as_name(item))] or None


def first(source: Mapping[str, Any], *keys: str) -> Any:
    """The value under the first key that has one."""
    for key in keys:
        if (value := source.get(key)) is not None:
            return value
    return None
