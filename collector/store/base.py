"""The part of `SpanStore` that is the same on every store."""

import threading
from abc import abstractmethod
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from collector.metrics import QUERY_SECONDS
from collector.model.schema import IDENTITY, SPANS
from collector.model.span import Span, spans_from
from collector.query.arithmetic import arithmetic_of
from collector.query.language.parse import all_of, expr, reads_annotations
from collector.query.language.tree import Node
from collector.query.prices import Prices
from collector.query.select import Order, Query
from collector.store.annotations import Annotations
from collector.store.deleted_ids import DeletedIds
from collector.store.finder import SpanFinder, in_chunks
from collector.store.interface import Annotation, SpanStore, Target, lagging_reads
from collector.store.keyed_tables import KeyedTables
from collector.store.resends import new_and_revised
from collector.store.signals import SignalTable
from collector.store.waiting_logs import WaitingLogs


class BaseStore(SpanStore):
    def __init__(self, tables: KeyedTables, prices: Prices) -> None:
        self._prices = prices
        self.signals = SignalTable(self)
        # Held to delete spans, and to write anything that depends on a span being there.
        self._spans_stay = threading.RLock()
        self._deleted = DeletedIds(tables, self.several_writers)
        self.logs = WaitingLogs(tables, self._deleted, self._check_room)
        self.annotation_table = Annotations(
            tables, self._deleted, self._select, self.watermark, self._spans_stay
        )

    @abstractmethod
    def _select(self, query: Query) -> pa.Table: ...

    def _check_room(self) -> None:
        """Raise `UnavailableError` if the store must take in nothing more."""

    def _unloaded_among(self, span_ids: Collection[str]) -> pa.Table:
        """The accepted spans with these ids that a lagging read may miss."""
        return SPANS.empty_table()

    @QUERY_SECONDS.time()
    def select(self, query: Query) -> pa.Table:
        if self.annotation_table.some_wait and any(map(reads_annotations, query.nodes)):
            self.annotation_table.settle()
        if query.python_arithmetic:
            keys = self.catalog(query.project).attribute_keys
            arithmetic = arithmetic_of(tuple(query.columns.items()), keys)
            rows = self._select(replace(query, columns=arithmetic.reads))
            return arithmetic.apply(rows, self._prices)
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

    def revise(
        self, ids: Collection[tuple[str, str]], revision: Callable[[pa.Table], pa.Table]
    ) -> None:
        trace_ids, span_ids = ({pair[part] for pair in ids} for part in (0, 1))
        where = expr("trace_id in traces and span_id in spans", traces=trace_ids, spans=span_ids)
        columns = {name: expr(name) for name in (*IDENTITY, "arrival", "size")}
        with self._spans_stay, lagging_reads():
            # In this order, a span that is being loaded is seen at least once.
            unloaded = self._unloaded_among(span_ids)
            located = self.select(Query(None, where, columns))
            for step in _span_ids_in_steps(located, unloaded):
                own = located.filter(pc.is_in(located["span_id"], step))
                stored = SpanFinder(self, lambda _: {}).fetch(None, own)
                copies = [rows.select(SPANS.names).cast(SPANS) for rows in stored]
                copies.append(unloaded.filter(pc.is_in(unloaded["span_id"], step)))
                self.accept(revision(new_and_revised(pa.concat_tables(copies), {})[0]))
        if self.several_writers and located:
            # Another node may have erased a span meanwhile, which the new version brought back.
            newest = pc.max(located["arrival"]).as_py()
            if gone := self._deleted.among(located["span_id"].to_pylist(), after=newest):
                where = expr("span_id in gone and arrival <= newest", gone=gone, newest=newest)
                for project in located["project"].unique().to_pylist():
                    self.delete(project, where)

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
        self.logs.expire()
        self._deleted.expire()

    def _to_delete(self, project: str, where: Node | None, columns: Collection[str]) -> pa.Table:
        """Find the spans that `delete` was asked for, and note their ids as deleted."""
        self.annotation_table.settle()
        wanted = {name: expr(name) for name in ("trace_id", "span_id", *columns)}
        doomed = self.select(Query(project, where, wanted))
        trace_ids = doomed["trace_id"].unique().to_pylist()
        self._deleted.add({*trace_ids, *doomed["span_id"].to_pylist()})
        self.logs.erase(trace_id=trace_ids)
        return doomed

    def _before_deleting_project(self, name: str) -> None:
        """Log records often name no project, so they are also looked for by their traces."""
        self.annotation_table.settle()
        self.logs.erase(project=[name])
        if waited_for := self.logs.listed()["trace_id"].unique().to_pylist():
            where = expr("trace_id in ids", ids=waited_for)
            own = self.select(Query(name, where, {"trace_id": expr("trace_id")}))
            self.logs.erase(trace_id=own["trace_id"].unique().to_pylist())


def _span_ids_in_steps(*spans: pa.Table) -> list[pa.Array]:
    """The distinct ids, in groups whose spans together take little memory."""
    sizes = Counter[str]()
    for rows in filter(len, spans):
        for span_id, size in zip(
            rows["span_id"].to_pylist(), rows["size"].to_pylist(), strict=True
        ):
            sizes[span_id] += size
    return list(map(pa.array, in_chunks(np.array(list(sizes)), np.array(list(sizes.values())))))
