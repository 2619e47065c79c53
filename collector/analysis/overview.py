"""Volume, errors, latency and cost: for each project, and for one over time."""

from dataclasses import dataclass, replace
from typing import Any

from collector.analysis.selection import Selection, between, columns
from collector.analysis.timeline import Timeline
from collector.analysis.usage import NO_USAGE, Usage, take_usage, usage_columns
from collector.query.language.parse import expr
from collector.query.language.tree import Node
from collector.query.select import Query
from collector.store.finder import SpanFinder
from collector.store.interface import Project


@dataclass(frozen=True)
class Totals:
    spans: int = 0
    errors: int = 0
    """Failed spans."""
    traces: int = 0
    # The latencies are those of the spans without a parent: what a caller waited for.
    p50_ms: float | None = None
    p95_ms: float | None = None
    p99_ms: float | None = None
    unpriced_calls: int = 0
    """Calls that used tokens at an unknown price, and so are missing from the cost."""
    first_time: int | None = None
    last_time: int | None = None
    usage: Usage = NO_USAGE

    @property
    def error_rate(self) -> float | None:
        return self.errors / self.spans if self.spans else None


@dataclass(frozen=True)
class Overview:
    totals: Totals
    timeline: Timeline
    series: list[Totals]
    """For each slice of the timeline."""
    warnings: tuple[str, ...]


def project_totals(
    finder: SpanFinder, since: int | None = None, until: int | None = None
) -> dict[Project, Totals]:
    """Every project by name, the empty ones too."""
    found = _totals_by(finder, None, between(expr("start_time"), since, until), expr("project"))
    return {project: found.get(project.name, Totals()) for project in finder.store.projects()}


def project_overview(finder: SpanFinder, selection: Selection, slices: int = 60) -> Overview:
    where, warnings = selection.resolve(finder)
    project = selection.project
    # Usage is the costly part, and unlike a percentile it is the sum of its slices.
    whole = _totals_by(finder, project, where, expr("project"), with_usage=False)
    totals = whole.get(project, Totals())
    timeline = Timeline.over(selection, totals.first_time or 0, totals.last_time or 0, slices)
    found = _totals_by(finder, project, where, timeline.slice_start())
    series = [found.get(start, Totals()) for start in timeline.starts]
    usage = sum((part.usage for part in found.values()), NO_USAGE)
    unpriced_calls = sum(part.unpriced_calls for part in found.values())
    totals = replace(totals, usage=usage, unpriced_calls=unpriced_calls)
    return Overview(totals, timeline, series, warnings)


def _totals_by(
    finder: SpanFinder, project: str | None, where: Node | None, key: Node, with_usage: bool = True
) -> dict[Any, Totals]:
    wanted = columns(
        spans="count()",
        errors="count(status_code == 'ERROR')",
        traces="count_distinct(trace_id)",
        p50_ms="quantile(when(parent_id is None, latency_ms), 0.5)",
        p95_ms="quantile(when(parent_id is None, latency_ms), 0.95)",
        p99_ms="quantile(when(parent_id is None, latency_ms), 0.99)",
        first_time="min(start_time)",
        last_time="max(start_time)",
    )
    wanted["key"] = key
    if with_usage:
        unpriced = expr("count(counted_total_tokens > 0 and counted_cost is None)")
        wanted |= usage_columns() | {"unpriced_calls": unpriced}
    totals = {}
    for row in finder.store.select(Query(project, where, wanted, group_by=["key"])).to_pylist():
        group = row.pop("key")
        totals[group] = Totals(usage=take_usage(row) if with_usage else NO_USAGE, **row)
    return totals
