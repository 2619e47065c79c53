"""Rules and their history as the database holds them."""

import sqlite3
import time
from dataclasses import dataclass
from typing import Literal

import msgspec

from curation.contract.promotions import PromotionCounts, RuleDefinition
from curation.contract.rules import RuleStatus
from curation.promotion.report import PromotionReport

TABLES = """
CREATE TABLE IF NOT EXISTS rules (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL UNIQUE,
    definition TEXT NOT NULL,
    dataset_id INTEGER NOT NULL,  -- no foreign key: the rule outlives its dataset, to say so
    origin TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    paused INTEGER NOT NULL DEFAULT 0,
    added INTEGER NOT NULL DEFAULT 0,
    last_added_at INTEGER,
    missed INTEGER NOT NULL DEFAULT 0
);
CREATE TABLE IF NOT EXISTS rule_runs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    rule_id INTEGER NOT NULL REFERENCES rules ON DELETE CASCADE,
    run TEXT NOT NULL
);
CREATE INDEX IF NOT EXISTS runs_by_rule ON rule_runs (rule_id, id)
"""
_LISTED_EXAMPLES = 100

Origin = Literal["api", "config", "retired"]
"""`retired`: the configuration declared it once, and no longer does."""


@dataclass(frozen=True)
class Rule:
    id: int
    definition: RuleDefinition
    dataset_id: int
    origin: Origin
    created_at: int
    paused: bool
    added: int
    last_added_at: int | None
    missed: int
    error: str | None = None

    @property
    def name(self) -> str:
        return self.definition.name

    @property
    def cursor_name(self) -> str:
        return f"rule {self.id}"

    @property
    def lost_dataset(self) -> str:
        """Its error once its dataset is gone."""
        return (
            f"The dataset {self.definition.dataset!r} was deleted. "
            "Resume the rule to start it anew, or delete the rule."
        )

    @property
    def losses(self) -> list[str]:
        """A warning, if it has missed spans."""
        spans = "1 matching span" if self.missed == 1 else f"{self.missed:,} matching spans"
        warning = f"Retention removed {spans} while the rule {self.name!r} was not active."
        return [warning] if self.missed else []

    @property
    def room(self) -> int | None:
        return None if self.definition.cap is None else max(0, self.definition.cap - self.added)

    @property
    def status(self) -> RuleStatus:
        if self.origin == "retired":
            return "retired"
        if self.paused:
            return "paused"
        if self.room == 0:
            return "full"
        return "failing" if self.error else "active"

    @property
    def runs(self) -> bool:
        return self.status in ("active", "failing")


@dataclass(frozen=True)
class Run:
    """A round in which a rule changed its dataset."""

    id: int
    at: int
    version_id: int
    version_number: int
    counts: PromotionCounts
    needs_review: int
    masked: int
    truncated: int
    example_keys: list[str]
    """The first hundred that it added. The version's diff has them all."""


def select_rules(db: sqlite3.Connection, name: str | None = None) -> list[Rule]:
    rows = db.execute("SELECT * FROM rules WHERE ?1 IS NULL OR name = ?1 ORDER BY name", [name])
    return [
        Rule(rule_id, RuleDefinition.model_validate_json(definition), *rest)
        for rule_id, _, definition, *rest in rows
    ]


def record_run(db: sqlite3.Connection, rule: Rule, report: PromotionReport) -> None:
    added = report.counts["added"]
    now, version = time.time_ns(), report.admission.version
    if version is None or not (added or report.counts["duplicate"] or report.admission.updated):
        return
    run = {
        "at": now,
        "version_id": version.id,
        "version_number": version.number,
        "counts": report.counts,
        "needs_review": report.needs_review,
        "masked": report.masked.total(),
        "truncated": len(report.truncated),
        "example_keys": [new.content.key for new in report.admission.added[:_LISTED_EXAMPLES]],
    }
    db.execute(
        "INSERT INTO rule_runs VALUES (NULL, ?, ?)", (rule.id, msgspec.json.encode(run).decode())
    )
    if added:
        db.execute(
            "UPDATE rules SET added = added + ?, last_added_at = ? WHERE id = ?",
            (added, now, rule.id),
        )


def select_runs(db: sqlite3.Connection, rule: Rule, before: int | None, limit: int) -> list[Run]:
    rows = db.execute(
        """SELECT json_set(run, '$.id', id) FROM rule_runs
           WHERE rule_id = ?1 AND (?2 IS NULL OR id < ?2) ORDER BY id DESC LIMIT ?3""",
        (rule.id, before, limit),
    )
    return [msgspec.json.decode(row[0], type=Run) for row in rows]
