"""The spans that wait for one judge's verdict, in a durable queue that serves the newest first."""

import time
from collections.abc import Iterable
from typing import NamedTuple

from collector.store.side_tables import SpanKey
from curation.database import Database
from curation.judges.records import StoredJudge, add_to_today

MOST_REFUSALS = 3
_FEWEST_KEPT = 10_000
_FIRST_RETRY_S, _LONGEST_RETRY_S = 1, 900


class QueuedSpan(NamedTuple):
    id: int
    key: SpanKey
    arrival: int


class JudgeQueue:
    def __init__(self, database: Database, judge: StoredJudge) -> None:
        self._database, self._judge = database, judge

    def add(self, spans: Iterable[tuple[str, str, int, int]]) -> None:
        """Each is a trace id, span id, start time and arrival.

        Where traffic outruns the budget, the oldest live spans make room. A backfill is kept whole.
        """
        judge = self._judge
        with self._database.write() as db:
            db.executemany(
                """INSERT OR IGNORE INTO judge_queue
                   (judge_id, trace_id, span_id, start_time, arrival) VALUES (?, ?, ?, ?, ?)""",
                ((judge.id, *span) for span in spans),
            )
            dropped = db.execute(
                """DELETE FROM judge_queue WHERE id IN (
                       SELECT id FROM judge_queue WHERE judge_id = ? AND arrival > ?
                       ORDER BY arrival DESC LIMIT -1 OFFSET ?)""",
                (judge.id, judge.live_after, max(_FEWEST_KEPT, judge.definition.daily_calls)),
            ).rowcount
            if dropped:
                add_to_today(db, judge.id, skipped=dropped)

    def due(self, limit: int) -> list[QueuedSpan]:
        with self._database.read() as db:
            rows = db.execute(
                """SELECT id, trace_id, span_id, start_time, arrival FROM judge_queue
                   WHERE judge_id = ? AND due_at <= ? ORDER BY arrival DESC LIMIT ?""",
                (self._judge.id, time.time(), limit),
            )
            return [QueuedSpan(row[0], (row[1], row[2], row[3]), row[4]) for row in rows]

    def remove(self, spans: Iterable[QueuedSpan]) -> None:
        with self._database.write() as db:
            db.executemany("DELETE FROM judge_queue WHERE id = ?", [(span.id,) for span in spans])

    def postpone(self, span: QueuedSpan, refused: bool) -> None:
        """Wait out a provider's trouble. A `refused` span is tried again at once, a few times."""
        with self._database.write() as db:
            db.execute(
                """UPDATE judge_queue SET attempts = attempts + 1, refusals = refusals + :refused,
                       due_at = CASE WHEN refusals + :refused < :most
                           THEN :now + min(:first << min(attempts, 20), :longest) END
                   WHERE id = :id""",
                {"id": span.id, "refused": refused, "most": MOST_REFUSALS, "now": time.time()}
                | {"first": 0 if refused else _FIRST_RETRY_S, "longest": _LONGEST_RETRY_S},
            )

    def retry_all(self) -> None:
        with self._database.write() as db:
            db.execute(
                """UPDATE judge_queue SET attempts = 0, refusals = 0, due_at = 0
                   WHERE judge_id = ? AND attempts > 0""",
                [self._judge.id],
            )

    def clear(self) -> None:
        with self._database.write() as db:
            db.execute("DELETE FROM judge_queue WHERE judge_id = ?", [self._judge.id])

    def sizes(self) -> tuple[int, int]:
        """How many wait, and how many the judge has given up on."""
        with self._database.read() as db:
            query = "SELECT count(due_at), count(*) FROM judge_queue WHERE judge_id = ?"
            waiting, queued = db.execute(query, [self._judge.id]).fetchone()
            return waiting, queued - waiting
