"""Keeps the vectors of questions, so that each text is embedded once.

A vector gives away much of its text. Each is therefore tied to one span that held the text, and is
pruned when that span has gone.
"""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from collector.analysis.selection import columns
from collector.query.language.parse import expr
from collector.query.select import Query
from collector.store.finder import SpanFinder
from curation.database import Database, insert_rows
from curation.datasets.revisions import each, listed

_TABLE = """
CREATE TABLE IF NOT EXISTS embeddings (
    digest TEXT NOT NULL UNIQUE,  -- of the model and the text
    span_id TEXT NOT NULL,
    start_time INTEGER NOT NULL,
    vector BLOB NOT NULL
)"""


class TextOrigin(NamedTuple):
    """The span that a text was read from."""

    span_id: str
    start_time: int


class VectorCache:
    def __init__(self, database: Database, finder: SpanFinder, capacity: int) -> None:
        database.create_tables(_TABLE)
        self._database, self._finder, self._capacity = database, finder, capacity

    def get(self, digests: Collection[str]) -> dict[str, bytes]:
        sql = f"SELECT digest, vector FROM embeddings WHERE digest IN {each('digests')}"
        with self._database.read() as db:
            return dict(db.execute(sql, {"digests": listed(digests)}).fetchall())

    def put(self, vectors: Mapping[str, tuple[TextOrigin, bytes]]) -> None:
        with self._database.write() as db:
            # Checked under the write lock: an erasure has either removed the span by now, or will
            # prune after this write.
            stored = self._still_stored({origin for origin, _ in vectors.values()})
            known = self.get(vectors)
            rows = [
                (digest, *origin, vector)
                for digest, (origin, vector) in vectors.items()
                if origin in stored and digest not in known
            ]
            insert_rows(db, "embeddings", "?, ?, ?, ?", rows)
            db.execute(
                "DELETE FROM embeddings WHERE rowid <= (SELECT max(rowid) FROM embeddings) - ?",
                [self._capacity],
            )

    def prune(self) -> None:
        """Drop the vectors whose span has been deleted."""
        with self._database.write() as db:  # The lock waits for a `put` that is under way.
            rows = db.execute("SELECT span_id, start_time, rowid FROM embeddings").fetchall()
        origins = {rowid: TextOrigin(span_id, start) for span_id, start, rowid in rows}
        stored = self._still_stored(set(origins.values()))
        if gone := [rowid for rowid, origin in origins.items() if origin not in stored]:
            with self._database.write() as db:
                sql = f"DELETE FROM embeddings WHERE rowid IN {each('gone')}"
                db.execute(sql, {"gone": listed(gone)})

    def _still_stored(self, origins: Collection[TextOrigin]) -> set[TextOrigin]:
        if not origins:
            return set()
        spans, times = map(list, zip(*origins, strict=True))
        where = expr("start_time in times and span_id in spans", spans=spans, times=times)
        rows = self._finder.select(Query(None, where, columns(*TextOrigin._fields)))
        return set(map(TextOrigin, *rows.to_pydict().values()))
