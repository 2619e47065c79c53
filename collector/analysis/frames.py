"""Spans as a table whose columns are fields, expressions and attributes."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, Literal

import pyarrow as pa
import pyarrow.compute as pc

from collector.analysis.attribute_columns import Cells, StoredAttributes
from collector.analysis.export_columns import ExportColumns
from collector.analysis.selection import Selection, columns, moment
from collector.errors import TooLargeError
from collector.model.attribute_tree import PathReader
from collector.model.schema import TEXT_COLUMNS
from collector.model.span import event_from
from collector.query.language.parse import all_of, attribute_path, expr
from collector.query.language.tree import Node, Type
from collector.store.finder import SpanFinder, newest_first, oldest_first

MAX_SELECTED = 200
EVENTS = "events"
ALWAYS_PRESENT = ("attributes.input.value", "attributes.output.value")
_PYTHON_TYPES: dict[Type, type] = {Type.INTEGER: int, Type.REAL: float, Type.BOOLEAN: bool}
_CHUNKS_KEPT = 2
_CELLS_PER_BATCH = 500_000

Roots = Literal["parent_id", "parent_span"]


@dataclass(frozen=True)
class Chunk:
    rows: int
    columns: dict[str, Cells]


@dataclass(frozen=True)
class FrameQuery:
    selection: Selection
    select: Mapping[str, str]
    """From a column's label to a value in the filter language, or to `events`."""
    all_attributes: bool = False
    """Add an `attributes.*` column for every attribute among the rows."""
    limit: int | None = None
    roots: Roots | None = None
    """Only the spans for which this field is None."""
    ascending: bool = False
    ranked: pa.Table | None = None
    """The spans to read, best first, in place of a search. It is located rows with `similarity`."""
    is_export: bool = False
    """Add the `ExportColumns`."""
    reshape: Sequence[Callable[[Chunk], Chunk]] = ()


class ColumnKind(Enum):
    TEXT = "text"
    INTEGER = "integer"
    NUMBER = "number"
    BOOLEAN = "boolean"
    TIME = "time"
    """Nanoseconds since 1970."""
    ANY = "any"


@dataclass
class ColumnProfile:
    """What has been seen of a column's values."""

    is_time: bool = False
    types: set[type] = field(default_factory=set)
    filled: int = 0
    largest_integer: int = 0

    def see(self, cells: Cells) -> None:
        types = set(map(type, cells.values()))
        self.types |= types
        self.filled += len(cells)
        if int in types and not self.is_time:
            integers = (v if v >= 0 else ~v for v in cells.values() if type(v) is int)
            self.largest_integer = max(self.largest_integer, *integers)

    @property
    def fits_floats(self) -> bool:
        return self.largest_integer < 2**53

    @property
    def kind(self) -> ColumnKind:
        """The narrowest kind that holds every value exactly."""
        if self.is_time:
            return ColumnKind.TIME
        if self.types <= {str}:
            return ColumnKind.TEXT
        if self.types == {bool}:
            return ColumnKind.BOOLEAN
        if self.types == {int} and self.largest_integer < 2**63:
            return ColumnKind.INTEGER
        return (
            ColumnKind.NUMBER if self.types <= {int, float} and self.fits_floats else ColumnKind.ANY
        )


