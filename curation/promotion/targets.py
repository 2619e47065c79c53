"""From the spans that match to those that are promoted: the same ones, or their roots."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import pyarrow as pa

from collector.query.language.parse import expr
from collector.query.language.tree import Node
from collector.query.select import Order, Query
from collector.store.finder import oldest_first
from collector.store.interface import SpanStore
from curation.promotion.feedback import (
    ERROR_COLUMNS,
    annotations_by_id,
    annotations_json,
    error_of,
    marks_bad,
)
from curation.promotion.payloads import Record
from curation.promotion.plan import Plan

_LOCATION = ("arrival", "size", "span_id", "trace_id")
_REMOTE_PARENT = 0x300
"""OTLP's span flags for a parent in another process. The bits above them are unused."""


@dataclass(frozen=True)
class Targets:
    """Narrow rows that `SpanFinder.fetch` takes, oldest first."""

    rows: pa.Table
    matched: int
    matches_by_root: Counter[str] = field(default_factory=Counter)
    """By span id, how many matching spans a root stands for."""
    groups: dict[str, Hashable] = field(default_factory=dict)
    """By span id, what a sample is spread over."""
    causes: dict[str, Record] = field(default_factory=dict)
    """By trace id, the span that went wrong below a root."""

    @property
    def span_ids(self) -> list[str]:
        return self.rows["span_id"].to_pylist()  # type: ignore[no-any-return]

    def matches(self, span_id: str) -> int:
        return self.matches_by_root.get(span_id, 1)

    def only(self, keep: Sequence[bool]) -> Self:
        return replace(self, rows=self.rows.filter(pa.array(keep, pa.bool_())))


def find_targets(
    store: SpanStore,
    plan: Plan,
    where: Node | None,
    group_by: Sequence[Node] = (),
    limit: int | None = None,
) -> Targets:
    project, wants_roots = plan.recipe.project, plan.recipe.root
    group_columns = {f"group_{number}": node for number, node in enumerate(group_by)}
    columns = _columns(*_LOCATION, *(("name", *ERROR_COLUMNS) if wants_roots else ()))
    matches = store.select(
        Query(project, where, columns | group_columns, order_by=oldest_first(), limit=limit)
    )
    groups = list(zip(*(matches[name].to_pylist() for name in group_columns), strict=True))
    causes: dict[str, Record] = {}
    if plan.filter.reads_other_spans:
        # An agent's root often stays OK when its run fails, and such filters are how one finds it.
        failed = expr("status_code == 'ERROR' and trace_id in ids", ids=_trace_ids(matches))
        columns = _columns("span_id", "trace_id", "name", *ERROR_COLUMNS)
        query = Query(project, failed, columns, order_by=oldest_first())
        causes = _causes(store, plan, store.select(query))
    if not wants_roots:
        by_span = dict(zip(matches["span_id"].to_pylist(), groups, strict=True)) if groups else {}
        return Targets(matches, matches.num_rows, groups=dict(by_span), causes=causes)

    roots = _roots(store, project, _trace_ids(matches))
    root_of = dict(zip(roots["trace_id"].to_pylist(), roots["span_id"].to_pylist(), strict=True))
    targets = Targets(roots, matches.num_rows, causes=causes | _causes(store, plan, matches))
    for place, trace_id in enumerate(matches["trace_id"].to_pylist()):
        if root := root_of.get(trace_id):
            targets.matches_by_root[root] += 1
            if groups:
                targets.groups.setdefault(root, groups[place])
    return targets


def _roots(store: SpanStore, project: str, trace_ids: list[str]) -> pa.Table:
    """A trace that began in a service that does not report here has its entry span as root."""
    where = expr(
        "trace_id in ids and (parent_id is None or flags >= remote)",
        ids=trace_ids,
        remote=_REMOTE_PARENT,
    )
    order = (Order(expr("parent_id is None"), descending=True), *oldest_first())
    found = store.select(Query(project, where, _columns(*_LOCATION), order_by=order))
    first: dict[str, int] = {}
    for place, trace_id in enumerate(found["trace_id"].to_pylist()):
        first.setdefault(trace_id, place)
    return found.take(pa.array(first.values(), pa.int64()))


def _causes(store: SpanStore, plan: Plan, spans: pa.Table) -> dict[str, Record]:
    """For each trace, the first of these spans that failed or was marked bad."""
    annotations = annotations_by_id(store, "span", spans["span_id"].to_pylist())
    causes: dict[str, Record] = {}
    names = ("span_id", "trace_id", "name", *ERROR_COLUMNS)
    for span_id, trace_id, name, *status in zip(
        *(spans[n].to_pylist() for n in names), strict=True
    ):
        error, said = error_of(*status), annotations.get(span_id, ())
        if trace_id not in causes and (error or any(marks_bad(a, plan.settings) for a in said)):
            cause = causes[trace_id] = {"span_id": span_id, "span_name": name}
            if error:
                cause["error"] = error
            if said:
                cause["annotations"] = annotations_json(said)
    return causes


def _columns(*names: str) -> dict[str, Node]:
    return {name: expr(name) for name in names}


def _trace_ids(spans: pa.Table) -> list[str]:
    return spans["trace_id"].unique().to_pylist()  # type: ignore[no-any-return]
