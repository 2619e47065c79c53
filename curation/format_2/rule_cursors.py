"""Moves each rule's cursor to the table that all followers share."""

import sqlite3

from curation.cursors import TABLE


def upgrade_rule_cursors(db: sqlite3.Connection) -> None:
    db.executescript(f"""
        {TABLE};
        INSERT INTO cursors SELECT 'rule ' || id, cursor, cursor FROM rules;
        ALTER TABLE rules DROP COLUMN cursor;
        ALTER TABLE rules DROP COLUMN revision;
        ALTER TABLE rules DROP COLUMN error;
        ALTER TABLE rules ADD COLUMN missed INTEGER NOT NULL DEFAULT 0""")
