"""What is going wrong in a project: its signals, grouped by signature, with their trends."""

import math
import time
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from typing import Any

from collector.analysis.overview import failure_rates, signal_columns
from collector.analysis.selection import Selection, between, columns, iso_time
from collector.analysis.signatures import Grouping, Signature, signature_columns
from collector.analysis.timeline import Timeline
from collector.analysis.trends import PERIOD_AGES, Traffic, trend_of
from collector.contract.reports import FailureGroup, FailureOrder, Failures, FailureSample, Trend
from collector.query.language.parse import all_of, expr
from collector.query.language.tree import TRUE, Node
from collector.query.select import Query
from collector.store.finder import SpanFinder, oldest_first

_PERIODS = len(PERIOD_AGES) + 1
_SAMPLE_CHARACTERS = 2000
# A span from further in the future has a wrong clock, and must not count as the newest.
_CLOCK_SKEW_NS = 600 * 10**9


@dataclass
class _History:
    """One group's failures up to the end of the time range."""

    first_time: int = 2**63
    last_time: int = 0
    outside_new_in: int = 0
    by_slice: Counter[int] = field(default_factory=Counter)
    """The spans in the time range."""
    by_period: list[int] = field(default_factory=lambda: [0] * _PERIODS)
    """The traces."""

    def add(self, row: dict[str, Any]) -> None:
        self.first_time = min(self.first_time, row["first_time"])
        self.last_time = max(self.last_time, row["last_time"])
        self.outside_new_in += row["outside_new_in"]
        self.by_period[row["period"]] += row["traces"]
        if row["slice"] is not None:
            self.by_slice[row["slice"]] += row["spans"]


def find_failures(
    finder: SpanFinder,
    selection: Selection,
    limit: int = 50,
    slices: int = 24,
    sort: FailureOrder = "count",
    new_in: str = "",
) -> Failures:
    """Each failure counts once, at the span where it began."""
    project = selection.project
    # Trends and first sightings also read the time before the range.
    so_far, warnings = replace(selection, since=None).resolve(finder, reads_signals=True)
    in_range = between(expr("start_time"), selection.since, None) or TRUE
    outside_new_in, more_warnings = _outside_traces_of(finder, project, new_in)

    extent = _extent(finder, project, so_far, in_range)
    timeline = Timeline.over(selection, extent["first"] or 0, extent["last"] or 0, slices)
    period = _period(extent["newest"] or 0)
    keys = signature_columns() | {
        "period": period,
        "slice": expr("when(shown, start)", shown=in_range, start=timeline.slice_start()),
    }
    grouping, histories = _histories(finder, project, so_far, keys, outside_new_in)
    traffic = _traffic(finder, project, so_far, period, list(histories.values()))
    trends = {
        group: trend_of(history.by_period, traffic)
        for group, history in histories.items()
        if history.by_slice and not history.outside_new_in
    }

    def rank(group: Signature) -> tuple[Any, ...]:
        growth = _growth_rank(*trends[group]) if sort == "growth" else 0
        return -growth, -histories[group].by_slice.total(), -histories[group].last_time, group.id

    shown = sorted(trends, key=rank)[:limit]
    samples = _samples(finder, project, so_far, grouping, [histories[g].last_time for g in shown])
    groups: list[FailureGroup] = [
        {
            "id": group.id,
            "signal": group.signal,
            "name": group.name,
            "exception_type": group.exception_type,
            "error_pattern": group.error_pattern,
            "count": (history := histories[group]).by_slice.total(),
            "first_time": iso_time(history.first_time),
            "last_time": iso_time(history.last_time),
            "counts": [history.by_slice[start] for start in timeline.starts],
            "trend": trends[group][0],
            "growth": trends[group][1],
            "sample": samples[group],
            "filter": selection.as_filter(*grouping.conditions(group)),
            "signature_filter": Selection(project, selection.where).as_filter(
                *grouping.conditions(group)
            ),
        }
        for group in shown
        if group in samples  # Its spans were not deleted meanwhile.
    ]
    signalled = Query(project, all_of(so_far, in_range), signal_columns(), each_signal=True)
    return {
        **failure_rates(extent["traces"], finder.select(signalled).to_pylist()[0]),
        "groups": groups,
        "timeline": timeline.described(),
        "truncated": len(trends) > limit,
        "warnings": [*warnings, *more_warnings],
    }


