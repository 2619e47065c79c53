"""Finding the traces that changed between two of the store's watermarks."""

import threading
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import pyarrow as pa

from collector.query.language.operators import combine
from collector.query.language.parse import all_of, expr
from collector.query.language.tree import Node
from collector.query.select import Order, Query
from collector.store.interface import SpanStore, Target

ChangeKind = Literal["spans", "annotations", "signals"]
"""A span changes when it arrives, and again when a log record is joined to it."""
EVERY_KIND: frozenset[ChangeKind] = frozenset({"spans", "annotations", "signals"})

TraceIds = dict[str, set[str]]
"""By project."""

# Bits 8 and 9 of the flags say that the parent is in another process, which may never send it.
# https://github.com/open-telemetry/opentelemetry-proto: SpanFlags in trace.proto
_IS_ROOT = "parent_id is None or flags % 1024 >= 768"
_TARGET_COLUMNS: dict[Target, str] = {
    "span": "span_id",
    "trace": "trace_id",
    "session": "session_id",
}


class StoppedError(Exception):
    """A consumer raises it to leave its changes unfinished, once `Changes.stopping` is set."""


@dataclass(frozen=True)
class Changes:
    """What a consumer is handed: a project's traces that changed above `after`, up to `until`."""

    store: SpanStore
    project: str
    trace_ids: Collection[str]
    after: int
    until: int
    save: Callable[[], None] = lambda: None
    """Call it in the transaction that holds your results, so that a crash repeats none of them."""
    stopping: threading.Event = field(default_factory=threading.Event)
    """Set when the follower is asked to stop. A consumer may set it too."""

    @property
    def new_spans(self) -> Node:
        """The condition for the spans that themselves changed. It reads few rows."""
        return _updated(self.after, self.until)

    @cached_property
    def spans(self) -> Node:
        """The condition for every span of the traces. Arrivals let a store skip the other rows."""
        where = expr("trace_id in ids", ids=self.trace_ids)
        bounds = {"first": expr("min(arrival)")}
        first = self.store.select(Query(self.project, where, bounds))["first"][0].as_py()
        return expr("arrival >= first and where", first=first or 0, where=where)


@dataclass(frozen=True)
class ChangeReader:
    store: SpanStore
    project: str | None
    """None reads every project."""
    kinds: Collection[ChangeKind] = EVERY_KIND

    def step_end(self, after: int, until: int, most_spans: int) -> int:
        """The end of a range that starts at `after` and has at most so many changed spans."""
        where, stamp = _updated(after, until), expr("updated_at")
        query = Query(self.project, where, {"at": stamp}, order_by=[Order(stamp)], limit=most_spans)
        stamps = self.store.select(query)["at"]
        return int(stamps[-1].as_py()) if len(stamps) == most_spans else until

    def changed(self, after: int, until: int, among: TraceIds | None = None) -> TraceIds:
        if after >= until:
            return {}
        within = None if among is None else _of_traces(among)
        found = []
        if "spans" in self.kinds:
            found.append(self._traces(all_of(_updated(after, until), within)))
        if "annotations" in self.kinds and (annotated := self._annotated(after, until)):
            found.append(self._traces(all_of(annotated, within)))
        if "signals" in self.kinds:
            found.append(self.store.side_rows("signals", self.project, updated=(after, until)))
        return _by_project(found)

    def complete(self, after: int, until: int, now: int, rooted: bool) -> TraceIds:
        """The traces whose last change, as of the watermark `now`, lies in the range."""
        traces = self.changed(after, until)
        if traces:
            traces = _without(traces, self.changed(until, now, among=traces))
        if not traces:
            return {}
        is_root = expr(f"arrival <= now and ({_IS_ROOT})", now=now)
        # Most roots are in the range itself, which spares a search of the whole table.
        rootless = _without(
            traces, _by_project([self._traces(all_of(_updated(after, until), is_root))])
        )
        if rootless:
            found = self._traces(all_of(_of_traces(rootless), is_root))
            rootless = _without(rootless, _by_project([found]))
        return _without(traces, rootless) if rooted else rootless

    def _annotated(self, after: int, until: int) -> Node | None:
        """The condition for the spans whose own, trace's or session's annotations changed."""
        conditions = []
        for target, column in _TARGET_COLUMNS.items():
            changed = self.store.annotations(target, updated_after=after, project=self.project)
            by_project: dict[str, set[str]] = {}
            for each in changed:
                if each.project and each.updated_at <= until:
                    by_project.setdefault(each.project, set()).add(each.target_id)
            for name, ids in by_project.items():
                own = expr("project == p and key in ids", p=name, key=expr(column), ids=ids)
                conditions.append(own)
        return combine("or", conditions) if conditions else None

    def _traces(self, where: Node | None) -> pa.Table:
        columns = {name: expr(name) for name in ("project", "trace_id")}
        return self.store.select(Query(self.project, where, columns, group_by=list(columns)))


def _updated(after: int, until: int) -> Node:
    return expr("after < updated_at <= until", after=after, until=until)


def _of_traces(traces: TraceIds) -> Node:
    return expr("trace_id in ids", ids=set().union(*traces.values()))


def _by_project(tables: list[pa.Table]) -> TraceIds:
    traces: TraceIds = {}
    for rows in tables:
        pairs = zip(rows["project"].to_pylist(), rows["trace_id"].to_pylist(), strict=True)
        for project, trace_id in pairs:
            traces.setdefault(project, set()).add(trace_id)
    return traces


def _without(traces: TraceIds, others: TraceIds) -> TraceIds:
    left = {project: ids - others.get(project, set()) for project, ids in traces.items()}
    return {project: ids for project, ids in left.items() if ids}
