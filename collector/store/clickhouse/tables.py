"""The tables, on one server or on a cluster.

On a cluster, spans are sharded by trace id and replicated within their shard. The other tables are
small, and an annotation does not know its trace, so every server has all of them.
"""

from collections.abc import Iterator

import pyarrow as pa

from collector.model.schema import SPANS

NODE_MACRO = "spanmill_node"
MOST_NODES = 244
"""So many servers, each with 4,096 numbers a millisecond, fit in a millisecond's nanoseconds."""

_NEVER_NULL = {
    *("trace_id", "span_id", "name", "start_time", "end_time", "status_message", "size"),
    *("attribute_types", "trace_state"),
}
_EVENT = (
    "Tuple(name String, time UInt64, attribute_keys Array(String),"
    " attribute_values Array(Nullable(String)), attribute_types String, dropped_attributes UInt32)"
)
_TYPES = {
    **dict.fromkeys(
        ("project", "span_kind", "status_code", "resource", "scope"), "LowCardinality(String)"
    ),
    "attribute_keys": "Array(LowCardinality(String))",
    "attribute_values": "Array(Nullable(String))",
    "events": f"Array({_EVENT})",
}

_DURABLE = """
    fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1,
    min_compressed_bytes_to_fsync_after_fetch = 1"""
# Merged parts are synced, so their sources need not linger. Compaction waits until they are gone.
_TIDY = "old_parts_lifetime = 0, cleanup_delay_period_random_add = 0"


def create_statements(database: str, cluster: str | None) -> Iterator[str]:
    """Each can be repeated. `shared` is made last."""
    on_cluster, tidy_s = on(cluster), 10 if cluster else 1
    node = f"toInt64(getMacro('{NODE_MACRO}'))" if cluster else "0"
    # The server's clock in whole milliseconds, and its counter. Both calls give the same id.
    stamp = (
        "toInt64(bitShiftRight(generateSnowflakeID(), 22) * 1000000"
        f" + bitAnd(generateSnowflakeID(), 4095) * {MOST_NODES}) + {node}"
    )

    def table(name: str, columns: str, key: str, version: str = "") -> str:
        engine, arguments = "ReplacingMergeTree", [version] if version else []
        if cluster:
            group = "{shard}" if name == "spans" else "all"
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

    yield f"CREATE DATABASE IF NOT EXISTS {database} {on_cluster} ENGINE = Atomic"
    sent = ", ".join(f"{column.name} {_type_of(column)} CODEC(ZSTD(1))" for column in SPANS)
    # Of two copies that slip past each other's check for resends, the earlier one stays.
    yield table(
        "spans",
        f"""{sent},
        arrival Int64 DEFAULT {stamp} CODEC(Delta, ZSTD(1)),
        earliness UInt64 MATERIALIZED bitNot(toUInt64(arrival)) CODEC(Delta, ZSTD(1)),
        INDEX by_arrival arrival TYPE minmax GRANULARITY 1,
        INDEX by_trace trace_id TYPE bloom_filter(0.001) GRANULARITY 1,
        INDEX by_span span_id TYPE bloom_filter(0.001) GRANULARITY 1,
        INDEX by_session session_id TYPE bloom_filter(0.001) GRANULARITY 1""",
        "project, start_time, trace_id, span_id",
        "earliness",
    )
    if cluster:
        # New spans leave `arrival` to the server that stores them. Migrated ones bring theirs.
        for name, columns in (("new_spans", sent), ("migrated_spans", f"{sent}, arrival Int64")):
            yield f"""
                CREATE TABLE IF NOT EXISTS {database}.{name} {on_cluster} ({columns})
                ENGINE = Distributed('{cluster}', '{database}', 'spans', cityHash64(trace_id))"""
    yield table(
        "annotations",
        f"""id Int64, target LowCardinality(String), target_id String, position Nullable(Int32),
        name String, identifier String, annotator_kind String, label Nullable(String),
        score Nullable(Float64), explanation Nullable(String), metadata String, source String,
        updated_at Int64 DEFAULT {stamp}, first_at Nullable(Int64),
        created_at Int64 ALIAS coalesce(first_at, updated_at),
        INDEX by_update updated_at TYPE minmax GRANULARITY 1""",
        "target, target_id, id",
    )
    yield table("names", "id Int64, project Nullable(String), kind String, name String", "id")
    yield table("projects", "id Int64, name String, description Nullable(String)", "id")
    yield table("shared", "name String, value String", "name")


def on(cluster: str | None) -> str:
    return f"ON CLUSTER '{cluster}'" if cluster else ""


def _type_of(column: pa.Field) -> str:
    if column.name in _TYPES:
        return _TYPES[column.name]
    plain = "Int64" if pa.types.is_integer(column.type) else "String"
    return plain if column.name in _NEVER_NULL else f"Nullable({plain})"
