"""Small operations on Arrow arrays that pyarrow lacks."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

Indexes = NDArray[np.int64]


def decoded_utf8(raw: pa.Array) -> pa.Array:
    """Binary to string. Bytes that are not UTF-8 become U+FFFD."""
    try:
        return raw.cast(pa.string())
    except pa.ArrowInvalid:
        texts = [item and item.decode(errors="replace") for item in raw.to_pylist()]
        return pa.array(texts, pa.string())


def map_distinct(values: pa.Array, function: Callable[[Any], str | None]) -> pa.Array:
    """Call `function` once for each distinct value, null included."""
    encoded = values.dictionary_encode(null_encoding="encode")
    results = [function(value) for value in encoded.dictionary.to_pylist()]
    return pa.array(results, pa.string()).take(encoded.indices)


def offsets_of(values: pa.Array) -> NDArray[np.int32]:
    """Where each item of a list, string or binary array starts, and where the last one ends."""
    return np.frombuffer(values.buffers()[1], np.int32, len(values) + 1, values.offset * 4)


def owners_of(lists: pa.Array) -> Indexes:
    """For each item of the flattened lists, the row that it came from."""
    return np.repeat(np.arange(len(lists)), np.diff(offsets_of(lists)))


def strings_from(offsets: NDArray[np.int32], data: Any, valid: Any = None) -> pa.Array:
    bitmap = None if valid is None else pa.py_buffer(np.packbits(valid, bitorder="little"))
    buffers = [bitmap, pa.py_buffer(offsets), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.string(), len(offsets) - 1, buffers)


def hex_ids(ids: pa.Array, width: int) -> tuple[pa.Array, NDArray[np.bool_]]:
    """Ids as hex, and which are valid: `width` bytes, not all zero. The others are null."""
    offsets = offsets_of(ids)
    valid = np.diff(offsets) == width
    data = np.frombuffer(ids.buffers()[2] or b"", np.uint8)
    digits = np.zeros((len(ids), width), np.uint8)
    digits[valid] = data[offsets[:-1][valid, None] + np.arange(width)]
    valid &= digits.any(axis=1)
    hex_offsets = np.arange(len(ids) + 1, dtype=np.int32) * (2 * width)
    return strings_from(hex_offsets, digits.tobytes().hex().encode(), valid), valid
