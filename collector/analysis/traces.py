"""Traces: lists of their totals, and one as a tree. All is derived from the spans when read."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

from collector.analysis.paging import Int64, ResultPage, TraceId, after, cursor_at
from collector.analysis.selection import between, columns, hex_id
from collector.analysis.spans import SpanOutline, outline_columns
from collector.analysis.usage import USAGE_FIELDS, usage_of
from collector.contract.reports import TokenUsage
from collector.errors import NotFoundError
from collector.query.language.parse import all_of, expr
from collector.query.language.tree import Node
from collector.query.select import Order, Query
from collector.store.finder import SpanFinder

_FEW_TRACES = 1000


@dataclass(frozen=True)
class TraceSummary:
    """The totals of a trace, which runs from its first span's start to its last span's end."""

    trace_id: str
    start_time: int
    end_time: int
    spans: int
    errors: int
    usage: TokenUsage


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
    where: str = ""
    """A filter that some span of the trace must match."""


@dataclass
class TreeStep(SpanOutline):
    """A span's place in a tree."""

    depth: int = 0
    children: int = 0
    orphan: bool = False
    """It names a parent but is at the top: the parent is missing, or is its own descendant."""


@dataclass(frozen=True)
class TraceTree:
    summary: TraceSummary
    steps: list[TreeStep]
    """Depth first, with siblings by start time."""


def trace_page(
    finder: SpanFinder, search: TraceSearch, limit: int = 100, cursor: str | None = None
) -> ResultPage[TraceSummary]:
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
    if condition := finder.filter(search.project, search.where).condition:
        having.append(expr("count(condition) > 0", condition=condition))
    if search.sessions:
        having.append(expr("count(session_id in wanted) > 0", wanted=list(search.sessions)))
    query = Query(
        search.project, None, keys, False, ["trace_id"], all_of(*having), order_by, limit + 1
    )
    found = finder.select(query).to_pylist()
    ids = [row["trace_id"] for row in found[:limit]]
    totals = summaries(finder, search.project, ids)
    next_cursor = cursor_at(int(found[limit - 1]["key"]), ids[-1]) if found[limit:] else None
    return ResultPage([totals[trace_id] for trace_id in ids if trace_id in totals], next_cursor)


def _nanoseconds(milliseconds: float | None) -> int | None:
    return None if milliseconds is None else round(min(milliseconds * 1e6, 2**62))


def summaries(finder: SpanFinder, project: str, trace_ids: list[str]) -> dict[str, TraceSummary]:
    return _summaries(finder, project, _span_rows(finder, project, trace_ids, {}))


def trace_tree(finder: SpanFinder, trace_id: str, project: str | None = None) -> TraceTree:
    """Without a project, the tree holds the trace's spans from every project."""
    if project is not None:
        finder.project(project)
    trace_id = hex_id("trace", trace_id, NotFoundError)
    rows = _span_rows(finder, project, [trace_id], outline_columns())
    if not rows:
        raise NotFoundError(f"There is no trace {trace_id!r}.")
    # The same spans may have been loaded into two projects.
    keys = zip(rows["span_id"].to_pylist(), rows["start_time"].to_pylist(), strict=True)
    rows = rows.take(list({key: place for place, key in enumerate(keys)}.values()))
    return TraceTree(_summaries(finder, project, rows)[trace_id], list(_depth_first(_steps(rows))))


def trace_steps(
    finder: SpanFinder, project: str, trace_ids: list[str]
) -> dict[str, list[TreeStep]]:
    """The steps of each of these traces, in the order of its tree."""
    by_trace = defaultdict(list)
    for step in _steps(_span_rows(finder, project, trace_ids, outline_columns())):
        by_trace[step.trace_id].append(step)
    return {trace_id: list(_depth_first(steps)) for trace_id, steps in by_trace.items()}


def _span_rows(
    finder: SpanFinder, project: str | None, trace_ids: list[str], more: dict[str, Node]
) -> pa.Table:
    """What `_summaries` needs of the traces' spans, in order of time."""
    wanted = more | columns(
        *("project", "trace_id", "span_id", "parent_id", "start_time", "end_time", "arrival"),
        *("status_code", "prompt_tokens", "completion_tokens"),
        total_tokens="used_tokens",
        cost="total_cost",
    )
    where = expr("trace_id in ids", ids=trace_ids)
    are_few = len(trace_ids) <= _FEW_TRACES
    rows = finder.select(Query(project, where, wanted, python_arithmetic=are_few))
    return rows.sort_by([(key, "ascending") for key in ("start_time", "span_id", "project")])


def _summaries(finder: SpanFinder, project: str | None, rows: pa.Table) -> dict[str, TraceSummary]:
    # Only a span with both tokens and children can repeat the usage of others. Most traces have
    # none, and so are spared the costly query that finds out.
    are_parents = pc.is_in(rows["span_id"], rows["parent_id"].combine_chunks())
    if wrappers := rows["trace_id"].filter(pc.and_(are_parents, rows["total_tokens"].is_valid())):
        where = expr("trace_id in ids and repeats_usage", ids=wrappers.unique().to_pylist())
        repeats = finder.select(Query(project, where, columns("arrival")))["arrival"]
        is_repeat = pc.is_in(rows["arrival"], repeats.combine_chunks())
        for name in USAGE_FIELDS:
            counted = pc.if_else(is_repeat, None, rows[name])
            rows = rows.set_column(rows.schema.get_field_index(name), name, counted)
    rows = rows.append_column("errors", pc.equal(rows["status_code"], "ERROR"))
    functions = {"start_time": "min", "end_time": "max", "arrival": "count", "errors": "sum"}
    functions |= dict.fromkeys(USAGE_FIELDS, "sum")
    totals = rows.group_by("trace_id", use_threads=False).aggregate(list(functions.items()))
    totals = totals.rename_columns({f"{name}_{how}": name for name, how in functions.items()})
    return {
        row["trace_id"]: TraceSummary(
            row["trace_id"],
            row["start_time"],
            row["end_time"],
            row["arrival"],
            row["errors"],
            usage_of(row),
        )
        for row in totals.to_pylist()
    }


def _steps(rows: pa.Table) -> list[TreeStep]:
    return [
        TreeStep(**row) for row in rows.select(list(SpanOutline.__dataclass_fields__)).to_pylist()
    ]


def _depth_first(steps: list[TreeStep]) -> Iterator[TreeStep]:
    """Visits every step once, without recursion, however deep or circular the parents are."""
    by_id = {step.span_id: step for step in steps}
    children = defaultdict(list)
    for step in steps:
        children[step.parent_id].append(step)
    visited: set[int] = set()

    def walk(top: TreeStep) -> Iterator[TreeStep]:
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
