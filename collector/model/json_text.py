"""Reads the JSON that apps put in text values, and writes any value as text."""

import json
from collections.abc import Callable
from typing import Any

import msgspec

MAX_DEPTH = 64
"""JSON that nests deeper stays text, so that nothing which walks it runs out of stack."""

_decode = msgspec.json.Decoder().decode
_encode = msgspec.json.Encoder().encode


def read_json(text: str, non_finite: Callable[[str], Any] = float) -> Any:
    """The value of a JSON text. Raises ValueError if it is not JSON.

    It takes two things that RFC 8259 does not, because apps send them. Python writes `NaN` and
    `Infinity`, which `non_finite` reads. JavaScript leaves half an emoji where it has cut a
    string, which becomes `?`.
    """
    try:
        try:
            return _decode(text)
        except ValueError:
            whole = json.dumps(json.loads(text), ensure_ascii=False).encode(errors="replace")
            return json.loads(whole, parse_constant=non_finite)
    except RecursionError:
        raise ValueError("The JSON is nested too deeply.") from None


def parsed(value: Any) -> Any:
    """The object or array that a JSON text holds. Any other value is returned as it is."""
    if not isinstance(value, str) or not value.lstrip().startswith(("{", "[")):
        return value
    try:
        structure = read_json(value)
    except ValueError:
        return value
    may_be_deep = value.count("[") + value.count("{") > MAX_DEPTH
    return value if may_be_deep and is_too_deep(structure) else structure


def parsed_object(value: Any) -> dict[str, Any]:
    """The object that a value is, or holds as JSON text. Empty for anything else."""
    found = parsed(value)
    return found if isinstance(found, dict) else {}


def is_too_deep(value: dict[str, Any] | list[Any], limit: int = MAX_DEPTH) -> bool:
    level = [value]
    for _ in range(limit):
        members = (item.values() if isinstance(item, dict) else item for item in level)
        level = [child for group in members for child in group if isinstance(child, dict | list)]
        if not level:
            return False
    return True


def as_text(value: Any) -> str:
    """Text as it is, and anything else as compact JSON in which non-ASCII text stays readable."""
    return value if isinstance(value, str) else _encode(value).decode()
