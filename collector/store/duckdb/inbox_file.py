"""One file of the inbox: span batches, each synced before it is acknowledged.

The file starts with the number of spans that were acknowledged, which is how a start after a crash
tells a write that never finished from damage. Each record has a marker, so that those after a
damaged one can be found.
"""

import shutil
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa

from collector.disk import sync_file
from collector.errors import UnavailableError
from collector.store.duckdb.files import damaged_copy_of

_COUNT = struct.Struct("<QI")
"""The acknowledged spans, and a checksum of that number."""
_MARKER = b"\xff\xfeSPANS\xff"  # No text can hold it, since it is not UTF-8.
_HEAD = struct.Struct("<8sIIQ")
"""The marker, the length of the Arrow stream that follows, a checksum, and the batch's number."""
_WORTH_COMPRESSING_BYTES = 256 * 2**10


def encoded(spans: pa.Table) -> pa.Buffer:
    is_large = spans.get_total_buffer_size() > _WORTH_COMPRESSING_BYTES
    # The file lives for a second, so speed counts for more than size.
    codec = pa.Codec("zstd", -50) if is_large else None
    options = pa.ipc.IpcWriteOptions(compression=codec, use_threads=False)
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, spans.schema, options=options) as writer:
        writer.write_table(spans)
    return sink.getvalue()


class InboxFile:
    """One file of the write-ahead log.

    Its batches are in memory too. It is read only when it is opened.
    """

    def __init__(self, path: Path) -> None:
        self._path, data = path, path.read_bytes()
        self.batches = dict(_records_in(data))
        """By their numbers, which rise in the order of acknowledgement."""
        self.size = sum(batch.get_total_buffer_size() for batch in self.batches.values())
        self.is_blank = not data
        self._spans = sum(batch.num_rows for batch in self.batches.values())
        self._end = max(len(data), _COUNT.size)
        self._file = path.open("r+b", buffering=0)
        self.damage = self._damage_in(data)

    def append(self, number: int, spans: pa.Table, stream: pa.Buffer) -> bool:
        """True once they are on disk, and False if there is no room."""
        record = _HEAD.pack(_MARKER, len(stream), _checksum(number, stream), number) + stream
        count = self._spans + spans.num_rows
        self.is_blank = False
        try:
            for place, part in ((self._end, record), (0, _COUNT.pack(count, _checksum(count)))):
                self._file.seek(place)
                if self._file.write(part) != len(part):
                    return False
            sync_file(self._file.fileno())
        except OSError:
            return False
        self.batches[number] = spans
        self.size += spans.get_total_buffer_size()
        self._spans, self._end = count, self._end + len(record)
        return True

    def clear(self) -> None:
        """Until this has succeeded no span may be deleted, or a crash could bring it back."""
        self.batches, self.size = {}, 0
        if not self.is_blank:
            try:
                self._file.truncate(0)
                sync_file(self._file.fileno())
            except OSError as error:
                raise UnavailableError(f"The span store cannot write: {error}") from error
            self._spans, self._end, self.is_blank = 0, _COUNT.size, True

    def close(self) -> None:
        self._file.close()

    def _damage_in(self, data: bytes) -> str | None:
        count, checksum = _COUNT.unpack_from(data.ljust(_COUNT.size, b"?"))
        if checksum == _checksum(count):
            if count <= self._spans:
                return None
            lost = f"{count - self._spans:,} of the last acknowledged spans were lost"
        elif data[: _COUNT.size].strip(b"\0") or data.count(_MARKER) > 1:
            lost = "Some of the last acknowledged spans may have been lost"
        else:
            return None  # The first write did not finish.
        shutil.copyfile(self._path, kept := damaged_copy_of(self._path))
        return (
            f"{self._path} was damaged or cut short. {lost}, and {self._spans:,} were saved. "
            "Send or import the last seconds' spans again if you have them, and check the disk. "
            f"The file is kept as {kept.name} until the next compaction."
        )


def _checksum(number: int, stream: bytes | memoryview = b"") -> int:
    return zlib.crc32(stream, zlib.crc32(number.to_bytes(8, "little")))


def _records_in(data: bytes) -> Iterator[tuple[int, pa.Table]]:
    place = 0
    while 0 <= (place := data.find(_MARKER, place)) <= len(data) - _HEAD.size:
        _, length, checksum, number = _HEAD.unpack_from(data, place)
        stream = data[place + _HEAD.size : place + _HEAD.size + length]
        if _checksum(number, stream) == checksum:
            yield number, pa.ipc.open_stream(stream).read_all()
            place += _HEAD.size + length
        else:
            place += len(_MARKER)
