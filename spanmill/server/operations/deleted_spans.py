"""Remembers the user and session of deleted spans, so that erasure still finds their examples.

Only ids and hashes are kept, and only of traces that an example or a replay came from.
"""

from collections.abc import Collection, Iterator, Set
from contextlib import contextmanager

from collector.query.language.parse import all_of
from collector.query.language.tree import Node
from collector.store.interface import SpanStore
from curation.database import insert_rows
from curation.datasets.revisions import each, listed
from curation.promotion.promoter import Promoter
from spanmill.server.operations.named_ids import NamedIds
from spanmill.server.operations.traces import (
    SpanIds,
    among,
    digest,
    distinct,
    replays,
    span_ids_of,
    traces_of,
)

_TABLE = """
CREATE TABLE IF NOT EXISTS deleted_spans (
    project TEXT NOT NULL,
    trace_id TEXT NOT NULL,
    span_id TEXT NOT NULL,
    start_time INTEGER NOT NULL,
    parent_id TEXT,
    user TEXT,
    session TEXT,
    PRIMARY KEY (trace_id, span_id, start_time, project)
) WITHOUT ROWID"""


class DeletedSpans:
    def __init__(self, store: SpanStore, promoter: Promoter) -> None:
        self._store, self._pins = store, promoter.pins
        self._links, self._database = promoter.datasets.links, promoter.datasets.database
        self._database.create_tables(_TABLE)

    @contextmanager
    def deleting(self, project: str, where: Node | None) -> Iterator[None]:
        """Wrap a deletion of spans. No promotion starts to read until it has ended."""
        with self._pins.excluding() as pinned:
            self.remember(project, where, pinned)
            yield

    def remember(self, project: str, where: Node | None, pinned: Set[str] = frozenset()) -> None:
        """Record the matching spans of the traces that are in use, or pinned to be."""
        trace_ids, span_ids = self._in_use()
        traces = trace_ids | traces_of(self._store, span_ids) | pinned
        if traces and where is not None:
            traces &= distinct(self._store, project, where, "trace_id")
        if traces:
            spans = span_ids_of(self._store, project, all_of(where, among("trace_id", traces)))
            known = {span[:4] for span in self.of_traces(traces)}
            with self._database.write() as db:
                new = [span for span in spans if span[:4] not in known]
                insert_rows(db, "deleted_spans", "?, ?, ?, ?, ?, ?, ?", new)

    def of_traces(self, trace_ids: Collection[str]) -> list[SpanIds]:
        return self._select(f"trace_id IN {each('ids')}", ids=listed(trace_ids))

    def matching(self, project: str, named: NamedIds) -> list[SpanIds]:
        ids = named.by_kind
        return self._select(
            f"""project = :project AND (user IN {each("users")} OR session IN {each("sessions")}
                OR trace_id IN {each("traces")} OR span_id IN {each("spans")})""",
            project=project,
            users=listed(map(digest, ids["user"])),
            sessions=listed(map(digest, ids["session"])),
            traces=listed(ids["trace"]),
            spans=listed(ids["span"]),
        )

    def count_traces(self, project: str) -> int:
        with self._database.read() as db:
            sql = "SELECT count(DISTINCT trace_id) FROM deleted_spans WHERE project = ?"
            return int(db.execute(sql, [project]).fetchone()[0])

    def forget(self, spans: Collection[SpanIds]) -> None:
        with self._database.write() as db:
            db.executemany(
                "DELETE FROM deleted_spans WHERE trace_id = ? AND span_id = ? AND start_time = ?",
                [(span.trace_id, span.span_id, span.start_time) for span in spans],
            )

    def prune(self) -> None:
        """Drop the records of traces whose examples and replays have gone too."""
        with self._pins.excluding() as pinned:
            trace_ids, span_ids = self._in_use()
            with self._database.write() as db:
                db.execute(
                    f"""DELETE FROM deleted_spans WHERE trace_id NOT IN {each("traces")}
                        AND trace_id NOT IN (
                            SELECT trace_id FROM deleted_spans WHERE span_id IN {each("spans")})""",
                    {"traces": listed(trace_ids | pinned), "spans": listed(span_ids)},
                )

    def _in_use(self) -> tuple[set[str], set[str]]:
        """The traces that something came from, and the spans whose trace it does not name."""
        linked = self._links.all_linked()
        return linked.trace_ids, linked.span_ids | {span for _, span in replays(self._store)}

    def _select(self, where: str, **bound: str) -> list[SpanIds]:
        with self._database.read() as db:
            rows = db.execute(f"SELECT * FROM deleted_spans WHERE {where}", bound)
            return list(map(SpanIds._make, rows))
