"""`KeyedTables` on DuckDB."""

from collections.abc import Callable, Collection

import numpy as np
import pyarrow as pa

from collector.store.duckdb.arrow import Connection, registered
from collector.store.duckdb.database import SpanDatabase
from collector.store.duckdb.tables import insertable
from collector.store.keyed_tables import ANNOTATIONS, stamped_schema, wanted_values

StampedWrite = Callable[[int, Callable[[Connection, int], None]], None]
"""Runs a write in a transaction, with the next `updated_at`. So many of those are then used up."""


class DuckDbKeyedTables:
    def __init__(
        self, database: SpanDatabase, write: StampedWrite, on_write: Callable[[str, pa.Table], None]
    ) -> None:
        self._database, self._write, self._on_write = database, write, on_write

    def read(
        self,
        table: str,
        columns: Collection[str] | None = None,
        updated_after: int = 0,
        **among: Collection[object],
    ) -> pa.Table:
        conditions, tables = ["updated_at > ?"], {}
        parameters: list[object] = [updated_after]
        for name, values in among.items():
            wanted = wanted_values(table, name, values)
            if wanted.num_rows == 1:  # which spares the planner a join
                conditions.append(f"{name} = ?")
                parameters += values
            else:
                conditions.append(f"{name} IN (FROM wanted_{name})")
                tables[f"wanted_{name}"] = wanted
        sql = f"""
            SELECT {", ".join(columns or stamped_schema(table).names)} FROM {table}
            WHERE {" AND ".join(conditions)} ORDER BY updated_at"""
        return self._database.read(sql, parameters, tables)

    def upsert(self, table: str, rows: pa.Table) -> None:
        def replace(connection: Connection, first_stamp: int) -> None:
            has_stamps = "updated_at" in rows.column_names
            stamps = rows["updated_at"] if has_stamps else [first_stamp + np.arange(len(rows))]
            given = insertable(table, rows).append_column("updated_at", stamps)
            self._on_write(table, rows)
            with registered(connection, {"given": given}):
                connection.execute(f"""
                    DELETE FROM {table} WHERE id IN (SELECT id FROM given);
                    INSERT INTO {table} FROM given""")

        if rows.num_rows:
            self._write(rows.num_rows if table == ANNOTATIONS else 0, replace)

    def remove(self, table: str, ids: Collection[int]) -> None:
        if ids:
            doomed = {"doomed": wanted_values(table, "id", ids)}
            with self._database.transaction() as connection, registered(connection, doomed):
                connection.execute(f"DELETE FROM {table} WHERE id IN (FROM doomed)")
