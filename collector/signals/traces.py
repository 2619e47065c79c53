"""Traces as signals see them: the outline of each, its turn, and the turn before."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from collector.model.columns import structs_from
from collector.query.language.parse import expr
from collector.query.select import Order, Query
from collector.store.interface import Annotation, SpanStore
from collector.store.side_tables import SpanKey

_TURN_KINDS = ("AGENT", "CHAIN", "LLM", "UNKNOWN")
_GROUP_SPANS = 10_000


class ScannedSpan(msgspec.Struct, gc=False):
    """A span's narrow columns, which are quick to read for a whole trace."""

    trace_id: str
    span_id: str
    start_time: int
    end_time: int
    parent_id: str | None
    name: str
    span_kind: str
    status_code: str
    session_id: str | None
    arrival: int
    updated_at: int
    size: int

    @property
    def span_key(self) -> SpanKey:
        return self.trace_id, self.span_id, self.start_time


@dataclass(frozen=True)
class ToolUse:
    """What tells one run of a tool from another."""

    tool: str
    arguments: str | None
    result_hash: int


@dataclass
class TraceOutline:
    steps: list[ScannedSpan]
    """By start time."""
    question: str | None = None
    answer: str | None = None
    continues_turn: bool = False
    """It is a lone model call that follows a tool's result, so its question is not a new one."""
    question_in_history: str | None = None
    """The user's message before this one, as a model call of this trace was given it."""
    previous: "TraceOutline | None" = None
    """In its session."""
    next_start: int | None = None
    tool_uses: dict[int, ToolUse] = field(default_factory=dict)
    """By arrival. They are read only where one tool ran several times."""
    annotations: list[Annotation] = field(default_factory=list)

    @cached_property
    def top(self) -> ScannedSpan:
        """The span that stands for the turn: the root, or until it comes the first at the top."""
        ids = {step.span_id for step in self.steps}
        return min(
            self.steps,
            key=lambda step: (
                step.parent_id is not None,
                step.parent_id in ids,
                step.span_kind not in _TURN_KINDS,
            ),
        )

    @cached_property
    def tools(self) -> list[ScannedSpan]:
        """Without the inner span of a tool that two libraries both traced."""
        tools = [step for step in self.steps if step.span_kind == "TOOL"]
        names = {step.span_id: step.name for step in tools}
        return [step for step in tools if names.get(step.parent_id or "") != step.name]

    @property
    def wrapped_calls(self) -> list[tuple[ScannedSpan, ScannedSpan]]:
        """Each model or tool call with one of its kind inside, as when two libraries trace it."""
        calls = {step.span_id: step for step in self.steps if step.span_kind in ("LLM", "TOOL")}
        pairs = ((calls.get(inner.parent_id or ""), inner) for inner in calls.values())
        return [(a, b) for a, b in pairs if a and a is not b and a.span_kind == b.span_kind]

    @cached_property
    def model_calls(self) -> list[ScannedSpan]:
        return [step for step in self.steps if step.span_kind == "LLM"]

    @cached_property
    def session_id(self) -> str | None:
        return next((step.session_id for step in (self.top, *self.steps) if step.session_id), None)

    @property
    def most_runs_of_a_tool(self) -> int:
        return max(Counter(step.name for step in self.tools).values(), default=0)


def trace_groups(store: SpanStore, project: str, trace_ids: Collection[str]) -> list[list[str]]:
    """The traces in order of arrival, in groups that each take little memory to check."""
    if len(trace_ids) < 2:
        return [list(trace_ids)]
    columns = {"id": expr("trace_id"), "spans": expr("count()")}
    where, order = expr("trace_id in ids", ids=trace_ids), [Order(expr("min(arrival)"))]
    traces = store.select(Query(project, where, columns, group_by=["id"], order_by=order))
    spans = traces["spans"].to_numpy()
    starts = np.flatnonzero(np.diff((np.cumsum(spans) - 1) // _GROUP_SPANS, prepend=-1))
    ids = traces["id"].to_pylist()
    return [ids[start:end] for start, end in pairwise([*starts, len(ids)])]


def read_traces(
    store: SpanStore, project: str, trace_ids: Collection[str]
) -> dict[str, TraceOutline]:
    """These traces, and each one's successor in its session, which may repeat its question."""
    traces = _outlines(store, project, trace_ids)
    session_ids = {trace.session_id for trace in traces.values() if trace.session_id}
    pairs = _successive_turns(store, project, session_ids)
    following = pairs.filter(_among(pairs["earlier"], traces))
    wanted = traces.keys() | set(following["later"].to_pylist())
    pairs = pairs.filter(pc.or_(_among(pairs["earlier"], wanted), _among(pairs["later"], wanted)))
    before = pairs.filter(_among(pairs["later"], wanted))["earlier"].to_pylist()
    traces |= _outlines(store, project, {*wanted, *before} - traces.keys())
    for earlier, later, start in zip(*pairs.to_pydict().values(), strict=True):
        if earlier in traces:
            traces[earlier].next_start = start
            if later in traces:
                traces[later].previous = traces[earlier]
    return {trace_id: trace for trace_id, trace in traces.items() if trace_id in wanted}


def _outlines(
    store: SpanStore, project: str, trace_ids: Collection[str]
) -> dict[str, TraceOutline]:
    if not trace_ids:
        return {}
    columns = {name: expr(name) for name in ScannedSpan.__struct_fields__}
    order = [Order(columns["start_time"]), Order(columns["end_time"], True), Order(expr("span_id"))]
    query = Query(project, expr("trace_id in ids", ids=trace_ids), columns, order_by=order)
    by_trace: dict[str, list[ScannedSpan]] = {}
    for step in structs_from(ScannedSpan, store.select(query)):
        by_trace.setdefault(step.trace_id, []).append(step)
    return {trace_id: TraceOutline(steps) for trace_id, steps in by_trace.items()}


def _successive_turns(store: SpanStore, project: str, session_ids: Collection[str]) -> pa.Table:
    """Each trace of these sessions with the next, and when that began. A session can be huge."""
    keys = {name: expr(name) for name in ("session_id", "trace_id")}
    start = expr("min(start_time)")
    order = [Order(keys["session_id"]), Order(start), Order(keys["trace_id"])]
    where = expr("session_id in ids", ids=session_ids)
    turns = store.select(
        Query(project, where, keys | {"start": start}, group_by=list(keys), order_by=order)
    )
    earlier, later = turns.slice(0, max(0, turns.num_rows - 1)), turns.slice(1)
    pairs = {"earlier": earlier["trace_id"], "later": later["trace_id"], "start": later["start"]}
    return pa.table(pairs).filter(pc.equal(earlier["session_id"], later["session_id"]))


def _among(trace_ids: pa.ChunkedArray, wanted: Collection[str]) -> pa.ChunkedArray:
    return pc.is_in(trace_ids, pa.array(list(wanted), pa.string()))
