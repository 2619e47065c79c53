"""The log records that wait for their span, as this collector knows them.

They are stored, and the newest are in memory too, so that joining them takes no query.
"""

import logging
import threading
from collections.abc import Collection, Iterable, Iterator
from itertools import islice

import pyarrow as pa

from collector.errors import SpanmillError
from collector.model.columns import structs_from
from collector.otlp.limits import MAX_LOG_BYTES, MAX_LOG_RECORDS
from collector.store.interface import SpanStore
from collector.store.keyed_tables import WaitingLog
from collector.store.waiting_logs import MOST_WAITING

log = logging.getLogger(__name__)

_HELD_BYTES, _RECORD_OVERHEAD_BYTES = 32 * 2**20, 400
_REMOVE_AFTER_S = 10
"""Joined records are removed together, since each deletion costs ClickHouse a pass over a table."""

SpanIds = tuple[str, str]
BySpan = dict[SpanIds, list[WaitingLog]]
"""Oldest first. The records past a span's limits may have an empty `event`."""


class WaitingRecords:
    def __init__(self, store: SpanStore) -> None:
        self._logs, self._is_shared = store.logs, store.several_writers
        self.awaited = dict.fromkeys(self._logs.listed()["span_id"].to_pylist())
        """The span ids that records may be waiting for, so that other spans need no query."""
        self._held: dict[str, dict[int, WaitingLog]] = {}
        """By span id, all of its records that are not yet joined."""
        self._held_bytes = 0
        self._joined: set[int] = set()
        self._removal: threading.Timer | None = None
        self._writing, self._holding = threading.RLock(), threading.Lock()
        self._removals = 0
        self._logs.on_remove = self._before_removal

    def add(self, rows: pa.Table) -> None:
        """Store `WaitingLog` rows."""
        span_ids = rows["span_id"].unique().to_pylist()
        with self._writing:
            with self._holding:
                earlier = {each: self._release(each) for each in span_ids if each in self.awaited}
                self.awaited.update(dict.fromkeys(span_ids))
                for oldest in list(islice(self.awaited, max(len(self.awaited) - MOST_WAITING, 0))):
                    self._release(oldest)
                    del self.awaited[oldest]
                self._joined.difference_update(rows["id"].to_pylist())
                removals = self._removals
            stored = self._logs.add(rows)
            with self._holding:
                if not self._is_shared and removals == self._removals:
                    self._hold(structs_from(WaitingLog, stored), earlier)

    def of_spans(self, span_ids: Collection[str]) -> Iterator[BySpan]:
        """The records that are not yet joined, in steps that each take little memory."""
        with self._holding:
            held = [self._held[each] for each in span_ids if each in self._held]
            records = [record for by_id in held for record in by_id.values()]
            others = [each for each in span_ids if each not in self._held]
        if others:
            listed = self._logs.listed(span_id=others)
            listed = listed.append_column("event", pa.repeat(b"", len(listed)))
            records += structs_from(WaitingLog, listed)
        for step in in_steps(record for record in records if record.id not in self._joined):
            yield self._with_events(step)

    def mark_joined(self, records: Collection[WaitingLog]) -> None:
        """Call it once their span's new version is stored."""
        with self._holding:
            for record in records:
                self._joined.add(record.id)
                if self._held.get(record.span_id, {}).pop(record.id, None):
                    self._held_bytes -= _size([record])
            if records and not self._removal:
                self._removal = threading.Timer(_REMOVE_AFTER_S, self._remove_joined)
                self._removal.daemon = True
                self._removal.start()

    def stop_awaiting(self, span_ids: Iterable[str]) -> None:
        with self._holding:
            for span_id in span_ids:
                self._release(span_id)
                self.awaited.pop(span_id, None)

    def close(self) -> None:
        if self._removal:
            self._removal.cancel()
        self._remove_joined()

    def _with_events(self, step: BySpan) -> BySpan:
        fitting = {record.id for own in step.values() for record in within_limits(own)}
        unread = fitting - {record.id for own in step.values() for record in own if record.event}
        if not unread:
            return step
        read = {record.id: record for record in structs_from(WaitingLog, self._logs.whole(unread))}
        # One that is gone by now was erased, or joined by another collector.
        gone = unread - read.keys()
        return by_span(read.get(r.id, r) for own in step.values() for r in own if r.id not in gone)

    def _hold(
        self, records: list[WaitingLog], earlier: dict[str, dict[int, WaitingLog] | None]
    ) -> None:
        """A span whose `earlier` records are only in the store is left to the store."""
        for span_id, held in earlier.items():
            if held is not None:
                self._held[span_id] = held
                self._held_bytes += _size(held.values())
        for record in records:
            if earlier.get(record.span_id, ()) is not None:
                held = self._held.setdefault(record.span_id, {})
                self._held_bytes += 0 if record.id in held else _size([record])
                held[record.id] = record
        for oldest in list(self._held) if self._held_bytes > _HELD_BYTES else ():
            self._release(oldest)
            if self._held_bytes < _HELD_BYTES // 2:
                break

    def _release(self, span_id: str) -> dict[int, WaitingLog] | None:
        if (held := self._held.pop(span_id, None)) is not None:
            self._held_bytes -= _size(held.values())
        return held

    def _before_removal(self, ids: Collection[int]) -> None:
        with self._holding:
            self._removals, gone = self._removals + 1, set(ids)
            for span_id in [key for key, held in self._held.items() if not gone.isdisjoint(held)]:
                self._release(span_id)

    def _remove_joined(self) -> None:
        with self._writing:
            with self._holding:
                self._removal, joined = None, set(self._joined)
            try:
                self._logs.remove(joined)
            except SpanmillError as error:
                log.warning("Joined log records will be removed later: %s", error)
            else:
                with self._holding:
                    self._joined -= joined


def by_span(records: Iterable[WaitingLog]) -> BySpan:
    grouped: BySpan = {}
    for record in records:
        grouped.setdefault((record.trace_id, record.span_id), []).append(record)
    return grouped


def within_limits(records: list[WaitingLog]) -> list[WaitingLog]:
    """The first of one span's records, as many as it can hold."""
    size = 0
    return [r for r in records[:MAX_LOG_RECORDS] if (size := size + r.size) <= MAX_LOG_BYTES]


def in_steps(records: Iterable[WaitingLog]) -> Iterator[BySpan]:
    """Groups of spans whose records together take little memory."""
    step: BySpan = {}
    size = 0
    for ids, own in by_span(records).items():
        if (size := size + sum(record.size for record in own)) > MAX_LOG_BYTES and step:
            yield step
            step, size = {}, sum(record.size for record in own)
        step[ids] = own
    if step:
        yield step


def _size(records: Iterable[WaitingLog]) -> int:
    return sum(len(record.event) + _RECORD_OVERHEAD_BYTES for record in records)
