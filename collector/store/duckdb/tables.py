"""DuckDB's tables. None has a key or an index, whose upkeep on random ids grows with the table."""

from collections.abc import Container

import pyarrow as pa
import pyarrow.compute as pc

from collector.model.columns import ColumnType, Hint, columns_of
from collector.model.schema import SpanRow
from collector.store.keyed_tables import ANNOTATIONS, KEYED_TABLES
from collector.store.side_tables import SIDE_TABLES

_SCALARS = {
    pa.string(): "VARCHAR",
    pa.binary(): "BLOB",
    pa.bool_(): "BOOLEAN",
    pa.float64(): "DOUBLE",
    pa.int32(): "INTEGER",
    pa.int64(): "BIGINT",
    pa.uint32(): "UINTEGER",
    pa.uint64(): "UBIGINT",
}
_BY_HINT = {
    Hint.TRACE_ID: "UUID",
    Hint.SPAN_ID: "UBIGINT",
    # zstd stores long text in less time and space than DuckDB's own choice.
    Hint.LONG: "VARCHAR USING COMPRESSION zstd",
}

_STAMPED: dict[str, type] = {**SIDE_TABLES, **KEYED_TABLES}
_ROWS: dict[str, type] = {"spans": SpanRow, **_STAMPED}

# One of span_id, trace_id and session_id is set: target_id, in the type that spans join on.
_ANNOTATIONS_VIEW = f"""
    CREATE VIEW IF NOT EXISTS annotations AS SELECT
        *,
        CASE WHEN target IN ('span', 'document') THEN ('0x' || target_id)::UBIGINT END AS span_id,
        CASE WHEN target = 'trace' THEN target_id::UUID END AS trace_id,
        CASE WHEN target = 'session' THEN target_id END AS session_id
    FROM {ANNOTATIONS}"""


def create_statements() -> str:
    tables = {name: _declared(columns_of(row)) for name, row in _ROWS.items()}
    tables |= {name: f"{tables[name]}, updated_at BIGINT" for name in _STAMPED} | {
        "projects": "name VARCHAR, description VARCHAR",
        "catalog_names": "project VARCHAR, kind VARCHAR, name VARCHAR",
    }
    created = (f"CREATE TABLE IF NOT EXISTS {name} ({own})" for name, own in tables.items())
    return "; ".join([*created, _ANNOTATIONS_VIEW, "CREATE SEQUENCE IF NOT EXISTS writes"])


def insertable(table: str, rows: pa.Table) -> pa.Table:
    """The table's columns, picked by name, in a form that DuckDB casts as it inserts them.

    It reads `0x...` as a number. A cast written in SQL would have to be planned each time.
    """
    columns = {}
    for name, column in columns_of(_ROWS[table]).items():
        is_hex = column.hint is Hint.SPAN_ID and pa.types.is_string(rows[name].type)
        columns[name] = pc.binary_replace_slice(rows[name], 0, 0, "0x") if is_hex else rows[name]
    return pa.table(columns)


def selectable(table: str, only: Container[str] | None = None) -> str:
    """The SQL for the table's columns, or `only` some, with ids as hex text."""
    hex_text = {
        Hint.TRACE_ID: "replace({0}::VARCHAR, '-', '') AS {0}",
        Hint.SPAN_ID: "printf('%016x', {0}) AS {0}",
    }
    return ", ".join(
        hex_text[column.hint].format(name) if column.hint in hex_text else name
        for name, column in columns_of(_ROWS[table]).items()
        if only is None or name in only
    )


def _declared(columns: dict[str, ColumnType]) -> str:
    return ", ".join(f"{name} {_sql_type(column)}" for name, column in columns.items())


def _sql_type(column: ColumnType) -> str:
    if column.item:
        return f"{_sql_type(column.item)}[]"
    if column.members:
        return f"STRUCT({_declared(column.members)})"
    return _BY_HINT[column.hint] if column.hint in _BY_HINT else _SCALARS[column.arrow]
