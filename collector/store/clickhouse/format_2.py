"""Upgrades a ClickHouse database from schema version 1.

Every step can be repeated and the version is raised last, so a run that was cut short starts again.
"""

import logging
from collections.abc import Callable, Iterator
from itertools import pairwise

import pyarrow as pa

from collector.model.schema import STORED_SPANS
from collector.store.annotations import Annotations, annotations_from_format_1
from collector.store.clickhouse.servers import Servers
from collector.store.clickhouse.tables import BY_UPDATE, create_statements, span_columns
from collector.store.finder import arrivals_in_chunks

log = logging.getLogger(__name__)

_STEP_SPANS = 200_000


def upgrade_clickhouse(
    servers: Servers,
    upgrade_spans: Callable[[pa.Table], pa.Table],
    restore_spans: Callable[[pa.Table], None],
    annotations: Annotations,
) -> None:
    log.info("Upgrading the tables of %s. Every span is rewritten once.", servers.address)
    _change_tables(servers)
    for rows in _old_spans(servers):
        # Of two rows with the same key and arrival, ClickHouse keeps the one inserted last.
        restore_spans(upgrade_spans(rows))
    old = f"{servers.database}.annotations"
    if servers.read(f"EXISTS TABLE {old}")[0][0].as_py():
        rows = servers.scan(f"SELECT * EXCEPT first_at, created_at FROM {old}")
        annotations.adopt(annotations_from_format_1(rows))
        # A dropped table's files stay for some minutes, where a compaction would not reach them.
        for statement in ("TRUNCATE", "DROP"):
            servers.run(f"{statement} TABLE {old} {servers.on_cluster}")
    servers.run(f"ALTER TABLE {servers.database}.shared {servers.on_cluster} MODIFY COMMENT '2'")


def _change_tables(servers: Servers) -> None:
    database, on_cluster = servers.database, servers.on_cluster
    columns = span_columns(servers.cluster)
    changes = [
        f"ADD COLUMN IF NOT EXISTS {name} {columns[name]} AFTER {before}"
        for before, name in pairwise(columns)
    ]
    for change in (
        ", ".join(changes),
        f"MODIFY COLUMN earliness {columns['earliness']}",
        f"ADD INDEX IF NOT EXISTS {BY_UPDATE} AFTER by_session",
    ):
        servers.run(f"ALTER TABLE {database}.spans {on_cluster} {change}")
    for distributed in ("new_spans", "migrated_spans"):
        servers.run(f"DROP TABLE IF EXISTS {database}.{distributed} {on_cluster}")
    for statement in create_statements(database, servers.cluster):
        servers.run(statement)


def _old_spans(servers: Servers) -> Iterator[pa.Table]:
    spans, after = f"{servers.database}.spans", 0
    while True:
        first = f"ORDER BY arrival LIMIT {_STEP_SPANS}"
        own = f"SELECT arrival, size FROM {spans} WHERE arrival > {after} {first}"
        located = servers.scan(f"SELECT * FROM {servers.on_shards(own)} {first}")
        if not located.num_rows:
            return
        for arrivals in arrivals_in_chunks(located):
            own = f"""
                SELECT {", ".join(STORED_SPANS.names)} FROM {spans}
                WHERE arrival BETWEEN {arrivals[0]} AND {arrivals[-1]}"""
            yield servers.scan(f"SELECT * FROM {servers.on_shards(own)}").cast(STORED_SPANS)
        after = located["arrival"][-1].as_py()
