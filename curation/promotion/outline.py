"""The shape of traces without their content: which span is beneath which, and which is the root.

An app that seeds its random generator sends the same ids for unrelated runs. So where several spans
could be a span's parent or root, it is the one that started last before it.
"""

from bisect import bisect_right
from collections.abc import Collection, Iterator, Sequence
from operator import attrgetter
from typing import Any

import msgspec

from collector.model.span import Span
from collector.query.language.parse import all_of, expr
from collector.query.select import Query
from collector.store.finder import oldest_first
from collector.store.interface import SpanReader
from collector.store.side_tables import SpanKey

_REMOTE_PARENT = 0x300
"""OTLP's span flags for a parent in another process. The bits above them are unused."""


class NarrowSpan(msgspec.Struct, frozen=True, gc=False):
    """The narrow columns of a span."""

    trace_id: str
    span_id: str
    start_time: int
    parent_id: str | None
    flags: int
    name: str
    span_kind: str
    session_id: str | None
    arrival: int
    size: int
    status_code: str
    status_message: str
    exception_type: str | None
    exception_message: str | None

    @property
    def key(self) -> SpanKey:
        return self.trace_id, self.span_id, self.start_time

    @property
    def error(self) -> dict[str, Any] | None:
        return error_of(self)


def error_of(span: NarrowSpan | Span) -> dict[str, Any] | None:
    if span.status_code != "ERROR":
        return None
    return {"type": span.exception_type, "message": span.exception_message or span.status_message}


def select_steps(store: SpanReader, query: Query) -> tuple[list[NarrowSpan], list[tuple[Any, ...]]]:
    """The matches of a query, oldest first, and for each the values of the query's columns."""
    columns = {name: expr(name) for name in NarrowSpan.__struct_fields__} | dict(query.columns)
    rows = store.select(
        Query(query.project, query.where, columns, order_by=oldest_first(), limit=query.limit)
    )
    steps = list(
        map(NarrowSpan, *(rows[name].to_pylist() for name in NarrowSpan.__struct_fields__))
    )
    return steps, list(zip(*(rows[name].to_pylist() for name in query.columns), strict=True))


class Outline:
    def __init__(
        self, store: SpanReader, project: str, trace_ids: Collection[str], roots_only: bool = False
    ) -> None:
        where = all_of(
            expr("trace_id in ids", ids=trace_ids),
            expr("parent_id is None or flags >= remote", remote=_REMOTE_PARENT)
            if roots_only
            else None,
        )
        steps = select_steps(store, Query(project, where))[0] if trace_ids else []
        self.steps = {step.key: step for step in steps}
        self._by_id: dict[tuple[str, str], list[NarrowSpan]] = {}
        self.roots: dict[str, list[NarrowSpan]] = {}
        """By trace id. A trace that began in a service that does not report here has its first
        entry span as its root."""
        entries: dict[str, list[NarrowSpan]] = {}
        for step in steps:
            self._by_id.setdefault((step.trace_id, step.span_id), []).append(step)
            if step.parent_id is None:
                self.roots.setdefault(step.trace_id, []).append(step)
            elif step.flags >= _REMOTE_PARENT:
                entries.setdefault(step.trace_id, [step])
        self.roots = entries | self.roots

    def root_of(self, step: NarrowSpan) -> NarrowSpan | None:
        """None if the root has not arrived."""
        if step.parent_id is None:
            return self.steps.get(step.key)
        return _last_before(self.roots.get(step.trace_id, ()), step.start_time)

    def parent_of(self, step: NarrowSpan) -> NarrowSpan | None:
        namesakes = self._by_id.get((step.trace_id, step.parent_id or ""), ())
        return _last_before(namesakes, step.start_time)

    def ancestors(self, step: NarrowSpan) -> Iterator[NarrowSpan]:
        """From its parent up to its root, which counts even if a span between them is missing."""
        seen, last = {step.key}, step
        while (parent := self.parent_of(last)) and parent.key not in seen:
            seen.add(parent.key)
            yield (last := parent)
        if (root := self.root_of(last)) and root.key not in seen:
            yield root


def _last_before(steps: Sequence[NarrowSpan], time: int) -> NarrowSpan | None:
    """Or else the first, since the clocks of two services may differ."""
    place = bisect_right(steps, time, key=attrgetter("start_time"))
    return steps[max(place - 1, 0)] if steps else None
