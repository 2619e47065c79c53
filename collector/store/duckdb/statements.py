"""The SQL that changes DuckDB's tables. What reads them comes from `collector.query`."""

import pyarrow as pa
import pyarrow.compute as pc

from collector.model.schema import IDENTITY
from collector.store.duckdb.arrow import Connection, registered
from collector.store.duckdb.tables import insertable
from collector.store.keyed_tables import ANNOTATIONS
from collector.store.resends import StoredCopies, stored_copies
from collector.store.side_tables import JUDGE_IDENTIFIER, SIDE_TABLES

# An annotation's target is whichever of these it has.
_TARGET_COLUMNS = ("span_id", "trace_id", "session_id")
_FEW = 64
_IDENTITY = ", ".join(IDENTITY)


def replace_side_rows(connection: Connection, table: str, rows: pa.Table, stamp: int) -> None:
    starts = pc.min_max(rows["start_time"])
    in_range = f"start_time BETWEEN {starts['min']} AND {starts['max']}"
    same = " AND ".join(f"stored.{name} = given.{name}" for name in SIDE_TABLES[table].key)
    given = """(
        SELECT * REPLACE (trace_id::UUID AS trace_id, span_id::UBIGINT AS span_id) FROM sent
    ) AS given"""
    with registered(connection, {"sent": insertable(table, rows)}):
        connection.execute(f"""
            DELETE FROM {table} AS stored USING {given} WHERE stored.{in_range} AND {same};
            INSERT INTO {table} SELECT given.*, {stamp} FROM {given}
            SEMI JOIN (FROM spans WHERE {in_range}) USING ({_IDENTITY})""")


def annotated(condition: str) -> str:
    """The traces with an annotation, of the spans that meet a condition. `$1` is their project."""
    return " UNION ".join(
        f"SELECT trace_id FROM spans WHERE {condition} AND {column} IN ("
        f"SELECT {column} FROM annotations WHERE project = $1 AND {column} IS NOT NULL"
        f" AND identifier != '{JUDGE_IDENTIFIER}')"
        for column in _TARGET_COLUMNS
    )


def copies_of(connection: Connection, spans: pa.Table) -> StoredCopies:
    """A resend has the start time of its first copy, so zone maps keep the search short."""
    starts, span_ids = spans["start_time"].to_numpy(), spans["span_id"]
    if spans.num_rows <= _FEW:
        tables, ids = {}, ", ".join(str(int(span_id, 16)) for span_id in span_ids.to_pylist())
    else:
        tables = {"sent": spans.select(["span_id"])}
        ids = "SELECT ('0x' || span_id)::UBIGINT FROM sent"
    with registered(connection, tables):
        rows = connection.sql(f"""
            SELECT
                project, replace(trace_id::VARCHAR, '-', ''), printf('%016x', span_id), start_time,
                log_records, arrival
            FROM spans
            WHERE start_time BETWEEN {starts.min()} AND {starts.max()} AND span_id IN ({ids})
        """).to_arrow_table()
    return stored_copies(rows)


def delete_arrivals(connection: Connection, arrivals: pa.ChunkedArray) -> None:
    """Only the spans' own rows, which are about to be stored again."""
    first, last = pc.min_max(arrivals).values()
    with registered(connection, {"replaced": pa.table({"arrival": arrivals})}):
        connection.execute(
            f"DELETE FROM spans WHERE arrival BETWEEN {first} AND {last}"
            " AND arrival IN (FROM replaced)"
        )


def delete_spans(connection: Connection, project: str, condition: str) -> int:
    """Annotations go with their last target. Call it in a transaction."""
    for column in _TARGET_COLUMNS:
        annotated = f"FROM annotations WHERE project = $1 AND {column}"
        connection.execute(
            f"""
            DELETE FROM {ANNOTATIONS} WHERE id IN (SELECT id {annotated} IN (
                SELECT {column} FROM spans
                WHERE project = $1 AND {column} IN (SELECT {column} {annotated} IS NOT NULL)
                GROUP BY {column} HAVING bool_and({condition})
            ))""",
            [project],
        )
    return delete_rows(connection, f"project = $1 AND {condition}", [project])


def delete_rows(connection: Connection, condition: str, parameters: list[str]) -> int:
    """Delete spans with their rows in the side tables. Call it in a transaction."""
    doomed = f"FROM spans WHERE {condition}"
    for table in SIDE_TABLES:
        sql = f"DELETE FROM {table} WHERE ({_IDENTITY}) IN (SELECT {_IDENTITY} {doomed})"
        connection.execute(sql, parameters)
    return int(connection.execute(f"DELETE {doomed}", parameters).fetchall()[0][0])
