"""Attribute values as they are stored: a text, and a letter that gives its type.

| Letter | Type                      | Text                                               |
|--------|---------------------------|----------------------------------------------------|
| s      | string                    | itself                                             |
| i      | int64                     | decimal digits                                     |
| d      | double                    | shortest round trip (`2.5`, `3`, `1e+30`, `nan`)   |
| b      | bool                      | `true` or `false`                                  |
| y      | bytes                     | base64                                             |
| j      | array or key-value list   | JSON                                               |
| t      | the same, with odd leaves | JSON with `{"$bytes": ...}` or `{"$float": "nan"}` |
| n      | no value                  | null                                               |

A capital letter marks an attribute that a convention added, as opposed to one that was sent.
"""

import base64
import math
import re
from collections.abc import Callable
from typing import Any, TypeAlias

import msgspec

Value: TypeAlias = "str | int | float | bool | bytes | list[Value] | dict[str, Value] | None"

_BYTES, _FLOAT, _OBJECT = _TAGS = ("$bytes", "$float", "$object")


def encode_value(value: Value) -> tuple[str, str | None]:
    """The type letter and the text of a value."""
    match value:
        case str():
            return "s", value
        case bool():
            return "b", "true" if value else "false"
        case int():
            return "i", str(value)
        case float():
            return "d", repr(value).removesuffix(".0")
        case bytes():
            return "y", base64.b64encode(value).decode()
        case None:
            return "n", None
    text = encode_exact(value)
    return "t" if '{"$' in text else "j", text


def encode_exact(value: Any) -> str:
    """JSON from which `decode_exact` restores bytes and non-finite floats."""
    return msgspec.json.encode(_tagged(value)).decode()


def decode_exact(text: str) -> Any:
    value = msgspec.json.decode(text)
    return _untagged(value) if '{"$' in text else value


def _tagged(value: Any) -> Any:
    if isinstance(value, list):
        return [_tagged(item) for item in value]
    if isinstance(value, dict):
        members = {key: _tagged(item) for key, item in value.items()}
        looks_like_a_tag = len(members) == 1 and next(iter(members)) in _TAGS
        return {_OBJECT: members} if looks_like_a_tag else members
    if isinstance(value, bytes):
        return {_BYTES: base64.b64encode(value).decode()}
    if isinstance(value, float) and not math.isfinite(value):
        return {_FLOAT: repr(value)}
    return value


def _untagged(value: Any) -> Any:
    if isinstance(value, list):
        return [_untagged(item) for item in value]
    if not isinstance(value, dict):
        return value
    if len(value) == 1:
        if _BYTES in value:
            return base64.b64decode(value[_BYTES])
        if _FLOAT in value:
            return float(value[_FLOAT])
        value = value.get(_OBJECT, value)
    return {key: _untagged(item) for key, item in value.items()}


_SENT_DECODERS: dict[str, Callable[[Any], Value]] = {
    "s": str,
    "i": int,
    "d": float,
    "b": "true".__eq__,
    "y": base64.b64decode,
    "j": msgspec.json.decode,
    "t": decode_exact,
    "n": lambda _: None,
}
DECODERS = _SENT_DECODERS | {letter.upper(): read for letter, read in _SENT_DECODERS.items()}
"""By type letter, the function that turns a stored text back into its value."""
_NOT_TEXT = re.compile("[^sS]")


def decode_attributes(keys: list[str], texts: list[Any], types: str) -> dict[str, Value]:
    attributes = dict(zip(keys, texts, strict=True))
    for found in _NOT_TEXT.finditer(types):
        attributes[keys[found.start()]] = DECODERS[found[0]](texts[found.start()])
    return attributes
