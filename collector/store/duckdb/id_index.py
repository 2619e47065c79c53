"""Tells in which range of arrivals a trace or a session lies, so that DuckDB skips the rest.

Without it, one trace costs a scan of every trace id. It is kept in memory, at eight bytes for each
id in each load, and is made anew from the table after a start.
"""

import logging
import threading
from collections.abc import Callable, Collection, Iterable

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from collector.errors import SpanmillError
from collector.query.language.tree import Call, Column, Constant, Member, Node, conjuncts

log = logging.getLogger(__name__)

_MOST_IDS = 1000
"""The spans of more ids are too far apart for one range to help."""
_SPARE_ENTRIES = 1_000_000
_ROWS_PER_READ = 500_000

_IDS_BY_BLOCK = """
    SELECT min(arrival), max(arrival), list(DISTINCT replace(trace_id::VARCHAR, '-', '')),
        list(DISTINCT session_id)
    FROM spans WHERE arrival > ? AND arrival <= ? GROUP BY rowid // 8192"""
_END_OF_READ = f"""
    SELECT max(arrival) FROM (
        SELECT arrival FROM spans WHERE arrival > ? AND arrival <= ?
        ORDER BY arrival LIMIT {_ROWS_PER_READ})"""


class _Entries:
    """Pairs of an id's hash and a block, which is a range of arrivals that has the id."""

    def __init__(self) -> None:
        self.count = 0
        self._pairs = np.empty((2, 1024), np.uint32)
        self._blocks: list[tuple[int, int]] = []

    def add(self, first: int, last: int, ids: Iterable[str | None]) -> None:
        hashes = _hashes(ids)
        end = self.count + len(hashes)
        if end > self._pairs.shape[1]:
            self._pairs = np.pad(self._pairs[:, : self.count], ((0, 0), (0, end)))
        self._pairs[:, self.count : end] = hashes, np.full(len(hashes), len(self._blocks))
        self._blocks.append((first, last))
        self.count = end

    def blocks_of(self, hashes: NDArray[np.uint32]) -> list[tuple[int, int]]:
        known, blocks = self._pairs[:, : self.count]
        if len(hashes) > 8:
            # A table of the low bits rules out most entries in one pass.
            has_low_bits = np.zeros(2**16, bool)
            has_low_bits[hashes.astype(np.uint16)] = True
            likely = has_low_bits[known.astype(np.uint16)]
            known, blocks = known[likely], blocks[likely]
        return [self._blocks[n] for n in np.unique(blocks[np.isin(known, hashes)]).tolist()]


class IdIndex:
    def __init__(self, read: Callable[[str, list[object]], pa.Table]) -> None:
        self._read, self._lock = read, threading.Lock()
        self._added: list[_Entries] = [_Entries()]
        self._built: _Entries | None = None
        self._builder: threading.Thread | None = None
        self._closed = False

    def add(self, spans: pa.Table) -> None:
        """Call it before the spans are visible."""
        arrivals = spans["arrival"].to_numpy()
        ids = [id_ for name in ("trace_id", "session_id") for id_ in spans[name].unique().tolist()]
        with self._lock:
            self._added[-1].add(int(arrivals.min()), int(arrivals.max()), ids)

    def range_of(self, column: str, where: Node | None) -> tuple[int, int] | None:
        """The arrivals that hold every match, if the condition names its traces or sessions."""
        ids = _named_ids(column, where)
        if ids is None or len(ids) > _MOST_IDS:
            return None
        with self._lock:
            if self._built is None:
                return None
            hashes = _hashes(map(str.lower, ids) if column == "trace_id" else ids)
            blocks = [b for part in (self._built, *self._added) for b in part.blocks_of(hashes)]
        return (min(b[0] for b in blocks), max(b[1] for b in blocks)) if blocks else (0, 0)

    def refresh(self, watermark: int) -> None:
        """Build it in the background, if it is new or has grown much. Call it between writes.

        That drops the ids of deleted spans, and merges the blocks of small loads.
        """
        with self._lock:
            if self._builder and self._builder.is_alive():
                return
            added = sum(part.count for part in self._added)
            if self._built and added < self._built.count + _SPARE_ENTRIES:
                return
            self._added.append(_Entries())
            self._builder = threading.Thread(target=self._build, args=[watermark], daemon=True)
            self._builder.start()

    def close(self) -> None:
        self._closed = True
        if self._builder:
            self._builder.join()

    def _build(self, until: int) -> None:
        built, after = _Entries(), 0
        try:
            while end := self._read(_END_OF_READ, [after, until])[0][0].as_py():
                if self._closed:
                    return
                blocks = self._read(_IDS_BY_BLOCK, [after, end])
                for first, last, traces, sessions in zip(*blocks.columns, strict=True):
                    built.add(first.as_py(), last.as_py(), traces.as_py() + sessions.as_py())
                after = end
        except SpanmillError as error:
            log.warning("Look-ups by id are slower until the next write: %s", error)
            return
        with self._lock:
            self._built, self._added = built, self._added[-1:]


def _hashes(ids: Iterable[str | None]) -> NDArray[np.uint32]:
    """Two ids with one hash only widen a range."""
    return np.fromiter(map(hash, ids), np.int64).astype(np.uint32)


def _named_ids(column: str, where: Node | None) -> Collection[str] | None:
    for condition in conjuncts(where):
        match condition:
            case Call(function="==", arguments=(Column(name=name), Constant(value=str(id_)))):
                if name == column:
                    return [id_]
            case Member(item=Column(name=name), values=ids) if name == column:
                return list(map(str, ids[: _MOST_IDS + 1]))
    return None