class SpanFrame:
    """The table that a `FrameQuery` gives. Exhaust `survey`, and then read `batches`."""

    def __init__(self, finder: SpanFinder, query: FrameQuery) -> None:
        if len(query.select) > MAX_SELECTED:
            raise TooLargeError(f"A query can select up to {MAX_SELECTED} columns.")
        self._finder, self._query, self._project = finder, query, query.selection.project
        condition, warnings = query.selection.resolve(finder, reads_signals=query.is_export)
        self.warnings = list(warnings)
        self._where = all_of(condition, expr(f"{query.roots} is None") if query.roots else None)
        self._readers: dict[str, PathReader] = {}
        self._computed: dict[str, Node] = {}
        self.columns = {label: self._plan(label, text) for label, text in query.select.items()}
        self._export = (
            ExportColumns(finder, self._project, self._where) if query.is_export else None
        )
        if self._export:
            self.columns |= {
                "repeats_usage": ColumnProfile(types={bool}),
                "signals": ColumnProfile(),
            }
        if query.ranked is not None:
            self.columns["similarity"] = ColumnProfile(types={float})
        if query.all_attributes:
            self.columns |= {label: ColumnProfile() for label in ALWAYS_PRESENT}
        self._planned = len(self.columns)
        order_by = oldest_first() if query.ascending else newest_first()
        if query.ranked is None:
            self._located = finder.locate(self._project, self._where, order_by, query.limit)
        else:
            self._located = query.ranked[: query.limit]
        self._kept: list[Chunk] = []
        self._last_kept = 0
        self.rows = 0

    @property
    def labels(self) -> list[str]:
        """The selected columns in their order, then those that the rows brought, by name."""
        labels = list(self.columns)
        return labels[: self._planned] + sorted(labels[self._planned :])

    @property
    def stored_bytes(self) -> int:
        return int(self._located["size"].to_numpy().sum())

    def count_matches(self) -> int:
        """How many spans match, whatever the limit."""
        if self._query.ranked is not None:
            return len(self._query.ranked)
        found: int = self._located.num_rows
        return (
            self._finder.count(self._project, self._where) if found == self._query.limit else found
        )

    def survey(self) -> Iterator[None]:
        """Finds `columns` and `rows`, and yields after each chunk to show progress."""
        for last_arrival, chunk in self._read(self._located):
            if len(self._kept) < _CHUNKS_KEPT:
                self._kept.append(chunk)
                self._last_kept = last_arrival
            self.rows += chunk.rows
            for label, cells in chunk.columns.items():
                self.columns.setdefault(label, ColumnProfile()).see(cells)
            yield

    def batches(self, labels: Sequence[str]) -> Iterator[list[list[Any]]]:
        """Runs of rows, as a list of values for each label."""
        step = max(1, _CELLS_PER_BATCH // len(labels))
        for chunk in self._chunks():
            for start in range(0, chunk.rows, step):
                rows = range(start, min(start + step, chunk.rows))
                yield [list(map(chunk.columns.get(label, {}).get, rows)) for label in labels]

    def _chunks(self) -> Iterator[Chunk]:
        yield from self._kept
        if len(self._kept) == _CHUNKS_KEPT:
            done = self._located["arrival"].index(self._last_kept).as_py() + 1
            yield from (chunk for _, chunk in self._read(self._located.slice(done)))

    def _plan(self, label: str, text: str) -> ColumnProfile:
        if text == EVENTS:
            return ColumnProfile(types={list})
        node = self._finder.value(self._project, text, self.warnings)
        if (path := attribute_path(node)) is not None:
            self._readers[label] = PathReader(path)
            return ColumnProfile()
        self._computed[label] = node
        known = _PYTHON_TYPES.get(node.type)
        return ColumnProfile(node.type is Type.TIME, {known} if known else set())

    def _stored_columns(self) -> dict[str, Node]:
        """Only those that the selected values are kept in."""
        names = {EVENTS} & set(self._query.select.values())
        names |= set(ExportColumns.needs if self._export else ())
        keys = self._finder.catalog(self._project).attribute_keys
        if self._query.all_attributes:
            names |= {"attribute_values", *TEXT_COLUMNS.values()}
        for reader in self._readers.values():
            names |= {
                TEXT_COLUMNS.get(key, "attribute_values") for key in filter(reader.needs, keys)
            }
        if self._query.all_attributes or self._readers:
            names |= {"attribute_keys", "attribute_types"}
        return columns(*sorted(names))

    def _read(self, located: pa.Table) -> Iterator[tuple[int, Chunk]]:
        # Labels are users' text, so the store sees numbers in their place.
        computed = {f"c{place}": node for place, node in enumerate(self._computed.values())}
        wanted = computed | self._stored_columns()
        for rows in filter(len, self._finder.fetch(self._project, located, wanted, False)):
            pairs = zip(self._computed, computed, strict=True)
            cells = {label: _cells(rows[name]) for label, name in pairs}
            if self._export:
                cells |= self._export.cells(rows)
            if self._query.ranked is not None:
                places = pc.index_in(rows["arrival"], located["arrival"].combine_chunks())
                cells["similarity"] = _cells(located["similarity"].take(places))
            chunk = Chunk(rows.num_rows, cells | self._nested_cells(rows))
            for reshape in self._query.reshape:
                chunk = reshape(chunk)
            yield rows["arrival"][-1].as_py(), chunk

    def _nested_cells(self, rows: pa.Table) -> dict[str, Cells]:
        labels = [label for label, text in self._query.select.items() if text == EVENTS]
        cells = {label: dict(enumerate(map(_events, rows[EVENTS].to_pylist()))) for label in labels}
        if "attribute_keys" in rows.column_names:
            attributes = StoredAttributes(rows)
            cells |= {label: attributes.at(reader) for label, reader in self._readers.items()}
            if self._query.all_attributes:
                cells |= {f"attributes.{key}": c for key, c in attributes.regrouped().items()}
        return cells


def _cells(values: pa.ChunkedArray) -> Cells:
    if not values.null_count:
        return dict(enumerate(values.to_pylist()))
    return {row: value for row, value in enumerate(values.to_pylist()) if value is not None}


def _events(stored: list[dict[str, Any]] | None) -> list[dict[str, Any]]:
    return [
        {
            "name": event.name,
            "timestamp": moment(event.time).isoformat(),
            "attributes": event.attributes,
        }
        for event in map(event_from, stored or ())
    ]
