"""The part of `SpanStore` that is the same on every store."""

import threading
from abc import abstractmethod
from collections.abc import Collection, Sequence

import pyarrow as pa

from collector.metrics import QUERY_SECONDS
from collector.model.span import Span, spans_from
from collector.query.language.parse import all_of, expr, reads_annotations
from collector.query.language.tree import Node
from collector.query.select import Order, Query
from collector.store.annotations import Annotations
from collector.store.deleted_ids import DeletedIds
from collector.store.interface import Annotation, SpanStore, Target
from collector.store.keyed_tables import KeyedTables
from collector.store.signals import SignalTable


class BaseStore(SpanStore):
    def __init__(self, tables: KeyedTables) -> None:
        self.signals = SignalTable(self)
        # Held to delete spans, and to write anything that depends on a span being there.
        self._spans_stay = threading.RLock()
        self._deleted = DeletedIds(tables)
        self.annotation_table = Annotations(
            tables, self._deleted, self._select, self.watermark, self._spans_stay
        )

    @abstractmethod
    def _select(self, query: Query) -> pa.Table: ...

    @QUERY_SECONDS.time()
    def select(self, query: Query) -> pa.Table:
        if self.annotation_table.some_wait:
            nodes = query.where, query.having, *query.columns.values()
            ordered_by = (order.by for order in query.order_by)
            if any(reads_annotations(node) for node in (*nodes, *ordered_by) if node):
                self.annotation_table.settle()
        return self._select(query)

    def get_trace(self, project: str | None, trace_id: str) -> list[Span]:
        where = expr("trace_id == wanted", wanted=trace_id)
        order = [Order(expr("start_time")), Order(expr("span_id"))]
        return spans_from(self.select(Query(project, where, whole_rows=True, order_by=order)))

    def get_span(
        self, project: str | None, span_id: str, trace_id: str | None = None
    ) -> Span | None:
        where = all_of(
            expr("span_id == wanted", wanted=span_id),
            expr("trace_id == wanted", wanted=trace_id) if trace_id else None,
        )
        found = spans_from(self.select(Query(project, where, whole_rows=True)))
        return max(found, key=lambda span: (span.start_time, span.trace_id), default=None)

    def annotate(
        self, annotations: Sequence[Annotation], must_exist: bool = False
    ) -> list[Annotation]:
        return self.annotation_table.add(annotations, must_exist)

    def annotations(
        self,
        target: Target,
        target_ids: Collection[str] | None = None,
        updated_after: int = 0,
        *,
        project: str | None = None,
    ) -> list[Annotation]:
        self.annotation_table.settle()
        among: dict[str, Collection[object]] = {"target": [target]}
        if target_ids is not None:
            among["target_id"] = target_ids
        if project is not None:
            among["project"] = [project]
        return self.annotation_table.read(updated_after, **among)

    def delete_annotations(self, ids: Collection[int]) -> list[Annotation]:
        return self.annotation_table.remove(ids)

    def expire_waiting(self) -> None:
        self.annotation_table.expire()
        self._deleted.expire()

    def _to_delete(self, project: str, where: Node | None, columns: Collection[str]) -> pa.Table:
        """Find the spans that `delete` was asked for, and note their ids as deleted."""
        self.annotation_table.settle()
        wanted = {name: expr(name) for name in ("trace_id", "span_id", *columns)}
        doomed = self.select(Query(project, where, wanted))
        self._deleted.add({*doomed["trace_id"].to_pylist(), *doomed["span_id"].to_pylist()})
        return doomed
