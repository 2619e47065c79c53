"""Prompt versions gain what the Phoenix client sent, and experiment runs gain a note."""

import sqlite3


def upgrade_prompts_and_runs(db: sqlite3.Connection) -> None:
    db.execute("ALTER TABLE prompt_versions ADD COLUMN as_sent TEXT")
    db.execute("ALTER TABLE experiment_runs ADD COLUMN note TEXT")
