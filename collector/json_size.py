"""Measures JSON before it is parsed: `{}` takes 2 bytes to send and 72 to hold."""

import re
from collections.abc import Iterator

import numpy as np

from collector.errors import InvalidInputError, TooLargeError

_SLICE_BYTES = 2**20
_LONE_SURROGATE = re.compile(
    rb"\\ud(?:[89ab]..(?!\\ud[c-f])|(?<!\\ud[89ab]..\\ud)[c-f])|\xed[\xa0-\xbf]", re.IGNORECASE
)


def check_storable(data: bytes, max_depth: int, what: str) -> None:
    """Refuse what Python's parser takes but no store can hold, or no code can walk."""
    if b"\0" in data[:4]:
        raise InvalidInputError(f"{what} must be JSON in UTF-8.")  # RFC 8259, section 8.1
    if (b"\\u" in data or b"\xed" in data) and _LONE_SURROGATE.search(data.replace(b"\\\\", b"__")):
        raise InvalidInputError(f"{what} holds a lone surrogate, which is half of a character.")
    if data.count(b"[") + data.count(b"{") <= max_depth:
        return
    depth = 0
    for part in _outside_strings(data):
        brackets = part[_is_any(part, b"[]{}")]
        depths = depth + np.cumsum(np.where(_is_any(brackets, b"[{"), 1, -1))
        if depths.max(initial=0) > max_depth:
            raise InvalidInputError(f"{what} is nested too deeply: over {max_depth} levels.")
        depth = depths[-1] if len(depths) else depth


def check_json_values(data: bytes, limit: int, what: str) -> None:
    if has_more_values(data, limit):
        raise TooLargeError(
            f"{what} holds more than the limit of {limit:,} JSON values. Send it in smaller parts."
        )


def has_more_marks(data: bytes, limit: int) -> bool:
    """A quick upper bound, which also holds for JSON inside strings or inside other data."""
    return len(data) > limit and sum(map(data.count, b",[{")) > limit


def has_more_values(data: bytes, limit: int) -> bool:
    """Every value but the outermost follows a comma or a bracket that is outside any string."""
    if not has_more_marks(data, limit):
        return False
    values = 0
    for part in _outside_strings(data):
        values += int(np.count_nonzero(_is_any(part, b",[{")))
        if values > limit:
            return True
    return False


def _outside_strings(data: bytes) -> Iterator[np.ndarray]:
    """The bytes that are not inside a JSON string, a slice at a time."""
    unescaped = np.frombuffer(data.replace(b"\\\\", b"").replace(b'\\"', b""), np.uint8)
    in_string = False
    for start in range(0, len(unescaped), _SLICE_BYTES):
        part = unescaped[start : start + _SLICE_BYTES]
        quoted = np.logical_xor.accumulate(part == ord('"')) ^ in_string
        in_string = quoted[-1]
        yield part[~quoted]


def _is_any(part: np.ndarray, characters: bytes) -> np.ndarray:
    return np.asarray(np.logical_or.reduce([part == character for character in characters]))
