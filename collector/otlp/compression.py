"""Decompresses a request's body a part at a time, so that its size can be checked on the way."""

import zlib
from collections.abc import Iterator

import pyarrow as pa

from collector.errors import InvalidInputError

ENCODINGS = ("identity", "gzip", "deflate", "zstd")

_PART_BYTES = 2**20
_SLICE_BYTES = 64 * 1024


def inflated(body: bytes, encoding: str) -> Iterator[bytes]:
    try:
        yield from _from_zstd(body) if encoding == "zstd" else _from_zlib(body)
    except (zlib.error, OSError) as error:
        raise InvalidInputError(f"The body does not match its Content-Encoding: {error}") from None


def _from_zstd(body: bytes) -> Iterator[bytes]:
    stream = pa.CompressedInputStream(pa.BufferReader(body), "zstd")
    while part := stream.read(_PART_BYTES):
        yield part


def _from_zlib(body: bytes) -> Iterator[bytes]:
    inflater = None
    # In slices, since zlib copies all unread input at each step.
    for start in range(0, len(body), _SLICE_BYTES):
        unread = body[start : start + _SLICE_BYTES]
        while unread:
            if inflater is None or inflater.eof:  # A gzip body may have several members.
                inflater = zlib.decompressobj(zlib.MAX_WBITS | 32)
            yield inflater.decompress(unread, _PART_BYTES)
            unread = inflater.unused_data if inflater.eof else inflater.unconsumed_tail
    if inflater and not inflater.eof:
        raise InvalidInputError("The compressed body is cut short.")
