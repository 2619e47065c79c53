"""Volume, failures, latency and cost: for each project, and for one over time."""

import time
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from collector.analysis.selection import Selection, between, columns, iso_time
from collector.analysis.timeline import Timeline
from collector.analysis.usage import UNPRICED_CALLS, total_usage, usage_columns, usage_of
from collector.contract.reports import FailureRates, Overview, SpanTotals
from collector.query.language.parse import expr
from collector.query.language.tree import Node
from collector.query.select import Order, Query
from collector.store.finder import SpanFinder
from collector.store.interface import Project

Row = Mapping[str, Any]

_CATCH_UP_SECONDS = 2


def project_totals(
    finder: SpanFinder, since: int | None = None, until: int | None = None
) -> list[tuple[Project, SpanTotals, list[str]]]:
    """Every project by name, the empty ones too, with a warning if its signals are behind."""
    projects, deadline = finder.projects(), time.monotonic() + _CATCH_UP_SECONDS
    behind = {p: finder.catch_up(p.name, max(0, deadline - time.monotonic())) for p in projects}
    rows = _rows_by(finder, None, between(expr("start_time"), since, until), expr("project"))
    return [(project, _totals(rows[project.name]), behind[project]) for project in projects]


def project_overview(finder: SpanFinder, selection: Selection, slices: int = 60) -> Overview:
    where, warnings = selection.resolve(finder, reads_signals=True)
    project = selection.project
    # Usage is the costly part, and unlike a percentile it is the sum of its slices.
    whole = _rows_by(finder, project, where, expr("project"), with_usage=False)[project]
    timeline = Timeline.over(selection, whole.get("first", 0), whole.get("last", 0), slices)
    by_slice = _rows_by(finder, project, where, timeline.slice_start())
    series = [_totals(by_slice[start]) for start in timeline.starts]
    unpriced_calls = sum(part["unpriced_calls"] for part in series)
    return {
        "totals": {**_totals(whole), **total_usage(series), "unpriced_calls": unpriced_calls},
        "signals": _traces_by_signal(finder, project, where) if whole.get("failed") else {},
        "timeline": timeline.described(),
        "series": series,
        "warnings": list(warnings),
    }


def last_span_times(finder: SpanFinder) -> dict[str, int]:
    """For each project that has spans, when its newest began."""
    query = Query(None, None, columns("project", last="max(start_time)"), group_by=["project"])
    return {row["project"]: row["last"] for row in finder.select(query).to_pylist()}


def signal_columns() -> dict[str, Node]:
    """The aggregates that `failure_rates` reads, for a query with `each_signal`."""
    return columns(
        failed="count_distinct(trace_id)",
        raised="count_distinct(when(signal_name == 'exception', trace_id))",
    )


def failure_rates(traces: int, signalled: Row) -> FailureRates:
    # Spans can arrive between the two queries that gave these counts.
    failed, raised = (min(signalled.get(name, 0), traces) for name in ("failed", "raised"))
    return {
        "traces": traces,
        "failed_traces": failed,
        "failure_rate": failed / traces if traces else None,
        "exception_rate": raised / traces if traces else None,
    }


def _rows_by(
    finder: SpanFinder, project: str | None, where: Node | None, key: Node, with_usage: bool = True
) -> dict[Any, dict[str, Any]]:
    wanted = columns(
        spans="count()",
        errors="count(status_code == 'ERROR')",
        traces="count_distinct(trace_id)",
        p50_ms="quantile(when(parent_id is None, latency_ms), 0.5)",
        p95_ms="quantile(when(parent_id is None, latency_ms), 0.95)",
        p99_ms="quantile(when(parent_id is None, latency_ms), 0.99)",
        first="min(start_time)",
        last="max(start_time)",
    )
    if with_usage:
        wanted |= usage_columns() | columns(unpriced_calls=UNPRICED_CALLS)
    rows: dict[Any, dict[str, Any]] = defaultdict(dict)
    for aggregates, each_signal in ((wanted, False), (signal_columns(), True)):
        keyed = aggregates | {"key": key}
        query = Query(project, where, keyed, group_by=["key"], each_signal=each_signal)
        for row in finder.select(query).to_pylist():
            rows[row["key"]] |= row
    return rows


def _totals(row: Row) -> SpanTotals:
    spans, errors = row.get("spans", 0), row.get("errors", 0)
    return {
        "spans": spans,
        "errors": errors,
        "error_rate": errors / spans if spans else None,
        **failure_rates(row.get("traces", 0), row),
        "p50_ms": row.get("p50_ms"),
        "p95_ms": row.get("p95_ms"),
        "p99_ms": row.get("p99_ms"),
        **usage_of(row),
        "unpriced_calls": row.get("unpriced_calls", 0),
        "first_time": iso_time(row["first"]) if spans else None,
        "last_time": iso_time(row["last"]) if spans else None,
    }


def _traces_by_signal(finder: SpanFinder, project: str, where: Node | None) -> dict[str, int]:
    wanted = columns(signal="signal_name", traces="count_distinct(trace_id)")
    order_by = [Order(wanted["traces"], descending=True), Order(wanted["signal"])]
    query = Query(project, where, wanted, group_by=["signal"], order_by=order_by, each_signal=True)
    return {row["signal"]: row["traces"] for row in finder.select(query).to_pylist()}
