"""Joins log records to their span as its last events, whichever of the two arrives first.

Each side is stored before it looks for the other, so at least one finds it, also across collectors.
A span whose records are waiting is decoded with them. One that is stored already is decoded again
with them, so that conventions see the messages, and replaces its earlier version.
"""

import logging
import threading
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from typing import Any

import pyarrow as pa

from collector.errors import SpanmillError
from collector.model.arrays import hex_ids
from collector.model.schema import IDENTITY
from collector.otlp.envelope import Envelope
from collector.otlp.limits import MAX_LOG_BYTES, MAX_LOG_RECORDS
from collector.otlp.log_records import time_of
from collector.otlp.messages import RawSpanIds, to_arrow
from collector.otlp.revision import as_events, with_log_records
from collector.query.language.parse import expr
from collector.query.select import Query
from collector.store.interface import SpanStore
from collector.store.waiting_logs import MOST_WAITING

log = logging.getLogger(__name__)

_REMOVE_AFTER_S = 10
"""Joined records are removed together, since each deletion costs ClickHouse a pass over a table."""

Row = dict[str, Any]
SpanIds = tuple[str, str]


@dataclass(frozen=True)
class WithLogs:
    envelopes: Sequence[Envelope]
    log_records: Sequence[int] = ()
    """How many each span got."""
    joined: Collection[int] = field(default_factory=set)
    """Their ids."""


