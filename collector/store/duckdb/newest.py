"""Keeps the spans that were stored last in memory, and answers look-ups by id from there.

To give one whole span, DuckDB has to decompress a thousand of its neighbours. Most reads are of
new spans, and so are all those that find signals.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from collector.model.arrays import Indexes
from collector.model.schema import STORED_SPANS
from collector.query.language.tree import Column, Node, allowed_values, conjuncts
from collector.query.select import Query

_SMALL_PART_BYTES = 256 * 2**10
_MOST_SLICES = 8
"""Up to so many, slices of a part cost less than picking its rows column by column."""
_IDS = ("arrival", "trace_id", "span_id", "session_id")


class _Part(NamedTuple):
    first: int
    last: int
    size: int
    rows: pa.RecordBatch
    arrivals: Indexes

    @classmethod
    def of(cls, rows: pa.RecordBatch) -> "_Part":
        arrivals = rows["arrival"].to_numpy()
        return cls(int(arrivals.min()), int(arrivals.max()), rows.nbytes, rows, arrivals)

    def has(self, name: str, values: pa.Array) -> NDArray[np.bool_]:
        """For each row, whether this column has one of the values, which are sorted."""
        if name == "arrival":  # Arrow would build a hash table of them for each part.
            wanted = values.to_numpy()
            nearest = wanted.take(wanted.searchsorted(self.arrivals), mode="clip")
            return np.asarray(nearest == self.arrivals)
        return np.asarray(pc.is_in(self.rows[name], values))


@dataclass(frozen=True)
class NewestSpans:
    """Holds every stored span that arrived from `first` to `last`. A change makes a new one."""

    most_bytes: int
    first: float = math.inf
    last: int = 0
    parts: tuple[_Part, ...] = ()

    def after_storing(self, rows: pa.Table, new: int) -> "NewestSpans":
        """The first of the rows are `new`, and the others replace those with their `arrival`."""
        arrivals, first, last = rows["arrival"].to_numpy(), self.first, self.last
        if new:
            first, last = min(first, int(arrivals[0])), int(arrivals[new - 1])
        parts = self._without(pa.array(arrivals[new:])) if new < len(rows) else list(self.parts)
        for part in map(_Part.of, filter(len, rows.to_batches())):
            if parts and parts[-1].size + part.size < _SMALL_PART_BYTES:
                part = _Part.of(pa.concat_batches([parts.pop().rows, part.rows]))
            parts.append(part)
        size = sum(part.size for part in parts)
        while size > self.most_bytes:
            oldest = parts.pop(0)
            first, size = max(first, oldest.last + 1), size - oldest.size
        return NewestSpans(self.most_bytes, first, last, tuple(parts))

    def select(self, query: Query, first: int, last: int) -> pa.Table | None:
        """Answer a query whose matches arrived in this range. None leaves it to DuckDB."""
        is_held = self.first <= first and last <= self.last
        if not (is_held or first > last) or not (lookup := _Lookup.of(query)):
            return None
        near = (part for part in self.parts if part.first <= last and first <= part.last)
        return lookup.result([rows for part in near for rows in lookup.matches(part)])

    def _without(self, arrivals: pa.Array) -> list[_Part]:
        first, last = (bound.as_py() for bound in pc.min_max(arrivals).values())
        parts = []
        for part in self.parts:
            if part.last < first or last < part.first:
                parts.append(part)
            elif rows := part.rows.filter(pc.invert(pc.is_in(part.rows["arrival"], arrivals))):
                parts.append(_Part.of(rows))
        return parts


@dataclass(frozen=True)
class _Lookup:
    """A query that picks spans by their ids, and gives stored columns as they are."""

    query: Query
    allowed: list[tuple[str, pa.Array]]
    outputs: list[str]
    order: list[tuple[str, str]]
    needed: list[str]

    @classmethod
    def of(cls, query: Query) -> "_Lookup | None":
        tests = [allowed_values(condition) for condition in conjuncts(query.where)]
        outputs = list(map(_stored_name, query.columns.values()))
        keys = [_stored_name(order.by) for order in query.order_by]
        if query.group_by or query.having or query.each_signal or not all([*outputs, *keys]):
            return None
        if not (tests and all(test and test[0] in _IDS and test[1] for test in tests)):
            return None
        allowed = [
            (name, pa.array(values, STORED_SPANS.field(name).type).sort())
            for name, values in filter(None, tests)
        ]
        order = [
            (key, "descending" if order.descending else "ascending")
            for key, order in zip(keys, query.order_by, strict=True)
        ]
        needed = STORED_SPANS.names if query.whole_rows else [*{*outputs, *keys, "project"}]
        return cls(query, allowed, outputs, order, needed)

    def matches(self, part: _Part) -> list[pa.RecordBatch]:
        places = np.flatnonzero(np.logical_and.reduce([part.has(*test) for test in self.allowed]))
        if not len(places):
            return []
        rows, gaps = part.rows.select(self.needed), np.flatnonzero(np.diff(places) > 1)
        if len(gaps) > _MOST_SLICES:
            return [rows.take(places)]
        runs = zip(places[[0, *gaps + 1]].tolist(), places[[*gaps, -1]].tolist(), strict=True)
        return [rows.slice(start, end - start + 1) for start, end in runs]

    def result(self, found: list[pa.RecordBatch]) -> pa.Table:
        query, schema = self.query, pa.schema(map(STORED_SPANS.field, self.needed))
        rows = pa.Table.from_batches(found, schema).combine_chunks()
        if query.project is not None and rows["project"].unique().to_pylist() != [query.project]:
            rows = rows.filter(pc.equal(rows["project"], query.project))
        end = None if query.limit is None else max(query.limit, 0)
        rows = rows.take(pc.sort_indices(rows, self.order)[:end]) if self.order else rows[:end]
        whole = rows.columns if query.whole_rows else []
        outputs = (rows[name] for name in self.outputs)
        as_sql_gives = [c.cast(pa.int64()) if pa.types.is_integer(c.type) else c for c in outputs]
        return pa.table(whole + as_sql_gives, [*schema.names[: len(whole)], *query.columns])


def _stored_name(node: Node) -> str:
    return node.name if isinstance(node, Column) and node.name in STORED_SPANS.names else ""
