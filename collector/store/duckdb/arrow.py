"""Handing Arrow tables and rows to a DuckDB connection."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

import duckdb
import pyarrow as pa

Connection = duckdb.DuckDBPyConnection


@contextmanager
def registered(connection: Connection, tables: Mapping[str, pa.Table]) -> Iterator[None]:
    """Let SQL read Arrow tables by name."""
    for name, table in tables.items():
        connection.register(name, table)
    try:
        yield
    finally:
        for name in tables:
            with suppress(duckdb.Error):  # It fails with the database, whose error says why.
                connection.unregister(name)


def insert(connection: Connection, table: str, rows: Sequence[tuple[str | None, ...]]) -> None:
    if rows:
        columns = [pa.array(column, pa.string()) for column in zip(*rows, strict=True)]
        names = [str(place) for place in range(len(columns))]
        connection.from_arrow(pa.table(columns, names)).insert_into(table)


def insert_in_one_pass(connection: Connection, table: str, rows: pa.Table) -> None:
    """A parallel insert copies the rows once more to keep their order. The join prevents it."""
    if rows:
        sql = f"INSERT INTO {table} SELECT given.* FROM given POSITIONAL JOIN (SELECT 1)"
        with registered(connection, {"given": rows}):
            connection.execute(sql).fetchall()