class LogJoiner:
    def __init__(self, store: SpanStore) -> None:
        self._store = store
        self._lock = threading.RLock()
        self._awaited = dict.fromkeys(store.logs.listed()["span_id"].to_pylist())
        """The span ids that records may be waiting for, so that other spans need no query."""
        self._joined: set[int] = set()
        self._removal: threading.Timer | None = None

    def add(self, rows: pa.Table) -> None:
        """Store `WaitingLog` rows, and join those whose span is here."""
        with self._lock:
            span_ids = rows["span_id"].unique().to_pylist()
            self._awaited.update(dict.fromkeys(span_ids))
            for oldest in list(islice(self._awaited, max(len(self._awaited) - MOST_WAITING, 0))):
                del self._awaited[oldest]
            self._joined.difference_update(rows["id"].to_pylist())
            self._store.logs.add(rows)
            self._join_stored(span_ids)

    def before_decoding(self, envelopes: Sequence[Envelope]) -> WithLogs:
        """Append their waiting records to spans. Any that this skips, `after_storing` joins."""
        serialized = [span for envelope in envelopes for span in envelope.spans]
        if not (self._awaited and serialized):
            return WithLogs(envelopes)
        wire = to_arrow(RawSpanIds, serialized)
        trace_ids = hex_ids(wire["trace_id"], 16)[0].to_pylist()
        span_ids = hex_ids(wire["span_id"], 8)[0].to_pylist()
        waiting: dict[SpanIds, list[Row]] = {}
        with suppress(SpanmillError):
            listed = self._waiting_for([each for each in span_ids if each in self._awaited])
            fitting = [rows for rows in listed.values() if len(_within_limits(rows)) == len(rows)]
            waiting = self._read(next(_in_steps(fitting), []))
        counts = [0] * len(serialized)
        joined = set[int]()
        for place, ids in enumerate(zip(trace_ids, span_ids, strict=True)):
            if rows := waiting.pop(ids, None):
                # Protobuf reads two messages in a row as one, with their lists joined.
                serialized[place] += as_events(sorted((row["event"] for row in rows), key=time_of))
                counts[place] = len(rows)
                joined.update(row["id"] for row in rows)
        spans = iter(serialized)
        grown = [replace(each, spans=list(islice(spans, len(each.spans)))) for each in envelopes]
        return WithLogs(grown, counts, joined)

    def after_storing(self, spans: pa.Table, joined: Collection[int]) -> None:
        if not (self._awaited or joined or self._store.several_writers):
            return
        span_ids = spans["span_id"].to_pylist()
        if not self._store.several_writers:
            span_ids = [span_id for span_id in span_ids if span_id in self._awaited]
        if span_ids or joined:
            with self._lock:
                self._mark_joined(joined)
                self._join_stored(span_ids)
                for span_id in span_ids:
                    self._awaited.pop(span_id, None)

    def close(self) -> None:
        if self._removal:
            self._removal.cancel()
        self._remove_joined()

    def _join_stored(self, span_ids: Collection[str]) -> None:
        # Records are read before their spans. One that another collector has joined and removed
        # meanwhile is then in the span.
        for step in _in_steps(list(self._waiting_for(span_ids).values())):
            if spans := self._spans_named(step):
                found = [rows for rows in step if _ids(rows[0]) in spans]
                kept = self._read([_within_limits(rows) for rows in found])
                by_arrival: defaultdict[int, list[bytes]] = defaultdict(list)
                dropped, located = Counter[int](), {}
                for rows in found:
                    for row in kept.get(_ids(rows[0]), ()):
                        span = min(spans[_ids(row)], key=partial(_distance, row))
                        by_arrival[span["arrival"]].append(row["event"])
                        located[span["arrival"]] = span
                    first = spans[_ids(rows[0])][0]
                    dropped[first["arrival"]] = len(rows) - len(_within_limits(rows))
                if located:
                    revision = partial(with_log_records, logs=by_arrival, dropped=dropped)
                    self._store.revise(pa.Table.from_pylist(list(located.values())), revision)
                self._mark_joined({row["id"] for rows in found for row in rows})

    def _waiting_for(self, span_ids: Collection[str]) -> dict[SpanIds, list[Row]]:
        """The records that are not yet joined, without their content."""
        rows = self._store.logs.listed(span_id=span_ids).to_pylist() if span_ids else []
        return _by_span([row for row in rows if row["id"] not in self._joined])

    def _read(self, listed: list[list[Row]]) -> dict[SpanIds, list[Row]]:
        ids = [row["id"] for rows in listed for row in rows]
        return _by_span(self._store.logs.whole(ids).to_pylist()) if ids else {}

    def _spans_named(self, listed: list[list[Row]]) -> dict[SpanIds, list[Row]]:
        """In any project, since a sender often names its project for traces only."""
        traces, spans = map(set, zip(*(_ids(rows[0]) for rows in listed), strict=True))
        where = expr("trace_id in traces and span_id in spans", traces=traces, spans=spans)
        columns = {name: expr(name) for name in (*IDENTITY, "end_time", "arrival", "size")}
        return _by_span(self._store.select(Query(None, where, columns)).to_pylist())

    def _mark_joined(self, ids: Collection[int]) -> None:
        self._joined.update(ids)
        if ids and not self._removal:
            self._removal = threading.Timer(_REMOVE_AFTER_S, self._remove_joined)
            self._removal.daemon = True
            self._removal.start()

    def _remove_joined(self) -> None:
        with self._lock:
            self._removal = None
            try:
                self._store.logs.remove(self._joined)
                self._joined = set()
            except SpanmillError as error:
                log.warning("Joined log records will be removed later: %s", error)


def _ids(row: Row) -> SpanIds:
    return row["trace_id"], row["span_id"]


def _by_span(rows: list[Row]) -> dict[SpanIds, list[Row]]:
    grouped: dict[SpanIds, list[Row]] = {}
    for row in rows:
        grouped.setdefault(_ids(row), []).append(row)
    return grouped


def _within_limits(rows: list[Row]) -> list[Row]:
    """The first of one span's records, as many as it can hold."""
    size = 0
    return [row for row in rows[:MAX_LOG_RECORDS] if (size := size + row["size"]) <= MAX_LOG_BYTES]


def _in_steps(by_span: list[list[Row]]) -> Iterator[list[list[Row]]]:
    """Groups of spans whose records together take little memory."""
    step: list[list[Row]] = []
    size = 0
    for rows in by_span:
        if (size := size + sum(row["size"] for row in rows)) > MAX_LOG_BYTES and step:
            yield step
            step, size = [], sum(row["size"] for row in rows)
        step.append(rows)
    if step:
        yield step


def _distance(record: Row, span: Row) -> tuple[int, bool]:
    """Which of several spans with the same ids a record is about."""
    moment = time_of(record["event"])
    outside = max(span["start_time"] - moment, moment - span["end_time"], 0)
    return outside, span["project"] != record["project"]
