"""Copies what is stored into a new file, for a backup or to leave deleted rows behind."""

from collections.abc import Callable
from pathlib import Path
from typing import Self

import pyarrow as pa

from collector.disk import room_beside
from collector.errors import UnavailableError
from collector.store.duckdb.arrow import insert
from collector.store.duckdb.database import SpanDatabase
from collector.store.duckdb.files import remove_database
from collector.store.duckdb.sparse import waiting_logs_in_steps
from collector.store.duckdb.statements import delete_arrivals
from collector.store.duckdb.tables import insertable, selectable
from collector.store.finder import arrivals_in_chunks
from collector.store.keyed_tables import KEYED_TABLES, WAITING_LOGS
from collector.store.limits import QueryLimits
from collector.store.names import Names
from collector.store.side_tables import SIDE_TABLES

_STEP_ROWS = 8192
_STEP_BYTES = 16 * 2**20

_END_OF_STEP = f"""
    SELECT max(arrival) FROM (
        SELECT arrival, sum(size) OVER (ORDER BY arrival) - size AS bytes_before FROM (
            SELECT arrival, size FROM spans WHERE arrival > ? AND arrival <= ?
            ORDER BY arrival LIMIT {_STEP_ROWS}
        )
    ) WHERE bytes_before < {_STEP_BYTES}
"""


class Copy:
    """Copies what is stored into a new DuckDB file.

    It goes in short steps, and has a DuckDB of its own, whose trouble cannot reach ingest.

    No span may be deleted meanwhile. Unless the block ends well, the new file is removed.
    """

    def __init__(self, source: SpanDatabase, path: Path) -> None:
        self._source, self._path = source, path
        self._names = Names()
        self._copied = 0

    def __enter__(self) -> Self:
        self._check_room()
        remove_database(self._path)
        self._target = SpanDatabase(self._path, QueryLimits())
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        self._target.close()
        if failure:
            remove_database(self._path)

    def add_spans(self, until: int, convert: Callable[[pa.Table], pa.Table] | None = None) -> None:
        """Those not yet copied, up to an arrival. The catalog is made anew from them."""
        ids = selectable("spans", only=("trace_id", "span_id", "parent_id"))
        columns = f"* REPLACE ({ids})" if convert else "*"
        sql = f"SELECT {columns} FROM spans WHERE arrival > ? AND arrival <= ?"
        while end := self._source.read(_END_OF_STEP, [self._copied, until])[0][0].as_py():
            self._check_room()
            spans = self._source.read(sql, [self._copied, end])
            self._insert(convert(spans) if convert else spans)
            self._copied = end

    def renew_spans(self, since: int) -> None:
        """Copy again those that got log records after a watermark."""
        sql = "SELECT arrival, size FROM spans WHERE updated_at > ? AND updated_at > arrival"
        for arrivals in arrivals_in_chunks(self._source.read(sql, [since])):
            wanted = pa.table({"arrival": arrivals})
            with self._target.write() as connection:
                delete_arrivals(connection, wanted["arrival"])
            sql = "FROM spans WHERE updated_at > ? AND arrival IN (FROM wanted)"
            self._insert(self._source.read(sql, [since], {"wanted": wanted}))

    def add_other_tables(self) -> None:
        for table in ("projects", *KEYED_TABLES, *SIDE_TABLES):
            is_wide = table == WAITING_LOGS
            for step in waiting_logs_in_steps(self._source) if is_wide else [f"FROM {table}"]:
                rows = self._source.read(step)
                with self._target.write() as connection:
                    connection.from_arrow(rows).insert_into(table)

    def finish(self) -> None:
        """Leave one file, complete and on disk."""
        with self._target.write() as connection:
            connection.execute(
                "INSERT INTO projects SELECT DISTINCT project, NULL FROM spans"
                " WHERE project NOT IN (SELECT name FROM projects)"
            )
            connection.execute("CHECKPOINT")
        self._target.close()

    def _insert(self, spans: pa.Table) -> None:
        with self._target.transaction() as connection, self._names.saving(spans) as names:
            insert(connection, "catalog_names", names)
            connection.from_arrow(insertable("spans", spans)).insert_into("spans")

    def _check_room(self) -> None:
        if room_beside(self._path) <= 0:
            raise UnavailableError(
                "The data folder's disk has no room for a copy of the spans. Free some space."
            )
