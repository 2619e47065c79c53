"""One server or a cluster, behind the same few calls."""

import pyarrow as pa
import pyarrow.compute as pc

from collector.errors import ConflictError, InvalidInputError
from collector.query.sql.clickhouse_dialect import rows_sql
from collector.store.clickhouse.address import Address
from collector.store.clickhouse.connection import ClickHouseConnection
from collector.store.clickhouse.tables import (
    MOST_NODES,
    NODE_MACRO,
    SCHEMA_VERSION,
    create_statements,
    on,
)
from collector.store.limits import QueryLimits


class Servers(ClickHouseConnection):
    """Reads and writes on all servers. A write waits for every replica, so a read may ask any.

    A majority would not do: `select_sequential_consistency`, which makes up for it, allows only
    one insert at a time.
    """

    def __init__(self, address: Address, limits: QueryLimits) -> None:
        super().__init__(address, limits)
        self.on_cluster = on(self.cluster)
        try:
            self.check()
            self._check_cluster()
            self.schema_version = self._create_tables()
        except BaseException:
            self.close()
            raise

    def on_shards(self, select: str) -> str:
        """A table of what one replica of each shard answers."""
        return f"cluster('{self.cluster}', view({select}))" if self.cluster else f"({select})"

    def on_each(self, select: str) -> str:
        """A table of what every server answers."""
        if self.cluster:
            return f"clusterAllReplicas('{self.cluster}', view({select}))"
        return f"({select})"

    def add(self, table: str, rows: pa.Table) -> None:
        """Insert into a table of which every server holds all rows."""
        if rows.num_rows:
            self.insert(table, rows, self._server_count())

    def add_spans(self, spans: pa.Table) -> None:
        entrance = "migrated_spans" if "arrival" in spans.column_names else "new_spans"
        sent = spans.select([name for name in spans.column_names if name != "updated_at"])
        self._add_to_shards(entrance if self.cluster else "spans", sent)

    def add_side_rows(self, table: str, rows: pa.Table) -> None:
        self._add_to_shards(f"new_{table}" if self.cluster else table, rows)

    def copies_sql(self) -> str:
        """The number of replicas in the shard of a row's `trace_id`.

        A Distributed table takes the hash modulo the sum of the weights, and gives each shard in
        turn as many of the remainders as its weight.
        """
        by_remainder = [replicas for replicas, weight in self._shards() for _ in range(weight)]
        if len(set(by_remainder)) == 1:
            return str(by_remainder[0])
        return f"{by_remainder}[cityHash64(trace_id) % {len(by_remainder)} + 1]"

    def remove(self, table: str, ids: list[int]) -> None:
        """Delete from a table of which every server holds all rows, in steps that suit Keeper."""
        for start in range(0, len(ids), 10_000):
            listed = ", ".join(map(str, map(int, ids[start : start + 10_000])))
            self.run(f"DELETE FROM {self.database}.{table} WHERE id IN ({listed})")

    def _add_to_shards(self, table: str, rows: pa.Table) -> None:
        """Insert into a sharded table, once for each quorum if a shard has lost a replica."""
        if (copies := self.copies_sql()).isdigit():
            self.insert(table, rows, int(copies))
            return
        traces = pa.table({"trace_id": rows["trace_id"].unique()})
        counted = self.read(f"SELECT trace_id, {copies} AS copies FROM ({rows_sql(traces)})")
        for quorum in counted["copies"].unique().to_pylist():
            own = counted.filter(pc.equal(counted["copies"], quorum))["trace_id"].combine_chunks()
            self.insert(table, rows.filter(pc.is_in(rows["trace_id"], own)), quorum)

    def _shards(self) -> list[tuple[int, int]]:
        """The replicas and the weight of each. It is asked each time, so changes count at once."""
        if not self.cluster:
            return [(1, 1)]
        sql = f"""
            SELECT count(), any(shard_weight) FROM system.clusters WHERE cluster = '{self.cluster}'
            GROUP BY shard_num ORDER BY shard_num"""
        return list(zip(*self.read(sql).to_pydict().values(), strict=True))

    def _server_count(self) -> int:
        return sum(replicas for replicas, _ in self._shards())

    def _check_cluster(self) -> None:
        if not self.cluster:
            return
        if not (servers := self._server_count()):
            raise InvalidInputError(
                f"The server must know the cluster {self.cluster!r}. See system.clusters."
            )
        macro = f"SELECT substitution FROM system.macros WHERE macro = '{NODE_MACRO}'"
        numbers = set(self.read(f"SELECT * FROM {self.on_each(macro)}")[0].to_pylist())
        if len(numbers & set(map(str, range(MOST_NODES)))) != servers:
            raise InvalidInputError(
                f"Give each ClickHouse server the macro {NODE_MACRO}, with a number of its own "
                f"from 0 to {MOST_NODES - 1}."
            )

    def _create_tables(self) -> int:
        """Returns the schema's version. The tables of an older one are left for its upgrade."""
        last = f"""
            SELECT engine, comment FROM system.tables
            WHERE database = '{self.database}' AND name = 'shared'"""
        engines, comments = self.read(f"SELECT * FROM {self.on_each(last)}").to_pydict().values()
        if any(engine.startswith("Replicated") != bool(self.cluster) for engine in engines):
            made = "for one server" if self.cluster else "for a cluster"
            raise InvalidInputError(
                f"The database {self.database} was made {made}. Correct the address's cluster "
                "option, or name another database."
            )
        versions = [int(comment or 1) for comment in comments] or [SCHEMA_VERSION]
        if max(versions) > SCHEMA_VERSION:
            raise ConflictError(
                f"The database {self.database} has schema version {max(versions)}, and this "
                f"Spanmill reads up to {SCHEMA_VERSION}. Upgrade Spanmill."
            )
        if min(versions) == SCHEMA_VERSION and len(engines) < self._server_count():
            for statement in create_statements(self.database, self.cluster):
                self.run(statement)
        return min(versions)
