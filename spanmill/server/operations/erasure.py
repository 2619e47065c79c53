"""Removes traces with all that was derived from them, and keeps a record without content."""

import logging
import time
from dataclasses import dataclass, replace

import msgspec

from collector.errors import InvalidInputError, SpanmillError
from collector.store.finder import SpanFinder
from curation.lineage import Lineage
from curation.promotion.promoter import Promoter
from spanmill.server.operations.reach import Reach, reach_of
from spanmill.server.operations.traces import among, distinct
from spanmill.server.operations.turns import Turns

log = logging.getLogger(__name__)

# The filter is left out, since it names the person whose data was erased.
_TABLE = """
CREATE TABLE IF NOT EXISTS erasures (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    project TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    compacted_at INTEGER,
    counts TEXT NOT NULL,
    pending TEXT  -- the trace ids and span ids, until all is removed
)"""


@dataclass(frozen=True)
class Counts:
    traces: int
    spans: int
    annotations: int
    examples: int
    runs: int
    evaluations: int


@dataclass(frozen=True)
class Outcome:
    id: int | None
    """Of the record. None for a preview, and when nothing matched."""
    matched_traces: int
    counts: Counts
    spans_by_project: dict[str, int]
    examples_by_dataset: dict[str, int]
    warnings: list[str]


@dataclass(frozen=True)
class Record:
    id: int
    project: str
    created_at: int
    compacted_at: int | None
    counts: Counts
    finished: bool


class Erasures:
    """The work is in two databases, so its ids are written down first, to survive a crash."""

    def __init__(self, finder: SpanFinder, promoter: Promoter, turns: Turns) -> None:
        self._finder, self._store = finder, finder.store
        self._promoter, self._turns = promoter, turns
        self._lineage = Lineage(promoter.datasets)
        self._database = promoter.datasets.database
        self._database.create_tables(_TABLE)

    def preview(self, project: str, where: str) -> Outcome:
        return self._find(project, where)[0]

    def erase(self, project: str, where: str) -> Outcome:
        with self._turns.take("An erasure"):
            self.finish_pending()
            outcome, reach = self._find(project, where)
            if not outcome.matched_traces:
                return outcome
            counts = msgspec.json.encode(outcome.counts).decode()
            pending = msgspec.json.encode([reach.trace_ids, reach.span_ids]).decode()
            with self._database.write() as db:
                record_id = db.execute(
                    "INSERT INTO erasures VALUES (NULL, ?, ?, NULL, ?, ?)",
                    (project, time.time_ns(), counts, pending),
                ).lastrowid
            self.finish_pending()
            return replace(outcome, id=record_id)

    def records(self) -> list[Record]:
        """Newest first."""
        with self._database.read() as db:
            rows = db.execute(
                """SELECT id, project, created_at, compacted_at, counts, pending IS NULL
                   FROM erasures ORDER BY id DESC"""
            )
            return [
                Record(*row[:4], msgspec.json.decode(row[4], type=Counts), bool(row[5]))  # type: ignore[call-arg]
                for row in rows
            ]

    def resume(self) -> None:
        """At the start, which a full disk must not prevent."""
        try:
            self.finish_pending()
        except SpanmillError as error:
            log.warning("An erasure is unfinished. `spanmill compact` will finish it. %s", error)

    def finish_pending(self) -> None:
        with self._database.read() as db:
            rows = db.execute("SELECT id, pending FROM erasures WHERE pending NOT NULL").fetchall()
        for record_id, pending in rows:
            reach = reach_of(self._store, self._lineage, *msgspec.json.decode(pending))
            # Annotations go first, since only the spans tell their sessions.
            self._store.delete_annotations(reach.annotation_ids)
            for project in reach.spans_by_project:
                self._store.delete(project, among("trace_id", reach.trace_ids))
            # Examples go last, when no promotion can read the spans any more.
            with self._database.write() as db:
                self._promoter.discard_prepared()
                self._lineage.erase(reach.trace_ids, reach.span_ids)
                db.execute("UPDATE erasures SET pending = NULL WHERE id = ?", [record_id])

    def mark_compacted(self) -> None:
        with self._database.write() as db:
            sql = "UPDATE erasures SET compacted_at = ? WHERE compacted_at IS NULL"
            db.execute(sql, [time.time_ns()])

    def _find(self, project: str, where: str) -> tuple[Outcome, Reach]:
        chosen = self._finder.filter(self._finder.project(project).name, where)
        if chosen.condition is None:
            raise InvalidInputError("An erasure needs a filter, such as user.id == 'u-17'.")
        matched = distinct(self._store, project, chosen.condition, "trace_id")
        reach = reach_of(self._store, self._lineage, matched)
        spans, examples = dict(reach.spans_by_project), reach.derived.examples_by_dataset
        counts = Counts(
            traces=reach.stored_traces,
            spans=sum(spans.values()),
            annotations=len(reach.annotation_ids),
            examples=sum(examples.values()),
            runs=reach.derived.runs,
            evaluations=reach.derived.evaluations,
        )
        return Outcome(None, len(matched), counts, spans, examples, [*chosen.warnings]), reach
