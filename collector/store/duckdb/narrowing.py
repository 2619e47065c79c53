"""Finds the ranges of arrivals to which a query can keep, from the ids that it names."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import cast

import pyarrow as pa

from collector.query.language.operators import combine
from collector.query.language.parse import all_of, expr
from collector.query.language.tree import allowed_values, conjuncts, reads_other_rows
from collector.query.select import Query
from collector.store.duckdb.id_index import IdIndex, Range


@dataclass(frozen=True)
class Narrowing:
    column: str
    """The one by which the query names its spans."""
    ranges: list[Range]

    @property
    def bounds(self) -> Range:
        return self.ranges[0][0], self.ranges[-1][1]

    def applied_to(self, query: Query) -> tuple[Query, str]:
        """The query, and the SQL for the spans among which it looks."""
        if self.column == "trace_id":
            # A query never looks beyond a trace, so this holds for each of its looks at spans.
            tests = (f"arrival BETWEEN {first} AND {last}" for first, last in self.ranges)
            return query, f"(FROM spans WHERE {' OR '.join(tests)})"
        if self.column == "session_id":
            ranges = [expr("a <= arrival <= b", a=first, b=last) for first, last in self.ranges]
            query = replace(query, where=all_of(combine("or", ranges), query.where))
        return query, "spans"


def narrowing_of(
    query: Query, index: IdIndex, select: Callable[[Query], pa.Table]
) -> Narrowing | None:
    named = dict(filter(None, map(allowed_values, conjuncts(query.where))))
    arrivals = cast(tuple[int, ...], named.get("arrival", ()))
    if arrivals and not any(map(reads_other_rows, query.nodes)) and not query.each_signal:
        return Narrowing("arrival", [(min(arrivals), max(arrivals))])
    if arrivals and "trace_id" not in named:
        where = expr("arrival in arrivals", arrivals=arrivals)
        traces = select(Query(query.project, where, {"id": expr("trace_id")}))["id"]
        named["trace_id"] = tuple(traces.unique().to_pylist())
    for column in filter(named.get, ("trace_id", "session_id")):
        if ranges := index.ranges_of(named[column]):
            return Narrowing(column, ranges)
    return None
