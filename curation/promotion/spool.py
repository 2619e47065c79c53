"""Keeps a large promotion's examples in a temporary file until its version is written."""

import tempfile
from contextlib import suppress
from pathlib import Path
from typing import IO

from collector.disk import room_beside
from collector.errors import UnavailableError
from curation.datasets.model import Content

_IN_MEMORY = 16 * 2**20
"""Characters. A promotion that stays under this makes no file."""
_SHORT_TEXT = 200


class SpooledContent(Content, frozen=True, gc=False, kw_only=True):
    """Content whose long texts are blank, since they are in a file."""

    file: IO[bytes]
    offset: int
    sizes: tuple[int, ...]

    def whole(self) -> Content:
        self.file.seek(self.offset)
        texts = zip(self.texts, self.sizes, strict=True)
        given, output, metadata = (text or self.file.read(size).decode() for text, size in texts)
        return Content(self.key, self.input_hash, self.review, self.splits, given, output, metadata)


class Spool:
    def __init__(self, beside: Path) -> None:
        self._beside = beside
        self._file: IO[bytes] | None = None
        self._held = self._written = self._room = 0

    def keep(self, content: Content) -> Content:
        """The content itself while there is little, and after that a stand-in for it."""
        if self._held < _IN_MEMORY:
            self._held += sum(map(len, content.texts))
            return content
        given, output, metadata = short = [t if len(t) < _SHORT_TEXT else "" for t in content.texts]
        long = [b"" if kept else t.encode() for t, kept in zip(content.texts, short, strict=True)]
        offset, file = self._written, self._append(b"".join(long))
        return SpooledContent(
            *(content.key, content.input_hash, content.review, content.splits),
            *(given, output, metadata),
            file=file,
            offset=offset,
            sizes=tuple(map(len, long)),
        )

    def close(self) -> None:
        if self._file:
            with suppress(OSError):
                self._file.close()

    def _append(self, data: bytes) -> IO[bytes]:
        if len(data) > self._room:  # Others write too, so the room is looked up now and then.
            self._room = min(room_beside(self._beside), len(data) + _IN_MEMORY)
        try:
            if len(data) > self._room:
                raise OSError("the disk is nearly full")
            # Not in the system's temporary folder, which may be in memory.
            self._file = self._file or tempfile.TemporaryFile(dir=self._beside.parent)  # noqa: SIM115
            self._file.seek(self._written)
            self._file.write(data)
            self._file.flush()
        except OSError as error:
            raise UnavailableError(f"Nothing was promoted: {error}. Make room.") from error
        self._written += len(data)
        self._room -= len(data)
        return self._file
