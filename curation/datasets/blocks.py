"""Stores the long texts of examples in compressed blocks.

An agent's examples repeat its instructions, tools and history, so they compress several times
better together than one by one. A revision's column holds a short text itself. For a long one it
holds a blob that says which bytes of which block the text is.
"""

import sqlite3
import struct
from collections import OrderedDict
from collections.abc import Iterable

import pyarrow as pa

StoredText = str | bytes

LONG_TEXT = 512
"""From this many characters on, a text goes into a block."""
_BLOCK_BYTES = 2**19
_CACHED_BYTES = 16 * _BLOCK_BYTES
_PLACE = struct.Struct("<qII")  # block id, start, end


class BlockReader:
    """Reads long texts out of their compressed blocks.

    Use it within one transaction, since it keeps the blocks that it has read.
    """

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._recent: OrderedDict[int, memoryview] = OrderedDict()

    def text(self, stored: StoredText) -> str:
        if isinstance(stored, str):
            return stored
        block_id, start, end = _PLACE.unpack(stored)
        if block_id in self._recent:
            self._recent.move_to_end(block_id)
        else:
            while sum(map(len, self._recent.values())) > _CACHED_BYTES:
                self._recent.popitem(last=False)
            self._recent[block_id] = _load(self._db, block_id)
        return str(self._recent[block_id][start:end], "utf-8")


class BlockWriter:
    """Packs long texts into compressed blocks.

    Call `flush` after the last text.

    It goes on filling the dataset's last block, so that examples which a rule adds one at a time
    compress as well as those of one large promotion.
    """

    def __init__(self, db: sqlite3.Connection, dataset_id: int) -> None:
        self._db, self._dataset_id = db, dataset_id
        self._block_id: int | None = None
        self._bytes = bytearray()

    def store(self, text: str) -> StoredText:
        if len(text) < LONG_TEXT:
            return text
        if self._block_id is None:
            self._block_id = self._open_block()
        start = len(self._bytes)
        self._bytes += text.encode()
        place = _PLACE.pack(self._block_id, start, len(self._bytes))
        if len(self._bytes) >= _BLOCK_BYTES:
            self.flush()
        return place

    def flush(self) -> None:
        if self._block_id is not None:
            _save(self._db, self._block_id, self._bytes)
        self._block_id, self._bytes = None, bytearray()

    def _open_block(self) -> int:
        last = self._db.execute(
            "SELECT id, size FROM example_blocks WHERE dataset_id = ? ORDER BY id DESC LIMIT 1",
            [self._dataset_id],
        ).fetchone()
        if last and last[1] < _BLOCK_BYTES:
            self._bytes = bytearray(_load(self._db, last[0]))
            return int(last[0])
        query = "INSERT INTO example_blocks VALUES (NULL, ?, 0, x'') RETURNING id"
        return int(self._db.execute(query, [self._dataset_id]).fetchall()[0][0])


def erase_texts(db: sqlite3.Connection, texts: Iterable[StoredText]) -> None:
    """Overwrite them with zeros, which leaves the block's other texts in their places.

    Only the revisions of one example ever share a text, and they are erased together.
    """
    ranges: dict[int, list[tuple[int, int]]] = {}
    for block_id, start, end in map(_PLACE.unpack, {t for t in texts if isinstance(t, bytes)}):
        ranges.setdefault(block_id, []).append((start, end))
    for block_id, erased in ranges.items():
        block = bytearray(_load(db, block_id))
        for start, end in erased:
            block[start:end] = bytes(end - start)
        if block.count(0) < len(block):
            _save(db, block_id, block)
        else:
            db.execute("DELETE FROM example_blocks WHERE id = ?", [block_id])


def _load(db: sqlite3.Connection, block_id: int) -> memoryview:
    query = "SELECT size, zstd FROM example_blocks WHERE id = ?"
    size, compressed = db.execute(query, [block_id]).fetchone()
    return memoryview(pa.decompress(compressed, size, "zstd", asbytes=True))


def _save(db: sqlite3.Connection, block_id: int, block: bytearray) -> None:
    db.execute(
        "UPDATE example_blocks SET size = ?, zstd = ? WHERE id = ?",
        (len(block), pa.compress(block, "zstd", asbytes=True), block_id),
    )
