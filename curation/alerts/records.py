"""The tables of alerts, their incidents and their messages.

They hold ids and numbers but no text of any span, which is read when a message is shown or sent.
So what is erased or expires is gone from here too.
"""

import sqlite3
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from curation.contract.alerts import AlertDefinition, MessageFormat

TABLES = """
CREATE TABLE IF NOT EXISTS alerts (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL UNIQUE,
    definition TEXT NOT NULL,
    webhook TEXT,  -- null for a declared alert, whose address stays in the configuration
    format TEXT NOT NULL,
    secret TEXT NOT NULL,
    paused INTEGER NOT NULL DEFAULT 0,
    since INTEGER NOT NULL,  -- the span store's watermark when it began to watch
    created_at INTEGER NOT NULL
);

CREATE TABLE IF NOT EXISTS alert_messages (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    alert_id INTEGER NOT NULL REFERENCES alerts ON DELETE CASCADE,
    webhook_id TEXT NOT NULL,
    definition TEXT NOT NULL,
    is_test INTEGER NOT NULL,
    created_at INTEGER NOT NULL,
    status TEXT NOT NULL DEFAULT 'pending',
    attempts INTEGER NOT NULL DEFAULT 0,
    last_attempt_at INTEGER,
    next_attempt_at INTEGER,
    error TEXT
);
CREATE INDEX IF NOT EXISTS messages_by_alert ON alert_messages (alert_id, id);

CREATE TABLE IF NOT EXISTS alert_incidents (
    alert_id INTEGER NOT NULL REFERENCES alerts ON DELETE CASCADE,
    message_id INTEGER REFERENCES alert_messages ON DELETE CASCADE,  -- null until it is in one
    started_at INTEGER NOT NULL,
    key TEXT NOT NULL,
    value REAL NOT NULL,
    trace_id TEXT,
    span_id TEXT
);
CREATE INDEX IF NOT EXISTS incidents_by_message ON alert_incidents (message_id, alert_id);

-- When each failure group, or the threshold, last met the alert's condition.
CREATE TABLE IF NOT EXISTS alert_sightings (
    alert_id INTEGER NOT NULL REFERENCES alerts ON DELETE CASCADE,
    key TEXT NOT NULL,
    seen_at INTEGER NOT NULL,
    PRIMARY KEY (alert_id, key)
) WITHOUT ROWID"""


@dataclass(frozen=True)
class Alert:
    id: int
    definition: AlertDefinition
    webhook: str | None
    format: MessageFormat
    secret: str
    paused: bool
    since: int
    created_at: int

    @property
    def name(self) -> str:
        return self.definition.name

    @property
    def cursor_name(self) -> str:
        return f"alert {self.name}"

    def __repr__(self) -> str:
        return f"Alert({self.name!r})"  # Without its secrets.


@dataclass(frozen=True)
class Delivery:
    """A message, and how its sending has gone."""

    id: int
    alert_id: int
    webhook_id: str
    definition: AlertDefinition
    """The alert's, when the message was made."""
    is_test: bool
    created_at: int
    status: Literal["pending", "delivered", "failed"]
    attempts: int
    last_attempt_at: int | None
    next_attempt_at: int | None
    error: str | None


class Sighting(NamedTuple):
    """Something that meets an alert's condition. The first of a series is an incident."""

    key: str
    """A failure group's id, or empty for a threshold."""
    value: float
    trace_id: str | None = None
    span_id: str | None = None


def select_alerts(db: sqlite3.Connection) -> list[Alert]:
    """By name."""
    rows = db.execute(
        """SELECT id, definition, webhook, format, secret, paused, since, created_at
           FROM alerts ORDER BY name"""
    )
    return [Alert(**_with_definition(row)) for row in rows]


def select_deliveries(
    db: sqlite3.Connection, where: str, *bound: object, limit: int = -1
) -> list[Delivery]:
    """Newest first."""
    sql = f"SELECT * FROM alert_messages WHERE {where} ORDER BY id DESC LIMIT {limit}"
    return [Delivery(**_with_definition(row)) for row in db.execute(sql, bound)]


def _with_definition(row: sqlite3.Row) -> dict[str, Any]:
    return dict(row) | {"definition": AlertDefinition.model_validate_json(row["definition"])}
