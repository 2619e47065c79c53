"""The services' way to the span store: it checks filters, and reads wide rows in chunks."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from collector.errors import not_found
from collector.model.schema import IDENTITY
from collector.model.span import Span, spans_from
from collector.query.language.catalog import Catalog
from collector.query.language.parse import (
    DatasetSpans,
    Filter,
    expr,
    parse_filter,
    parse_value,
    reads_signals,
    signals_named_in,
)
from collector.query.language.tree import Node
from collector.query.select import Order, Query
from collector.store.interface import Annotation, Project, SpanStore, Target

DeletionHook = Callable[[str, Node | None], AbstractContextManager[None]]
"""Given the project and condition of a deletion, so that curation can note what it will lose."""

_CHUNK_SPANS = 10_000
_CHUNK_BYTES = 32 * 2**20


def newest_first() -> tuple[Order, ...]:
    """Ties go by id, so that arrival order changes no result."""
    return Order(expr("start_time"), descending=True), Order(expr("span_id"), descending=True)


def oldest_first() -> tuple[Order, ...]:
    return tuple(replace(order, descending=False) for order in newest_first())


class SignalDetector(Protocol):
    """Finds signals a moment after their spans are stored. The returned lists are warnings."""

    def catch_up(self, project: str, seconds: float) -> list[str]: ...

    def check_names(self, project: str, names: Collection[str]) -> list[str]: ...

    def recheck(self, deleted: Iterable[Annotation]) -> None: ...


class SpanFinder:
    def __init__(self, store: SpanStore, dataset_spans: DatasetSpans) -> None:
        self._store = store
        self.detector: SignalDetector | None = None
        self._dataset_spans = dataset_spans
        self.around_deletion: DeletionHook = lambda _project, _where: nullcontext()
        self.after_deletion: Callable[[], None] = lambda: None
        """Drops what was cached from spans that are gone. Whatever removes spans calls it."""

    def select(self, query: Query) -> pa.Table:
        return self._store.select(query)

    def catalog(self, project: str | None) -> Catalog:
        return self._store.catalog(project)

    def projects(self) -> list[Project]:
        return self._store.projects()

    def annotations(
        self, project: str | None, target: Target, target_ids: Collection[str] | None
    ) -> list[Annotation]:
        """Oldest first. Without ids, all of the project's."""
        return self._store.annotations(target, target_ids, project=project)

    def project(self, name: str) -> Project:
        """Raises `NotFoundError` with the nearest name."""
        projects = {project.name: project for project in self._store.projects()}
        if name not in projects:
            raise not_found("project", name, projects)
        return projects[name]

    def filter(self, project: str, text: str) -> Filter:
        """If the filter reads signals, they are brought up to date first."""
        parsed = parse_filter(text, self._store.catalog(project), self._dataset_spans)
        if not (parsed.condition and parsed.reads_signals and self.detector):
            return parsed
        unknown = self.detector.check_names(project, signals_named_in(parsed.condition))
        return replace(parsed, warnings=(*parsed.warnings, *unknown, *self.catch_up(project)))

    def catch_up(self, project: str, seconds: float = 10) -> list[str]:
        """Find the signals of what was just stored. Returns a warning if some are still to come."""
        return self.detector.catch_up(project, seconds) if self.detector else []

    def value(self, project: str, text: str, warnings: list[str] | None = None) -> Node:
        node = parse_value(text, self._store.catalog(project), warnings)
        if reads_signals(node):
            self.catch_up(project)
        return node

    def count(self, project: str | None, where: Node | None = None) -> int:
        counted = self._store.select(Query(project, where, {"spans": expr("count()")}))
        return int(counted["spans"][0].as_py())

    def locate(
        self,
        project: str | None,
        where: Node | None = None,
        order_by: Sequence[Order] = (),
        limit: int | None = None,
    ) -> pa.Table:
        """The `arrival` and `size` of each match, for `fetch`. This reads few columns."""
        names = ("arrival", "size", *(IDENTITY if self._store.several_writers else ()))
        columns = {name: expr(name) for name in names}
        return self._store.select(Query(project, where, columns, order_by=order_by, limit=limit))

    def fetch(
        self,
        project: str | None,
        located: pa.Table,
        columns: Mapping[str, Node] | None = None,
        whole_rows: bool = True,
    ) -> Iterator[pa.Table]:
        """The located spans in their order, in chunks of bounded size, each with its `arrival`.

        A span that was deleted in the meantime is left out.
        """
        wanted = dict(columns or {}) | ({} if whole_rows else {"arrival": expr("arrival")})

        def read(arrivals: np.ndarray) -> tuple[pa.Table, pa.Array]:
            where = expr("arrival in arrivals", arrivals=arrivals.tolist())
            rows = self._store.select(Query(project, where, wanted, whole_rows))
            return rows, pc.index_in(pa.array(arrivals), rows["arrival"].combine_chunks())

        for arrivals in arrivals_in_chunks(located):
            rows, places = read(arrivals)
            if places.null_count and self._store.several_writers:
                lost = located.filter(
                    pc.is_in(located["arrival"], pa.array(arrivals).filter(places.is_null()))
                )
                moved = self._arrivals_now(project, lost)
                rows, places = read(np.array([moved.get(old, old) for old in arrivals.tolist()]))
            as_located = pa.array(arrivals).filter(places.is_valid())
            order = places.drop_null()
            if not np.array_equal(order, np.arange(rows.num_rows)):
                rows = rows.take(order)
            yield rows.set_column(rows.schema.get_field_index("arrival"), "arrival", as_located)

    def spans(
        self,
        project: str | None,
        where: Node | None = None,
        order_by: Sequence[Order] = (),
        limit: int | None = None,
    ) -> Iterator[Span]:
        """Stream the matching spans with bounded memory."""
        for rows in self.fetch(project, self.locate(project, where, order_by, limit)):
            yield from spans_from(rows)

    def annotate(self, given: Sequence[Annotation], must_exist: bool = False) -> list[Annotation]:
        return self._store.annotate(given, must_exist)

    def delete_annotations(self, ids: Collection[int]) -> list[Annotation]:
        return self._store.delete_annotations(ids)

    def save_project(self, project: Project) -> None:
        self._store.save_project(project)

    def delete(self, project: str, where: Node | None) -> int:
        """Remove the matching spans, and return how many there were."""
        with self.around_deletion(project, where):
            removed = self._store.delete(project, where)
        self.after_deletion()
        return removed

    def delete_project(self, name: str) -> None:
        with self.around_deletion(name, None):
            self._store.delete_project(name)
        self.after_deletion()

    def _arrivals_now(self, project: str | None, lost: pa.Table) -> dict[int, int]:
        """Maps old arrivals to new ones, for spans that another writer's copy has replaced."""
        key = [name for name in IDENTITY if name in lost.column_names]
        where = expr("trace_id in ids", ids=lost["trace_id"].unique().to_pylist())
        now = self._store.select(
            Query(project, where, {name: expr(name) for name in (*key, "arrival")})
        )
        pairs = lost.join(now, key, join_type="inner", right_suffix="_now")
        return dict(
            zip(pairs["arrival"].to_pylist(), pairs["arrival_now"].to_pylist(), strict=True)
        )


def arrivals_in_chunks(located: pa.Table) -> list[np.ndarray]:
    return in_chunks(located["arrival"].to_numpy(), located["size"].to_numpy())


def in_chunks(keys: np.ndarray, sizes: np.ndarray) -> list[np.ndarray]:
    """Split the keys of spans into runs whose spans take little memory."""
    if not len(keys):
        return []
    weights = np.maximum(sizes, _CHUNK_BYTES // _CHUNK_SPANS)
    chunk_numbers = (np.cumsum(weights) - weights) // _CHUNK_BYTES
    return np.split(keys, np.flatnonzero(np.diff(chunk_numbers)) + 1)