def _growth_rank(trend: Trend, growth: float | None) -> float:
    return math.inf if trend == "new" else 1 if growth is None else growth


def _outside_traces_of(finder: SpanFinder, project: str, text: str) -> tuple[Node, tuple[str, ...]]:
    """Whether a span's trace has no match. A release is often marked on the root alone."""
    checked = finder.filter(project, text)
    if checked.condition is None:
        return expr("False"), ()
    query = Query(project, checked.condition, columns("trace_id"), group_by=["trace_id"])
    ids = finder.select(query)["trace_id"].to_pylist()
    unmatched = () if ids else (f"No span matches {text}, so no group can be new there.",)
    return expr("trace_id not in ids", ids=ids), checked.warnings or unmatched


def _extent(finder: SpanFinder, project: str, where: Node | None, in_range: Node) -> dict[str, Any]:
    texts = {
        "traces": "count_distinct(when(shown, trace_id))",
        "first": "min(when(shown, start_time))",
        "last": "max(start_time)",
        "newest": "coalesce(max(when(start_time < soon, start_time)), max(start_time))",
    }
    soon = time.time_ns() + _CLOCK_SKEW_NS
    wanted = {name: expr(text, shown=in_range, soon=soon) for name, text in texts.items()}
    return dict(finder.select(Query(project, where, wanted)).to_pylist()[0])


def _period(newest: int) -> Node:
    """The number of the trend's period in which a span began."""
    bounds = {f"end{n}": newest - age for n, age in enumerate(PERIOD_AGES)}
    choices = ", ".join(f"when(start_time > {end}, {n})" for n, end in enumerate(bounds))
    return expr(f"coalesce({choices}, {len(bounds)})", **bounds)


def _histories(
    finder: SpanFinder, project: str, where: Node | None, keys: dict[str, Node], outside: Node
) -> tuple[Grouping, dict[Signature, _History]]:
    wanted = keys | columns(
        spans="count()",
        traces="count_distinct(trace_id)",
        first_time="min(start_time)",
        last_time="max(start_time)",
    )
    wanted["outside_new_in"] = expr("count(outside)", outside=outside)
    where = all_of(where, expr("signal_origin"))
    found = finder.select(Query(project, where, wanted, group_by=list(keys), each_signal=True))
    rows = [(_signature(row), row) for row in found.to_pylist()]
    counts: Counter[Signature] = Counter()
    for signature, row in rows:
        counts[signature] += row["spans"]
    grouping = Grouping(counts)
    histories: dict[Signature, _History] = defaultdict(_History)
    for signature, row in rows:
        histories[grouping.group_of[signature]].add(row)
    return grouping, histories


def _traffic(
    finder: SpanFinder, project: str, where: Node | None, period: Node, histories: list[_History]
) -> Traffic:
    traces, lengths = [0] * _PERIODS, [0] * _PERIODS
    wanted = {"period": period} | columns(
        traces="count_distinct(trace_id)", first="min(start_time)", last="max(start_time)"
    )
    rows = finder.select(Query(project, where, wanted, group_by=["period"])) if histories else None
    for row in [] if rows is None else rows.to_pylist():
        traces[row["period"]], lengths[row["period"]] = row["traces"], row["last"] - row["first"]
    failed = [sum(history.by_period[n] for history in histories) for n in range(_PERIODS)]
    return Traffic.of(traces, failed, lengths)


def _samples(
    finder: SpanFinder, project: str, where: Node | None, grouping: Grouping, times: list[int]
) -> dict[Signature | None, FailureSample]:
    if not times:
        return {}
    wanted = signature_columns() | columns("span_id", "trace_id")
    # An exception's own message is longer than the evidence that its signal keeps.
    wanted["message"] = expr(
        "left(coalesce(when(signal_name == 'exception' and exception_message != '',"
        " exception_message), signal_evidence), most)",
        most=_SAMPLE_CHARACTERS,
    )
    where = all_of(where, expr("start_time in times and signal_origin", times=times))
    query = Query(project, where, wanted, order_by=oldest_first(), each_signal=True)
    return {
        grouping.group_of.get(_signature(row)): FailureSample(
            span_id=row["span_id"], trace_id=row["trace_id"], message=row["message"] or ""
        )
        for row in finder.select(query).to_pylist()
    }


def _signature(row: dict[str, Any]) -> Signature:
    return Signature(*(row[name] for name in Signature._fields))
