"""Works out what an erasure removes: some traces, what was derived from them, and so on."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

from collector.query.language.tree import Node
from collector.store.interface import SpanStore, Target
from curation.lineage import Derived, Lineage, Origins
from spanmill.server.operations.deleted_spans import DeletedSpans
from spanmill.server.operations.named_ids import NamedIds
from spanmill.server.operations.reused_ids import split_into_requests
from spanmill.server.operations.traces import SpanIds, among, digest, distinct, replays, span_ids_of


@dataclass(frozen=True)
class ErasureScope:
    origins: Origins
    stored_spans: list[SpanIds]
    deleted_spans: list[SpanIds]
    annotations: dict[int, object]
    """By id. One on a trace of several projects has a copy in each, and those are equal here."""
    waiting_logs: set[int]
    derived: Derived


class ScopeFinder:
    def __init__(self, store: SpanStore, lineage: Lineage, deleted: DeletedSpans) -> None:
        self._store, self._lineage, self._deleted = store, lineage, deleted

    def matched(self, project: str, where: Node, named: NamedIds) -> tuple[Origins, int]:
        """The traces that a filter selects, stored or not, and how many of them are stored."""
        stored = span_ids_of(self._store, project, where)
        matches = {*stored, *self._deleted.matching(project, named)}
        by_trace = defaultdict(list)
        for part in self._spans_of({span.trace_id for span in matches}):
            for span in part:
                by_trace[span.trace_id].append(span)
        origins = Origins()
        for trace_id, spans in by_trace.items():
            requests = split_into_requests(spans)
            chosen = [request for request in requests if not matches.isdisjoint(request)]
            if len(chosen) == len(requests):
                origins.trace_ids.add(trace_id)
            else:
                origins.copies |= {_copy(span) for request in chosen for span in request}

        # An id that no span has can still be named by a link or a waiting annotation.
        span_ids = named.by_kind["span"] - {span.span_id for span in matches}
        span_ids -= distinct(self._store, None, among("span_id", span_ids), "span_id")
        trace_ids = named.by_kind["trace"]
        trace_ids = trace_ids - distinct(
            self._store, None, among("trace_id", trace_ids), "trace_id"
        )
        origins.span_ids |= span_ids
        on_sessions = self._store.annotations("session", named.by_kind["session"])
        origins.annotation_ids = {a.id for a in on_sessions if a.project in (project, None)}
        origins.trace_ids |= trace_ids | self._lineage.linked_traces(project, span_ids)
        return origins, len({span.trace_id for span in stored})

    def following(self, origins: Origins) -> ErasureScope:
        """Add to `origins` the traces of its runs and replays, and of theirs in turn."""
        shared = {trace_id for trace_id, _, _ in origins.copies}
        stored, deleted = (
            [span for span in part if _copy(span) in origins.copies]
            for part in self._spans_of(shared)
        )
        all_replays, found = replays(self._store), set(origins.trace_ids)
        while True:
            for known, more in zip((stored, deleted), self._spans_of(found), strict=True):
                known += more
                origins.span_ids |= {span.span_id for span in known}
            origins.trace_ids |= found
            derived = self._lineage.derived_from(origins)
            replayed = {trace for trace, original in all_replays if original in origins.span_ids}
            if not (found := (derived.trace_ids | replayed) - origins.trace_ids - shared):
                break
        waiting = (
            self._store.logs.listed(trace_id=origins.trace_ids),
            self._store.logs.listed(span_id=origins.span_ids),
        )
        logs = {id_ for rows in waiting for id_ in rows["id"].to_pylist()}
        annotations = self._annotations(origins, stored)
        return ErasureScope(origins, stored, deleted, annotations, logs, derived)

    def _spans_of(self, trace_ids: Collection[str]) -> tuple[list[SpanIds], list[SpanIds]]:
        """The stored and the deleted ones, in every project: a trace's services may use several."""
        if not trace_ids:
            return [], []
        stored = span_ids_of(self._store, None, among("trace_id", trace_ids))
        return stored, self._deleted.of_traces(trace_ids)

    def _annotations(self, origins: Origins, stored: list[SpanIds]) -> dict[int, object]:
        traces = origins.trace_ids | {trace_id for trace_id, _, _ in origins.copies}
        targets: dict[Target, set[str]] = {
            "span": origins.span_ids,
            "document": origins.span_ids,
            "trace": traces,
        }
        found = [a for kind, ids in targets.items() for a in self._store.annotations(kind, ids)]
        # Another project's session of the same id is somebody else's.
        owners = {(span.project, span.session) for span in stored}
        sessions = distinct(self._store, None, among("trace_id", traces), "session_id")
        on_sessions = self._store.annotations("session", sessions)
        found += [a for a in on_sessions if (a.project, digest(a.target_id)) in owners]
        named: dict[int, object] = {id_: id_ for id_ in origins.annotation_ids}
        return named | {annotation.id: annotation.slot for annotation in found}


def _copy(span: SpanIds) -> tuple[str, str, int]:
    return span.trace_id, span.span_id, span.start_time
