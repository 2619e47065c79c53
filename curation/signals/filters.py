"""Users' own signals, each of which is a named filter."""

from collections.abc import Collection
from dataclasses import dataclass

from collector.errors import InvalidInputError
from collector.follow.changes import Changes
from collector.query.language.parse import Filter, all_of, expr, parse_filter
from collector.query.language.tree import Node
from collector.query.select import Query
from collector.signals.base import shortened
from collector.store.interface import SpanStore
from collector.store.side_tables import SpanKey
from collector.store.signals import Signal

_SAVED_AT_ONCE = 20_000


@dataclass
class FilterSignal:
    project: str
    name: str
    where: str
    description: str
    from_config: bool
    needs_backfill: bool
    """Until it has been tried on the spans that were stored before it."""
    error: str | None = None

    def parse(self, store: SpanStore) -> Filter:
        """Raises for a filter whose result could change while its trace does not."""
        parsed = parse_filter(self.where, store.catalog(self.project), lambda _: {})
        if parsed.reads_signals or parsed.reads_clock or parsed.reads_datasets:
            raise InvalidInputError("A signal's filter cannot use signals, ago or in_dataset.")
        return parsed

    def apply(self, changes: Changes) -> None:
        store, parsed = changes.store, self.parse(changes.store)
        if parsed.reads_other_spans or parsed.reads_annotations:
            found, checked = self._matches(store, all_of(changes.spans, parsed.condition)), None
        else:
            found = self._matches(store, all_of(changes.new_spans, parsed.condition))
            # Only a span that a log record changed can have matched before.
            checked = set(self._matches(store, all_of(changes.new_spans, expr("log_records > 0"))))
        self._replace(store, changes.trace_ids, found, checked)

    def backfill(self, store: SpanStore) -> None:
        found = self._matches(store, self.parse(store).condition)
        matching = set(found)
        store.signals.replace(
            self.project,
            None,
            [],
            lambda old: old.name == self.name and old.span_key not in matching,
        )
        for start in range(0, len(found), _SAVED_AT_ONCE):
            store.signals.save(self._signals(found[start : start + _SAVED_AT_ONCE]))

    def _matches(self, store: SpanStore, where: Node | None) -> list[SpanKey]:
        columns = {name: expr(name) for name in ("trace_id", "span_id", "start_time")}
        rows = store.select(Query(self.project, where, columns))
        return list(zip(*rows.to_pydict().values(), strict=True))

    def _replace(
        self,
        store: SpanStore,
        trace_ids: Collection[str],
        found: list[SpanKey],
        checked: set[SpanKey] | None,
    ) -> None:
        def was_checked(old: Signal) -> bool:
            return old.name == self.name and (checked is None or old.span_key in checked)

        if found or checked is None or checked:
            traces = {*trace_ids, *(trace_id for trace_id, _, _ in found)}
            store.signals.replace(self.project, traces, self._signals(found), was_checked)

    def _signals(self, spans: list[SpanKey]) -> list[Signal]:
        evidence = shortened(self.description or f"Matches {self.where}")
        return [Signal(self.project, *span, self.name, evidence) for span in spans]
