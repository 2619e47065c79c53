"""Follows traces to all that was derived from them, and from that in turn."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import msgspec

from collector.query.language.parse import expr
from collector.query.select import Query
from collector.store.interface import SpanStore, Target
from curation.lineage import Derived, Lineage
from spanmill.server.operations.traces import among


@dataclass(frozen=True)
class Reach:
    trace_ids: set[str]
    span_ids: set[str]
    stored_traces: int
    spans_by_project: Counter[str]
    annotation_ids: list[int]
    derived: Derived


def reach_of(
    store: SpanStore, lineage: Lineage, trace_ids: Iterable[str], span_ids: Iterable[str] = ()
) -> Reach:
    """`span_ids` are those of the traces' spans that may be gone already."""
    traces, spans = set[str](), set(span_ids)
    stored, sessions, by_project = set[str](), set[str](), Counter[str]()
    replays = _replays(store)
    columns = {name: expr(name) for name in ("project", "trace_id", "span_id", "session_id")}
    found = set(trace_ids)
    while True:
        # In every project, since the services of one trace may each report to their own.
        rows = store.select(Query(None, among("trace_id", found), columns))
        traces |= found
        by_project.update(rows["project"].to_pylist())
        stored.update(rows["trace_id"].to_pylist())
        spans.update(rows["span_id"].to_pylist())
        sessions.update(rows["session_id"].drop_null().to_pylist())
        derived = lineage.derived_from(traces, spans)
        replayed = {trace_id for trace_id, original in replays if original in spans}
        if not (found := (derived.trace_ids | replayed) - traces):
            break
    targets: dict[Target, set[str]] = {
        "span": spans,
        "document": spans,
        "trace": traces,
        "session": sessions,
    }
    annotations = [a.id for target, ids in targets.items() for a in store.annotations(target, ids)]
    return Reach(traces, spans, len(stored), by_project, annotations, derived)


class _Replay(msgspec.Struct):
    replayed_span_id: str = ""


def _replays(store: SpanStore) -> list[tuple[str, str]]:
    """The trace of each of the playground's replays, with the span that it replayed."""
    where = expr("name == 'replay' and 'spanmill.playground' in scope and metadata is not None")
    rows = store.select(Query(None, where, {name: expr(name) for name in ("trace_id", "metadata")}))
    replays = []
    for trace_id, metadata in zip(*rows.to_pydict().values(), strict=True):
        try:
            replays.append((trace_id, msgspec.json.decode(metadata, type=_Replay).replayed_span_id))
        except msgspec.DecodeError:
            continue  # Any sender can use those names.
    return replays
