"""Keeps small batches safe on disk until several can go into DuckDB together.

DuckDB takes milliseconds to plan and commit an insert, even of one row, and many exporters send
each span by itself. Appending to a file and syncing it takes a tenth of that.
"""

import os
import struct
import threading
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import pyarrow as pa

from collector.errors import UnavailableError
from collector.store.duckdb.files import sync_folder

_SMALL_ROWS, _SMALL_BYTES = 64, 256 * 2**10
_MOST_BATCHES = 64
_LONGEST_STAY_S = 0.25
_HEADER = struct.Struct("<II")
"""The length and the checksum of the Arrow stream that follows."""


class Inbox:
    """`store` must skip resends: after a crash it may be given the same spans again."""

    def __init__(self, path: Path, store: Callable[[pa.Table], object]) -> None:
        self._path, self._store = path, store
        self._lock = threading.Lock()
        self._timer: threading.Timer | None = None
        path.touch()
        sync_folder(path.parent)
        records = list(records_in(data := path.read_bytes()))
        self._batches = [pa.ipc.open_stream(record).read_all() for record in records]
        self._end = sum(_HEADER.size + len(record) for record in records)
        self._is_blank = not data
        self._file = path.open("r+b", buffering=0)

    def take(self, spans: pa.Table) -> bool:
        """True once they are on disk. False for a large batch, or if there is no room."""
        if spans.num_rows > _SMALL_ROWS or spans.get_total_buffer_size() > _SMALL_BYTES:
            return False
        record = _record_of(spans)
        with self._lock:
            if len(self._batches) >= _MOST_BATCHES:
                return False
            self._is_blank = False
            try:
                self._file.seek(self._end)
                if self._file.write(record) != len(record):
                    return False
                os.fsync(self._file.fileno())
            except OSError:
                return False
            self._end += len(record)
            self._batches.append(spans)
            if len(self._batches) == 1:
                self._timer = threading.Timer(_LONGEST_STAY_S, self.try_to_empty)
                self._timer.start()
        return True

    def empty(self) -> None:
        """Hand all that waits to `store`. Call it before any other use of the stored spans."""
        with self._lock:
            if self._batches:
                self._store(pa.concat_tables(self._batches).combine_chunks())
                self._batches = []
                if self._timer:
                    self._timer.cancel()
            # Until this has succeeded nothing may be deleted, or a crash could bring it back.
            if not self._is_blank:
                try:
                    self._file.truncate(0)
                    os.fsync(self._file.fileno())
                except OSError as error:
                    raise UnavailableError(f"The span store cannot write: {error}") from error
                self._end, self._is_blank = 0, True

    def try_to_empty(self) -> None:
        with suppress(UnavailableError):  # The spans are safe, and the next use tries again.
            self.empty()

    def close(self) -> None:
        self.try_to_empty()
        with self._lock:
            self._file.close()
            if self._is_blank:
                self._path.unlink(missing_ok=True)


def _record_of(spans: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, spans.schema) as writer:
        writer.write_table(spans)
    stream: bytes = sink.getvalue().to_pybytes()
    return _HEADER.pack(len(stream), zlib.crc32(stream)) + stream


def records_in(data: bytes) -> Iterator[bytes]:
    """A crash can leave the last one unfinished. That one was never acknowledged."""
    start = 0
    while start + _HEADER.size <= len(data):
        length, checksum = _HEADER.unpack_from(data, start)
        start += _HEADER.size + length
        record = data[start - length : start]
        if not record or zlib.crc32(record) != checksum:
            return
        yield record
