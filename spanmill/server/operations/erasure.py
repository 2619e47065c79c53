"""Removes traces with all that was derived from them, and keeps a record without content."""

import logging
import time
from collections import Counter, defaultdict
from contextlib import nullcontext
from pathlib import Path

import msgspec

from collector.api.wire import iso_time
from collector.contract.operations import ErasureCounts, ErasureRecord, ErasureResult
from collector.errors import InvalidInputError, SpanmillError
from collector.query.language.parse import expr
from collector.store.finder import SpanFinder
from curation.datasets.model import Ref
from curation.lineage import Lineage, Origins
from curation.promotion.promoter import Promoter
from spanmill.server.operations.deleted_spans import DeletedSpans
from spanmill.server.operations.erasure_scope import ErasureScope, ScopeFinder
from spanmill.server.operations.mutex import JobMutex
from spanmill.server.operations.named_ids import named_ids
from spanmill.server.operations.traces import among

log = logging.getLogger(__name__)

# The filter is left out, since it names the person whose data was erased.
_TABLE = """
CREATE TABLE IF NOT EXISTS erasures (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    project TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    compacted_at INTEGER,
    counts TEXT NOT NULL,
    pending TEXT  -- the Origins, until all is removed
)"""


class Erasures:
    """Previews, runs and records erasures.

    The work is in two databases, so its ids are written down first, to survive a crash.
    """

    def __init__(self, finder: SpanFinder, promoter: Promoter, unused_file: Path | None) -> None:
        """`unused_file` is where the spans were before they moved to ClickHouse."""
        self._unused_file = unused_file
        self._finder, self._store, self._promoter = finder, promoter.store, promoter
        self._lineage, self._database = Lineage(promoter.datasets), promoter.datasets.database
        self.mutex = JobMutex()
        self.deleted_spans = DeletedSpans(self._store, promoter)
        self._scopes = ScopeFinder(self._store, self._lineage, self.deleted_spans)
        self._database.create_tables(_TABLE)

    def erase(self, project: str, where: str, confirm: bool) -> ErasureResult:
        """Erase each trace with a matching span. Without `confirm`, only count what would go."""
        with self.mutex.hold("An erasure") if confirm else nullcontext():
            chosen = self._finder.filter(project, where)
            if chosen.condition is None:
                raise InvalidInputError("An erasure needs a filter, such as user.id == 'u-17'.")
            named = named_ids(chosen.condition)
            origins, matched = self._scopes.matched(project, chosen.condition, named)
            scope, gone = self._scopes.following(origins), self.deleted_spans.count_traces(project)
            result = _result(scope, matched)
            result["warnings"] += self.warnings()
            if not (gone or any(result["counts"].values())):
                self._finder.project(project)  # A mistyped name must not read as a clean project.
            if not scope.deleted_spans:
                result["warnings"] += chosen.warnings
            if gone and not named.is_whole_filter:
                result["warnings"].append(
                    f"This filter cannot be tried on the traces that were deleted after examples "
                    f"or replays came from them ({gone:,} in this project). A filter on only "
                    "user.id, session.id, trace_id or span_id reaches those too."
                )
            return self._carry_out(project, origins, result) if confirm else result

    def erase_example(self, example: Ref, dataset: Ref | None, confirm: bool) -> ErasureResult:
        """Erase one example from every version, with its runs. Its spans stay."""
        with self.mutex.hold("An erasure") if confirm else nullcontext():
            origins = Origins(example_ids={self._lineage.find_example(example, dataset)})
            result = _result(self._scopes.following(origins), 0)
            return self._carry_out("", origins, result) if confirm else result

    def warnings(self) -> list[str]:
        if not (self._unused_file and self._unused_file.exists()):
            return []
        return [
            f"{self._unused_file} is not in use, so erasure and retention do not reach its spans. "
            "Delete it once `spanmill migrate-spans` has copied them."
        ]

    def records(self) -> list[ErasureRecord]:
        """Newest first."""
        with self._database.read() as db:
            return [
                ErasureRecord(
                    id=row["id"],
                    project=row["project"],
                    created_at=iso_time(row["created_at"]),
                    compacted_at=row["compacted_at"] and iso_time(row["compacted_at"]),
                    counts=msgspec.json.decode(row["counts"]),
                    finished=row["pending"] is None,
                )
                for row in db.execute("SELECT * FROM erasures ORDER BY id DESC")
            ]

    def resume(self) -> None:
        """Finish what a crash cut short. A full disk must not prevent the server's start."""
        try:
            self.finish_pending()
        except SpanmillError as error:
            log.warning("An erasure is unfinished. `spanmill compact` will finish it. %s", error)

    def finish_pending(self) -> None:
        with self._database.read() as db:
            rows = db.execute("SELECT id, pending FROM erasures WHERE pending NOT NULL").fetchall()
        for record_id, pending in rows:
            scope = self._scopes.following(msgspec.json.decode(pending, type=Origins))
            # Annotations go first, since only the spans tell their sessions.
            self._store.delete_annotations(scope.annotations)
            self._store.logs.remove(scope.waiting_logs)
            self._delete_spans(scope)
            self._finder.after_deletion()
            # Examples go last, when no promotion can read the spans any more.
            with self._database.write() as db:
                self._promoter.discard_prepared()
                self._lineage.erase(scope.origins)
                self.deleted_spans.forget(scope.deleted_spans)
                db.execute("UPDATE erasures SET pending = NULL WHERE id = ?", [record_id])

    def mark_compacted(self) -> None:
        with self._database.write() as db:
            sql = "UPDATE erasures SET compacted_at = ? WHERE compacted_at IS NULL"
            db.execute(sql, [time.time_ns()])

    def _carry_out(self, project: str, origins: Origins, result: ErasureResult) -> ErasureResult:
        if any(result["counts"].values()):
            counts, pending = (msgspec.json.encode(x).decode() for x in (result["counts"], origins))
            with self._database.write() as db:
                result["id"] = db.execute(
                    "INSERT INTO erasures VALUES (NULL, ?, ?, NULL, ?, ?)",
                    (project, time.time_ns(), counts, pending),
                ).lastrowid
        self.finish_pending()
        return result

    def _delete_spans(self, scope: ErasureScope) -> None:
        whole, starts = scope.origins.trace_ids, defaultdict(list)
        for project in {span.project for span in scope.stored_spans if span.trace_id in whole}:
            self._store.delete(project, among("trace_id", whole))
        for span in scope.stored_spans:
            if span.trace_id not in whole:
                starts[span.project, span.trace_id, span.span_id].append(span.start_time)
        for (project, trace, span_id), times in starts.items():
            where = "trace_id == trace and span_id == span and start_time in times"
            self._store.delete(project, expr(where, trace=trace, span=span_id, times=times))


def _result(scope: ErasureScope, matched_traces: int) -> ErasureResult:
    examples, warnings = scope.derived.examples_by_dataset, []
    if scope.origins.copies:
        warnings.append(
            "Other requests used the same trace ids, as happens when an app calls random.seed(). "
            "Their spans stay. Annotations on the shared ids go, since those name no request."
        )
    counts = ErasureCounts(
        traces=len({span.trace_id for span in scope.stored_spans}),
        spans=len(scope.stored_spans),
        annotations=len(set(scope.annotations.values())),
        examples=sum(examples.values()),
        runs=scope.derived.runs,
        evaluations=scope.derived.evaluations,
    )
    if scope.waiting_logs:
        counts["log_records"] = len(scope.waiting_logs)
    return ErasureResult(
        id=None,
        matched_traces=matched_traces,
        counts=counts,
        spans_by_project=dict(Counter(span.project for span in scope.stored_spans)),
        examples_by_dataset=examples,
        warnings=warnings,
    )
