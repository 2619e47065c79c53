"""Tells in which ranges of arrivals a trace or a session lies, so that a query skips the rest.

Without it, one trace costs a scan of every trace id. It is kept in memory, at twelve bytes for each
id in each batch, and is made anew from the table after a start.
"""

import logging
import threading
from collections.abc import Callable, Iterable

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from collector.errors import SpanmillError

log = logging.getLogger(__name__)

Range = tuple[int, int]
"""A first and a last arrival."""

_NO_ARRIVALS = (1, 0)
_MOST_RANGES = 16
_SPARE_ENTRIES = 1_000_000
_MOST_UNSORTED = 20_000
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
    """Pairs of an id's hash and a block, which is a range of arrivals that has the id.

    The newest are in a dict, and the others in arrays that are sorted by hash.
    """

    def __init__(self) -> None:
        self.count = 0
        self._blocks: list[Range] = []
        self._unsorted: dict[int, list[int]] = {}
        self._hashes, self._numbers = np.empty(0, np.int64), np.empty(0, np.int32)

    def add(self, first: int, last: int, ids: Iterable[str | None]) -> None:
        """Two ids with one hash only widen a range."""
        for id_ in ids:
            self._unsorted.setdefault(hash(id_), []).append(len(self._blocks))
            self.count += 1
        self._blocks.append((first, last))
        if self.count - len(self._hashes) > max(_MOST_UNSORTED, len(self._hashes) // 50):
            self._sort()

    def blocks_of(self, hashes: list[int]) -> list[Range]:
        numbers = {number for hashed in hashes for number in self._unsorted.get(hashed, ())}
        if len(self._hashes):
            starts = self._hashes.searchsorted(wanted := np.array(hashes, np.int64))
            ends = self._hashes.searchsorted(wanted, "right")
            numbers.update(np.unique(self._numbers[_between(starts, ends)]).tolist())
        return [self._blocks[number] for number in numbers]

    def _sort(self) -> None:
        hashes = np.repeat(list(self._unsorted), list(map(len, self._unsorted.values())))
        numbers = np.array([number for own in self._unsorted.values() for number in own])
        order = np.argsort(hashes)
        places = self._hashes.searchsorted(hashes[order])
        self._hashes = np.insert(self._hashes, places, hashes[order])
        self._numbers = np.insert(self._numbers, places, numbers[order])
        self._unsorted = {}


def _merged(blocks: list[Range]) -> list[Range]:
    """A few ranges that cover the blocks, and leave out the widest gaps between them."""
    if len(blocks) == 1:
        return blocks
    firsts, lasts = np.array(sorted(blocks)).T
    lasts = np.maximum.accumulate(lasts)
    gaps = firsts[1:] - lasts[:-1]
    widest = np.argsort(-gaps)[: _MOST_RANGES - 1]
    cuts = np.sort(widest[gaps[widest] > 1])
    return list(zip(firsts[[0, *cuts + 1]].tolist(), lasts[[*cuts, -1]].tolist(), strict=True))


def _between(starts: NDArray[np.intp], ends: NDArray[np.intp]) -> NDArray[np.intp]:
    """The numbers from each start up to its end."""
    lengths = ends - starts
    return np.repeat(ends - np.cumsum(lengths), lengths) + np.arange(lengths.sum())


class IdIndex:
    def __init__(self, read: Callable[[str, list[object]], pa.Table]) -> None:
        self._read, self._lock = read, threading.Lock()
        self._added: list[_Entries] = [_Entries()]
        self._built: _Entries | None = None
        self._builder: threading.Thread | None = None
        self._closed = False

    def add(self, spans: pa.Table) -> None:
        """Call it before the spans are visible."""
        for batch in filter(len, spans.select(["arrival", "trace_id", "session_id"]).to_batches()):
            arrivals = batch["arrival"].to_numpy()
            ids = [id_ for column in batch.columns[1:] for id_ in column.unique().to_pylist()]
            with self._lock:
                self._added[-1].add(int(arrivals.min()), int(arrivals.max()), ids)

    def ranges_of(self, ids: Iterable[object]) -> list[Range] | None:
        """The arrivals that these traces or sessions may have, in order. None if it cannot tell."""
        hashes = list(map(hash, ids))
        with self._lock:
            if self._built is None:
                return None
            blocks = [b for part in (self._built, *self._added) for b in part.blocks_of(hashes)]
        return _merged(blocks) if blocks else [_NO_ARRIVALS]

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
