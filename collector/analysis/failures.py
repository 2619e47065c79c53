"""What is breaking: failed spans, grouped by signature."""

import math
import re
from collections import defaultdict
from dataclasses import dataclass
from typing import Any, Literal

from collector.analysis.selection import Selection, columns, moment
from collector.analysis.timeline import Timeline
from collector.query.language.parse import all_of, expr
from collector.query.language.tree import Node
from collector.query.select import Order, Query
from collector.store.finder import SpanFinder, oldest_first

Trend = Literal["new", "rising", "steady", "falling", "stopped"]

_SIGNATURE = {"name": "name", "exception_type": "exception.type", "error_pattern": "error_pattern"}
"""From a column to its name in a filter."""
_SAMPLE_CHARACTERS = 2000
# Phoenix's client rewrites names such as context.span_id in a filter, even inside quotes.
_CLIENT_ALIAS_DOT = re.compile(r"(?<=context)\.(?=span_id|trace_id)|(?<=cumulative_token_count)\.")


@dataclass(frozen=True)
class Sample:
    span_id: str
    trace_id: str
    message: str


@dataclass(frozen=True)
class FailureGroup:
    name: str
    exception_type: str | None
    error_pattern: str
    count: int
    first_time: int
    last_time: int
    counts: list[int]
    """For each slice of the report's timeline."""
    trend: Trend
    sample: Sample
    """The newest."""
    filter: str
    """Selects exactly the spans that were counted."""
    signature_filter: str
    """The same without the time range, for a standing rule."""


@dataclass(frozen=True)
class Failures:
    groups: list[FailureGroup]
    """The largest first."""
    timeline: Timeline
    truncated: bool
    warnings: tuple[str, ...]


def find_failures(
    finder: SpanFinder, selection: Selection, limit: int = 50, slices: int = 24
) -> Failures:
    condition, warnings = selection.resolve(finder)
    where = all_of(expr("status_code == 'ERROR'"), condition)
    signature = columns(*_SIGNATURE)
    wanted = signature | columns(
        count="count()",
        first_time="min(start_time)",
        last_time="max(start_time)",
    )
    order_by = [Order(wanted[name], descending=True) for name in ("count", "last_time")]
    order_by += map(Order, signature.values())
    query = Query(
        selection.project, where, wanted, False, list(signature), None, order_by, limit + 1
    )
    found = finder.store.select(query).to_pylist()
    rows = found[:limit]
    first = min((row["first_time"] for row in rows), default=0)
    last = max((row["last_time"] for row in rows), default=0)
    timeline = Timeline.over(selection, first, last, slices)
    where = all_of(where, expr("error_pattern in shown", shown=[r["error_pattern"] for r in rows]))
    counts = _counts_over_time(finder, selection.project, where, timeline)
    samples = _samples(finder, selection.project, where, [row["last_time"] for row in rows])
    groups = [
        FailureGroup(
            **row,
            counts=(over_time := [counts[_key(row)].get(start, 0) for start in timeline.starts]),
            trend=trend_of(over_time),
            sample=samples[_key(row)],
            filter=" and ".join(_conditions(row, selection) + _time_conditions(selection)),
            signature_filter=" and ".join(_conditions(row, selection)),
        )
        for row in rows
        if _key(row) in samples
    ]
    return Failures(groups, timeline, len(found) > limit, warnings)


def trend_of(counts: list[int]) -> Trend:
    """The later half against the earlier. A change within two standard deviations is steady."""
    half = len(counts) // 2
    earlier, later = sum(counts[:half]), sum(counts[len(counts) - half :])
    if earlier and not sum(counts[half:]):
        return "stopped"
    if later and later == sum(counts):
        return "new"
    if abs(later - earlier) <= 2 * math.sqrt(earlier + later):
        return "steady"
    return "rising" if later > earlier else "falling"


def _key(row: dict[str, Any]) -> tuple[Any, ...]:
    return tuple(row[column] for column in _SIGNATURE)


def _counts_over_time(
    finder: SpanFinder, project: str, where: Node | None, timeline: Timeline
) -> dict[tuple[Any, ...], dict[int, int]]:
    keys = columns(*_SIGNATURE) | {"slice": timeline.slice_start()}
    query = Query(project, where, keys | columns(count="count()"), group_by=list(keys))
    counts: dict[tuple[Any, ...], dict[int, int]] = defaultdict(dict)
    for row in finder.store.select(query).to_pylist():
        counts[_key(row)][row["slice"]] = row["count"]
    return counts


def _samples(
    finder: SpanFinder, project: str, where: Node | None, last_times: list[int]
) -> dict[tuple[Any, ...], Sample]:
    wanted = columns(*_SIGNATURE, "span_id", "trace_id", "exception_message", "status_message")
    where = all_of(where, expr("start_time in times", times=last_times))
    rows = finder.store.select(Query(project, where, wanted, order_by=oldest_first())).to_pylist()
    return {
        _key(row): Sample(
            row["span_id"],
            row["trace_id"],
            (row["exception_message"] or row["status_message"])[:_SAMPLE_CHARACTERS],
        )
        for row in rows
    }


def _conditions(row: dict[str, Any], selection: Selection) -> list[str]:
    conditions = ["status_code == 'ERROR'"]
    for column, name in _SIGNATURE.items():
        conditions.append(
            f"{name} is None" if row[column] is None else f"{name} == {_literal(row[column])}"
        )
    if where := selection.where.strip():
        # The bracket must not end up inside a comment.
        conditions.append(f"({where}\n)" if "#" in where else f"({where})")
    return conditions


def _literal(text: str) -> str:
    return _CLIENT_ALIAS_DOT.sub(r"\\x2e", repr(text))


def _time_conditions(selection: Selection) -> list[str]:
    bounds = ((">=", selection.since), ("<", selection.until))
    return [
        f"start_time {operator} '{moment(bound).isoformat()}'"
        for operator, bound in bounds
        if bound is not None
    ]
