"""Joins log records to their span as its last events, whichever of the two arrives first.

Each side is stored before it looks for the other, so at least one finds it, also across collectors.
A span whose records are waiting is decoded with them. One that is stored already is decoded again
with them, so that conventions see the messages, and replaces its earlier version.
"""

import threading
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from collector.errors import SpanmillError
from collector.model.arrays import hex_ids
from collector.model.columns import structs_from
from collector.otlp.envelope import Envelope
from collector.otlp.log_records import time_of
from collector.otlp.messages import RawSpanIds, to_arrow
from collector.otlp.revision import AddedLogs, as_events, spans_to_revise, with_log_records
from collector.otlp.waiting_records import BySpan, SpanIds, WaitingRecords, by_span, within_limits
from collector.store.interface import SpanStore
from collector.store.keyed_tables import WaitingLog


@dataclass(frozen=True)
class WithLogs:
    envelopes: Sequence[Envelope]
    log_records: Sequence[int] = ()
    """How many each span got."""
    joined: Sequence[WaitingLog] = ()


class LogJoiner:
    def __init__(self, store: SpanStore) -> None:
        self._store, self._waiting = store, WaitingRecords(store)
        self._lock = threading.RLock()

    def add(self, rows: pa.Table) -> None:
        """Join `WaitingLog` rows whose span is here, and store the others."""
        _, firsts = np.unique(rows["id"], return_index=True)
        if len(firsts) < len(rows):  # A request came together with its own resend.
            rows = rows.take(np.sort(firsts))
        with self._lock:
            # With no other collector to tell, records whose span is here need not be stored.
            if not self._store.several_writers:
                joined = self._join(by_span(structs_from(WaitingLog, rows)))
                ids = pa.array([record.id for record in joined], pa.int64())
                rows = rows.filter(pc.invert(pc.is_in(rows["id"], ids))) if joined else rows
            if rows:
                self._waiting.add(rows)
                self._join_waiting(rows["span_id"].unique().to_pylist())

    def before_decoding(self, envelopes: Sequence[Envelope]) -> WithLogs:
        """Append their waiting records to spans. Any that this skips, `after_storing` joins."""
        serialized = [span for envelope in envelopes for span in envelope.spans]
        if not ((awaited := self._waiting.awaited) and serialized):
            return WithLogs(envelopes)
        wire = to_arrow(RawSpanIds, serialized)
        trace_ids = hex_ids(wire["trace_id"], 16)[0].to_pylist()
        span_ids = hex_ids(wire["span_id"], 8)[0].to_pylist()
        waiting: BySpan = {}
        with suppress(SpanmillError):
            waiting = next(self._waiting.of_spans({i for i in span_ids if i in awaited}), {})
        counts = [0] * len(serialized)
        joined: list[WaitingLog] = []
        for place, ids in enumerate(zip(trace_ids, span_ids, strict=True)):
            if (records := waiting.pop(ids, None)) and len(within_limits(records)) == len(records):
                events = [record.event for record in records]
                # Protobuf reads two messages in a row as one, with their lists joined.
                serialized[place] += as_events(sorted(events, key=time_of))
                counts[place] = len(records)
                joined += records
        spans = iter(serialized)
        grown = [replace(each, spans=list(islice(spans, len(each.spans)))) for each in envelopes]
        return WithLogs(grown, counts, joined)

    def after_storing(self, spans: pa.Table, joined: Collection[WaitingLog]) -> None:
        awaited, is_shared = self._waiting.awaited, self._store.several_writers
        if not (awaited or joined or is_shared):
            return
        span_ids = {each for each in spans["span_id"].to_pylist() if is_shared or each in awaited}
        if span_ids or joined:
            with self._lock:
                self._waiting.mark_joined(joined)
                self._waiting.stop_awaiting(span_ids - self._join_waiting(span_ids))

    def close(self) -> None:
        self._waiting.close()

    def _join_waiting(self, span_ids: Collection[str]) -> set[str]:
        """Returns the span ids for which records still wait, as they do from another trace."""
        still_awaited = set()
        # Records are read before their spans. One that another collector has joined and removed
        # meanwhile is then in the span.
        for step in self._waiting.of_spans(span_ids):
            self._waiting.mark_joined(joined := self._join(step))
            found = {(record.trace_id, record.span_id) for record in joined}
            still_awaited |= {span_id for _, span_id in step.keys() - found}
        return still_awaited

    def _join(self, records: BySpan) -> list[WaitingLog]:
        """Returns those whose span is stored, in any project: logs often name none."""
        joined: list[WaitingLog] = []

        def revision(rows: pa.Table) -> pa.Table:
            candidates: dict[SpanIds, list[AddedLogs]] = {}
            for span in spans_to_revise(rows):
                if (ids := (span.trace_id, span.span_id)) in records:
                    candidates.setdefault(ids, []).append(AddedLogs(span))
            for ids, spans in candidates.items():
                _share_out(records[ids], spans)
                joined.extend(records[ids])
            changed = (each for own in candidates.values() for each in own if each.events)
            return with_log_records(list(changed))

        if records:
            self._store.revise(records, revision)
        return joined


def _share_out(records: list[WaitingLog], spans: list[AddedLogs]) -> None:
    """Of several spans with the same ids, each record goes to the one that it is about."""
    kept = within_limits(records)
    spans[0].dropped = len(records) - len(kept)
    for record in kept:
        nearest = min(spans, key=partial(_distance, record)) if spans[1:] else spans[0]
        nearest.events.append(record.event)


def _distance(record: WaitingLog, candidate: AddedLogs) -> tuple[int, bool]:
    moment, span = time_of(record.event), candidate.span
    outside = max(span.start_time - moment, moment - span.end_time, 0)
    return outside, span.project != record.project
