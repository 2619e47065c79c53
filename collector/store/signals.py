"""Reading and writing signals, the marks on spans that went wrong.

`exception` is worked out from a span's own columns whenever it is read, so the only stored rows of
that name are dismissals.
"""

import threading
from collections.abc import Callable, Collection, Iterable
from typing import Protocol

import msgspec
import pyarrow as pa

from collector.model.columns import schema_of, structs_from
from collector.query.language.fields import SIGNAL_COLUMNS
from collector.query.language.parse import expr
from collector.query.select import Order, Query
from collector.query.sql.signals import DisabledSignals
from collector.store.side_tables import Signal

__all__ = ["Signal", "SignalTable", "signals_of"]

_ROWS = schema_of(Signal)


class SignalStore(Protocol):
    """The part of `SpanStore` that signals need."""

    def select(self, query: Query) -> pa.Table: ...

    def put(self, table: str, rows: pa.Table) -> None: ...

    def side_rows(
        self,
        table: str,
        project: str | None,
        trace_ids: Collection[str] | None = None,
        *,
        id_column: str = "trace_id",
    ) -> pa.Table: ...


class SignalTable:
    """Writes a store's signals. Only what changed is written, and never over a dismissal."""

    def __init__(self, store: SignalStore) -> None:
        self.disabled: DisabledSignals = {}
        self._store, self._writing = store, threading.Lock()

    def save(self, signals: Iterable[Signal]) -> None:
        """Add signals, or replace those of the same span and name."""
        by_project: dict[str, list[Signal]] = {}
        for signal in signals:
            by_project.setdefault(signal.project, []).append(signal)
        for project, own in by_project.items():
            self.replace(project, {signal.trace_id for signal in own}, own, lambda _: False)

    def replace(
        self,
        project: str,
        trace_ids: Collection[str] | None,
        found: Iterable[Signal],
        was_checked: Callable[[Signal], bool],
    ) -> None:
        """Store what was found in these traces, or in all. Clear what was checked and not found."""
        with self._writing:
            stored = {(old.span_key, old.name): old for old in self.stored(project, trace_ids)}
            changes = {
                key: Signal(project, *old.span_key, old.name, state="cleared")
                for key, old in stored.items()
                if old.state == "active" and was_checked(old)
            }
            changes |= {(new.span_key, new.name): new for new in found}
            self._write(
                signal
                for key, signal in changes.items()
                if key not in stored or (stored[key] != signal and stored[key].state != "dismissed")
            )

    def overwrite(self, signals: Iterable[Signal]) -> None:
        """Store signals in the state that they have. This alone makes or undoes a dismissal."""
        with self._writing:
            self._write(signals)

    def stored(self, project: str, trace_ids: Collection[str] | None) -> list[Signal]:
        """The rows of these traces in any state. `signals_of` gives the signals that hold."""
        return structs_from(Signal, self._store.side_rows("signals", project, trace_ids))

    def linking_to(self, project: str, trace_ids: Collection[str]) -> list[Signal]:
        """The signals that hold and point back at one of these traces."""
        rows = self._store.side_rows("signals", project, trace_ids, id_column="related_trace_id")
        off = self.disabled.get(project, ())
        return [s for s in structs_from(Signal, rows) if s.state == "active" and s.name not in off]

    def _write(self, signals: Iterable[Signal]) -> None:
        if rows := [msgspec.structs.astuple(signal) for signal in signals]:
            columns = list(map(list, zip(*rows, strict=True)))
            self._store.put("signals", pa.table(columns, schema=_ROWS))


def signals_of(store: SignalStore, project: str, trace_ids: Collection[str]) -> list[Signal]:
    """The signals of these traces that are neither dismissed nor turned off, in order of time."""
    columns = {
        name: expr(f"signal_{name}" if name in SIGNAL_COLUMNS else name)
        for name in _ROWS.names
        if name != "state"
    }
    order = [Order(columns[name]) for name in ("start_time", "span_id", "name")]
    where = expr("trace_id in ids", ids=trace_ids)
    rows = store.select(Query(project, where, columns, order_by=order, each_signal=True))
    return list(map(Signal, *(column.to_pylist() for column in rows.columns)))
