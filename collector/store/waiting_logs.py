"""Keeps OTLP log records until they are joined to their span, which may arrive later."""

import logging
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from collector.store.deleted_ids import DeletedIds
from collector.store.keyed_tables import LONGEST_WAIT_NS, WAITING_LOGS, KeyedTables

log = logging.getLogger(__name__)

MOST_WAITING = 500_000
MOST_WAITING_BYTES = 2**30
"""The records of spans that a sampler dropped wait in vain, and there can be many."""

_LISTED = ("id", "project", "trace_id", "span_id", "size", "updated_at")


@dataclass
class WaitingLogs:
    tables: KeyedTables
    deleted: DeletedIds
    check_room: Callable[[], None]
    on_remove: Callable[[Collection[int]], None] = lambda _: None
    """Told the ids of records that are about to go, so that no copy in memory outlives them."""

    def add(self, rows: pa.Table) -> pa.Table:
        """Store `WaitingLog` rows and return them, without any for a span deleted on request."""
        self.check_room()
        if gone := self.deleted.among(rows["span_id"].unique().to_pylist()):
            gone |= self.deleted.among(rows["trace_id"].unique().to_pylist())
            in_span, in_trace = (pc.is_in(rows[c], pa.array(gone)) for c in ("span_id", "trace_id"))
            rows = rows.filter(pc.invert(pc.and_(in_span, in_trace)))
        self.tables.upsert(WAITING_LOGS, rows)
        return rows

    def listed(self, **among: Collection[object]) -> pa.Table:
        """Oldest first, with every column but the record itself."""
        return self.tables.read(WAITING_LOGS, _LISTED, 0, **among)

    def whole(self, ids: Collection[int]) -> pa.Table:
        return self.tables.read(WAITING_LOGS, id=ids).drop_columns("updated_at")

    def remove(self, ids: Collection[int]) -> None:
        self.on_remove(ids)
        self.tables.remove(WAITING_LOGS, ids)

    def erase(self, **among: Collection[object]) -> int:
        """Remove the records in which each named column has one of its values."""
        self.remove(ids := self.listed(**among)["id"].to_pylist())
        return len(ids)

    def expire(self) -> None:
        """Drop those that have waited too long, and the oldest while there are too many."""
        rows = self.listed()
        later_bytes = np.cumsum(rows["size"].to_numpy()[::-1])[::-1]
        is_dropped = (
            (rows["updated_at"].to_numpy() < time.time_ns() - LONGEST_WAIT_NS)
            | (np.arange(len(rows)) < len(rows) - MOST_WAITING)
            | (later_bytes > MOST_WAITING_BYTES)
        )
        if ids := rows["id"].filter(is_dropped).to_pylist():
            self.remove(ids)
            log.warning("Dropped %d log records whose spans did not arrive.", len(ids))
