"""Counts the values in JSON before it is parsed: `{}` takes 2 bytes to send and 72 to hold."""

import numpy as np

from collector.errors import TooLargeError

_SLICE_BYTES = 2**20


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
    unescaped = np.frombuffer(data.replace(b"\\\\", b"").replace(b'\\"', b""), np.uint8)
    values, in_string = 0, False
    for start in range(0, len(unescaped), _SLICE_BYTES):
        part = unescaped[start : start + _SLICE_BYTES]
        quoted = np.logical_xor.accumulate(part == ord('"')) ^ in_string
        marks = (part == ord(",")) | (part == ord("[")) | (part == ord("{"))
        values, in_string = values + int(np.count_nonzero(marks & ~quoted)), quoted[-1]
        if values > limit:
            return True
    return False
