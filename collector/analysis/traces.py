"""Traces: lists of their totals, and one as a tree. All is derived from the spans when read."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any, Literal

from collector.analysis.paging import Int64, Page, TraceId, after, cursor_at
from collector.analysis.selection import between, columns, hex_id
from collector.analysis.spans import Outline, outline_columns, sole_project
from collector.analysis.usage import Usage, take_usage, usage_columns
from collector.errors import NotFoundError
from collector.query.language.parse import all_of, expr
from collector.query.language.tree import Node
from collector.query.select import Order, Query
from collector.store.finder import SpanFinder


@dataclass(frozen=True)
class TraceSummary:
    """A trace runs from its first span's start to its last span's end."""

    trace_id: str
    start_time: int
    end_time: int
    spans: int
    errors: int
    usage: Usage


@dataclass(frozen=True)
class TraceSearch:
    project: str
    since: int | None = None
    until: int | None = None
    sessions: Collection[str] = ()
    failed: bool | None = None
    """Whether any of its spans failed."""
    min_latency_ms: float | None = None
    max_latency_ms: float | None = None
    sort: Literal["start_time", "latency_ms"] = "start_time"
    ascending: bool = False


@dataclass
class Step(Outline):
    """A span's place in a tree."""

    depth: int = 0
    children: int = 0
    orphan: bool = False
    """It names a parent but is at the top: the parent is missing, or is its own descendant."""


@dataclass(frozen=True)
class TraceTree:
    summary: TraceSummary
    steps: list[Step]
    """Depth first, with siblings by start time."""


def trace_page(
    finder: SpanFinder, search: TraceSearch, limit: int = 100, cursor: str | None = None
) -> Page[TraceSummary]:
    finder.project(search.project)
    start, latency = expr("min(start_time)"), expr("max(end_time) - min(start_time)")
    keys = {"key": start if search.sort == "start_time" else latency, "trace_id": expr("trace_id")}
    order_by = [Order(key, descending=not search.ascending) for key in keys.values()]
    shortest, longest = map(_nanoseconds, (search.min_latency_ms, search.max_latency_ms))
    having = [
        between(start, search.since, search.until),
        between(latency, shortest, None if longest is None else longest + 1),
        after(order_by, cursor, tuple[Int64, TraceId]),
    ]
    if search.failed is not None:
        failures = expr("count(status_code == 'ERROR')")
        having.append(between(failures, 1, None) if search.failed else between(failures, None, 1))
    if search.sessions:
        having.append(expr("count(session_id in wanted) > 0", wanted=list(search.sessions)))
    query = Query(
        search.project, None, keys, False, ["trace_id"], all_of(*having), order_by, limit + 1
    )
    found = finder.store.select(query).to_pylist()
    ids = [row["trace_id"] for row in found[:limit]]
    totals = summaries(finder, search.project, ids)
    next_cursor = cursor_at(int(found[limit - 1]["key"]), ids[-1]) if found[limit:] else None
    return Page([totals[trace_id] for trace_id in ids if trace_id in totals], next_cursor)


def _nanoseconds(milliseconds: float | None) -> int | None:
    return None if milliseconds is None else round(min(milliseconds * 1e6, 2**62))


def summaries(finder: SpanFinder, project: str, trace_ids: list[str]) -> dict[str, TraceSummary]:
    wanted = usage_columns() | columns(
        "trace_id",
        start_time="min(start_time)",
        end_time="max(end_time)",
        spans="count()",
        errors="count(status_code == 'ERROR')",
    )
    query = Query(project, expr("trace_id in ids", ids=trace_ids), wanted, group_by=["trace_id"])
    rows = finder.store.select(query).to_pylist()
    return {row["trace_id"]: TraceSummary(usage=take_usage(row), **row) for row in rows}


def trace_tree(finder: SpanFinder, trace_id: str, project: str | None = None) -> TraceTree:
    """Without a project, the tree holds the trace's spans from every project."""
    if project is not None:
        finder.project(project)
    trace_id = hex_id("trace", trace_id, NotFoundError)
    counted = columns(*(f"counted_{name}" for name in Usage.__dataclass_fields__))
    rows = _step_rows(finder, project, [trace_id], counted)
    if not rows:
        raise NotFoundError(f"There is no trace {trace_id!r}.")
    # The same spans may have been loaded into two projects.
    rows = list({(row["span_id"], row["start_time"]): row for row in rows}.values())
    known = ([n for row in rows if (n := row.pop(name)) is not None] for name in counted)
    prompt, completion, total, costs = known
    usage = Usage(sum(prompt), sum(completion), sum(total), sum(costs) if costs else None)
    steps = [Step(**row) for row in rows]
    end_time = max(step.end_time for step in steps)
    errors = sum(step.status_code == "ERROR" for step in steps)
    summary = TraceSummary(trace_id, steps[0].start_time, end_time, len(steps), errors, usage)
    return TraceTree(summary, list(_depth_first(steps)))


def trace_steps(finder: SpanFinder, project: str, trace_ids: list[str]) -> dict[str, list[Step]]:
    """The steps of each of these traces, in the order of its tree."""
    by_trace = defaultdict(list)
    for row in _step_rows(finder, project, trace_ids, {}):
        by_trace[row["trace_id"]].append(Step(**row))
    return {trace_id: list(_depth_first(steps)) for trace_id, steps in by_trace.items()}


def delete_trace(finder: SpanFinder, trace_id: str, project: str | None = None) -> None:
    where = expr("trace_id == wanted", wanted=hex_id("trace", trace_id, NotFoundError))
    finder.delete(sole_project(finder, f"trace {trace_id!r}", where, project), where)


def _step_rows(
    finder: SpanFinder, project: str | None, trace_ids: list[str], extra: dict[str, Node]
) -> list[dict[str, Any]]:
    wanted = outline_columns() | extra
    order_by = [Order(wanted[name]) for name in ("start_time", "span_id", "project")]
    query = Query(project, expr("trace_id in ids", ids=trace_ids), wanted, order_by=order_by)
    return finder.store.select(query).to_pylist()  # type: ignore[no-any-return]


def _depth_first(steps: list[Step]) -> Iterator[Step]:
    """Visits every step once, without recursion, however deep or circular the parents are."""
    by_id = {step.span_id: step for step in steps}
    children = defaultdict(list)
    for step in steps:
        children[step.parent_id].append(step)
    visited: set[int] = set()

    def walk(top: Step) -> Iterator[Step]:
        top.orphan = top.parent_id is not None
        stack = [top]
        while stack:
            step = stack.pop()
            visited.add(id(step))
            below = [child for child in children.pop(step.span_id, ()) if child is not top]
            step.children = len(below)
            for child in reversed(below):
                child.depth = step.depth + 1
                stack.append(child)
            yield step

    for step in steps:
        if step.parent_id not in by_id:
            yield from walk(step)
    # What is left hangs from a cycle, which is cut where the climb first meets itself.
    for step in steps:
        if id(step) not in visited:
            climbed = set()
            while step.span_id not in climbed:
                climbed.add(step.span_id)
                step = by_id[step.parent_id or ""]
            yield from walk(step)
