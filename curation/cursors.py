"""Followers' cursors, kept in SQLite so that a consumer can save one with its results."""

from collector.follow.cursors import Cursor
from curation.database import Database

TABLE = """
CREATE TABLE IF NOT EXISTS cursors (
    name TEXT PRIMARY KEY, rooted INTEGER NOT NULL, rootless INTEGER NOT NULL
)"""


class StoredCursors:
    def __init__(self, database: Database) -> None:
        database.create_tables(TABLE)
        self._database = database

    def load(self, name: str) -> Cursor | None:
        with self._database.read() as db:
            row = db.execute("SELECT rooted, rootless FROM cursors WHERE name = ?", [name])
            return next((Cursor(*found) for found in row), None)

    def save(self, name: str, cursor: Cursor) -> None:
        with self._database.write() as db:
            db.execute("REPLACE INTO cursors VALUES (?, ?, ?)", (name, *cursor))

    def delete(self, name: str) -> None:
        with self._database.write() as db:
            db.execute("DELETE FROM cursors WHERE name = ?", [name])

    def highest(self) -> int:
        """No new write may be stamped at or below this, whatever the clock says."""
        with self._database.read() as db:
            query = "SELECT coalesce(max(max(rooted, rootless)), 0) FROM cursors"
            return int(db.execute(query).fetchone()[0])
