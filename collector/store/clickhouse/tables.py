"""The tables, on one server or on a cluster.

On a cluster, spans are sharded by trace id and replicated within their shard. The other tables are
small, and an annotation does not know its trace, so every server has all of them.
"""

from collections.abc import Iterator

import pyarrow as pa

from collector.model.columns import ColumnType, Hint, columns_of
from collector.model.schema import IDENTITY, STORE_TIMES, SpanRow
from collector.store.keyed_tables import KEYED_TABLES
from collector.store.side_tables import SIDE_TABLES

SCHEMA_VERSION = 2
"""It is the comment of the table `shared`, which is made last. Version 1 has no comment."""

NODE_MACRO = "spanmill_node"
MOST_NODES = 244
"""So many servers, each with 4,096 numbers a millisecond, fit in a millisecond's nanoseconds."""

SHARDED_TABLES = ("spans", *SIDE_TABLES)
BY_UPDATE = "by_update updated_at TYPE minmax GRANULARITY 1"

_SCALARS = {
    pa.string(): "String",
    pa.binary(): "String",
    pa.bool_(): "Bool",
    pa.float64(): "Float64",
    pa.int32(): "Int32",
    pa.int64(): "Int64",
    pa.uint32(): "UInt32",
    pa.uint64(): "UInt64",
}
_SPAN_KEY = "project, start_time, trace_id, span_id"
# Of two copies of a span, the one with more log records stays, and of two with none the earlier.
_PRECEDENCE = (
    "if(log_records > 0, bitNot(toUInt64(4294967295 - log_records)), bitNot(toUInt64(arrival)))"
)

_DURABLE = """
    fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1,
    min_compressed_bytes_to_fsync_after_fetch = 1"""
# Merged parts are synced, so their sources need not linger. Compaction waits until they are gone.
_TIDY = "old_parts_lifetime = 0, cleanup_delay_period_random_add = 0"


def span_columns(cluster: str | None) -> dict[str, str]:
    """The definition of each column of the table `spans`, in order."""
    stamp, counter = _stamp(cluster), "CODEC(Delta, ZSTD(1))"
    return _written_columns(SpanRow) | {
        "arrival": f"Int64 DEFAULT {stamp} {counter}",
        "updated_at": f"Int64 DEFAULT if(log_records > 0, {stamp}, arrival) {counter}",
        "earliness": f"UInt64 MATERIALIZED {_PRECEDENCE} {counter}",
    }


def create_statements(database: str, cluster: str | None) -> Iterator[str]:
    """Each can be repeated."""
    on_cluster, tidy_s, stamp = on(cluster), 10 if cluster else 1, _stamp(cluster)

    def table(name: str, columns: str, key: str, version: str = "") -> str:
        engine, arguments = "ReplacingMergeTree", [version] if version else []
        if cluster:
            group = "{shard}" if name in SHARDED_TABLES else "all"
            path = f"/clickhouse/tables/{cluster}/{database}/{name}/{group}"
            engine, arguments = (
                f"Replicated{engine}",
                [f"'{path}'", "'{shard}-{replica}'", *arguments],
            )
        return f"""
            CREATE TABLE IF NOT EXISTS {database}.{name} {on_cluster} ({columns})
            ENGINE = {engine}({", ".join(arguments)}) ORDER BY ({key})
            SETTINGS {_DURABLE}, {_TIDY},
                cleanup_delay_period = {tidy_s}, max_cleanup_delay_period = {tidy_s}"""

    def distributed(name: str, columns: dict[str, str], behind: str) -> Iterator[str]:
        if cluster:
            yield f"""
                CREATE TABLE IF NOT EXISTS {database}.{name} {on_cluster} ({_declared(columns)})
                ENGINE = Distributed('{cluster}', '{database}', '{behind}', cityHash64(trace_id))"""

    yield f"CREATE DATABASE IF NOT EXISTS {database} {on_cluster} ENGINE = Atomic"
    yield table(
        "spans",
        f"""{_declared(span_columns(cluster))},
        INDEX by_arrival arrival TYPE minmax GRANULARITY 1,
        INDEX by_trace trace_id TYPE bloom_filter(0.001) GRANULARITY 1,
        INDEX by_span span_id TYPE bloom_filter(0.001) GRANULARITY 1,
        INDEX by_session session_id TYPE bloom_filter(0.001) GRANULARITY 1,
        INDEX {BY_UPDATE}""",
        _SPAN_KEY,
        "earliness",
    )
    # New spans leave `arrival` to the server that stores them. Rewritten ones bring theirs.
    sent = _written_columns(SpanRow)
    yield from distributed("new_spans", sent, "spans")
    yield from distributed("migrated_spans", sent | {"arrival": "Int64"}, "spans")
    stamped = f"updated_at Int64 DEFAULT {stamp}, INDEX {BY_UPDATE}"
    for name, row in SIDE_TABLES.items():
        key = ", ".join([_SPAN_KEY, *row.key[len(IDENTITY) :]])
        yield table(name, f"{_declared(_written_columns(row))}, {stamped}", key)
        yield from distributed(f"new_{name}", _written_columns(row), name)
    for name, keyed in KEYED_TABLES.items():
        yield table(
            name, f"{_declared(_written_columns(keyed))}, {stamped}", ", ".join(keyed.sort_key)
        )
    yield table("names", "id Int64, project Nullable(String), kind String, name String", "id")
    yield table("projects", "id Int64, name String, description Nullable(String)", "id")
    yield table("shared", "name String, value String", "name") + f" COMMENT '{SCHEMA_VERSION}'"


def on(cluster: str | None) -> str:
    return f"ON CLUSTER '{cluster}'" if cluster else ""


def _stamp(cluster: str | None) -> str:
    """The server's clock in whole milliseconds, and its counter. Both calls give the same id."""
    node = f"toInt64(getMacro('{NODE_MACRO}'))" if cluster else "0"
    return (
        "toInt64(bitShiftRight(generateSnowflakeID(), 22) * 1000000"
        f" + bitAnd(generateSnowflakeID(), 4095) * {MOST_NODES}) + {node}"
    )


def _written_columns(row: type) -> dict[str, str]:
    # Narrow integers are widened, so that a filter's arithmetic on them cannot overflow.
    widened = ColumnType(pa.int64(), nullable=True)
    return {
        name: f"{_sql_type(widened if _is_narrow(column) else column)} CODEC(ZSTD(1))"
        for name, column in columns_of(row).items()
        if name not in STORE_TIMES
    }


def _is_narrow(column: ColumnType) -> bool:
    return column.arrow in (pa.int32(), pa.uint32())


def _declared(columns: dict[str, str]) -> str:
    return ", ".join(f"{name} {definition}" for name, definition in columns.items())


def _sql_type(column: ColumnType) -> str:
    if column.item:
        return f"Array({_sql_type(column.item)})"
    if column.members:
        return f"Tuple({_declared({n: _sql_type(own) for n, own in column.members.items()})})"
    plain = f"Nullable({_SCALARS[column.arrow]})" if column.nullable else _SCALARS[column.arrow]
    return f"LowCardinality({plain})" if column.hint is Hint.FEW_VALUES else plain
