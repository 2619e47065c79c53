"""Judges as they are stored, with what they have done and spent each day."""

import sqlite3
import time
from dataclasses import dataclass

from collector.model.durations import DAY_NS
from collector.store.interface import Annotation
from curation.contract.judges import JudgeCounts, JudgeDefinition


@dataclass(frozen=True)
class StoredJudge:
    id: int
    definition: JudgeDefinition
    from_config: bool
    paused: bool
    created_at: int
    live_after: int
    """The span store's watermark when the judge began. Spans up to it were stored already."""
    backfills: bool
    """It was asked to judge those too."""
    last_check: str | None

    @property
    def name(self) -> str:
        return self.definition.name

    @property
    def cursor_name(self) -> str:
        return f"judge {self.name}"


def select_judges(db: sqlite3.Connection) -> list[StoredJudge]:
    return [
        StoredJudge(
            row["id"],
            JudgeDefinition.model_validate_json(row["definition"]),
            bool(row["from_config"]),
            bool(row["paused"]),
            row["created_at"],
            row["live_after"],
            bool(row["backfills"]),
            row["last_check"],
        )
        for row in db.execute("SELECT * FROM judges ORDER BY name")
    ]


def add_to_today(
    db: sqlite3.Connection,
    judge_id: int,
    *,
    calls: int = 0,
    cost: float | None = None,
    passed: int = 0,
    failed: int = 0,
    skipped: int = 0,
) -> None:
    db.execute(
        """INSERT INTO judge_days VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET
               calls = calls + excluded.calls,
               cost = coalesce(cost + excluded.cost, cost, excluded.cost),
               passed = passed + excluded.passed,
               failed = failed + excluded.failed,
               skipped = skipped + excluded.skipped""",
        (judge_id, _today(), calls, cost, passed, failed, skipped),
    )


def uncount_verdict(db: sqlite3.Connection, judge: StoredJudge, verdict: Annotation) -> None:
    """For a verdict that a new one replaces. Its call was paid for, and so still counts."""
    if verdict.updated_at < judge.created_at:  # An earlier judge of this name gave it.
        return
    column = "passed" if verdict.label == "pass" else "failed"
    db.execute(
        f"""UPDATE judge_days SET {column} = {column} - 1 WHERE judge_id = :judge AND day = (
                SELECT min(day) FROM judge_days
                WHERE judge_id = :judge AND day >= :day AND {column} > 0)""",
        {"judge": judge.id, "day": verdict.updated_at // DAY_NS},
    )


def counts_of(db: sqlite3.Connection, judge_id: int, only_today: bool) -> JudgeCounts:
    calls, cost, passed, failed, skipped = db.execute(
        """SELECT sum(calls), sum(cost), sum(passed), sum(failed), sum(skipped)
           FROM judge_days WHERE judge_id = ? AND day >= ?""",
        (judge_id, _today() if only_today else 0),
    ).fetchone()
    return JudgeCounts(
        calls=calls or 0, cost=cost, passed=passed or 0, failed=failed or 0, skipped=skipped or 0
    )


def calls_left(db: sqlite3.Connection, judge: StoredJudge) -> int:
    """How many more calls today's limits allow, if each costs what today's have on average."""
    today, limits = counts_of(db, judge.id, only_today=True), judge.definition
    left = limits.daily_calls - today["calls"]
    if cost := today["cost"]:
        left = min(left, int((limits.daily_budget - cost) / (cost / today["calls"])))
    return max(left, 0)


def _today() -> int:
    return time.time_ns() // DAY_NS
