"""`SpanStore` on ClickHouse. Any number of processes may write spans, and one does the rest."""

from collections.abc import Callable, Collection
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from collector.errors import ConflictError
from collector.model.columns import schema_of
from collector.model.schema import IDENTITY, STORED_SPANS
from collector.query.language.catalog import Catalog
from collector.query.language.parse import expr
from collector.query.language.tree import Node
from collector.query.prices import Prices
from collector.query.select import Query
from collector.query.sql.clickhouse import clickhouse_statement
from collector.query.sql.clickhouse_dialect import rows_sql
from collector.store.base import BaseStore
from collector.store.clickhouse.address import Address
from collector.store.clickhouse.catalog import SharedCatalog, names_in
from collector.store.clickhouse.format_2 import upgrade_clickhouse
from collector.store.clickhouse.keyed import ClickHouseKeyedTables
from collector.store.clickhouse.removal import KEY, Removal
from collector.store.clickhouse.servers import Servers
from collector.store.clickhouse.tables import SCHEMA_VERSION
from collector.store.clickhouse.watermark import Watermark
from collector.store.interface import ALL_TIME, Project
from collector.store.limits import QueryLimits
from collector.store.resends import StoredCopies, new_and_revised, stored_copies
from collector.store.side_tables import SIDE_TABLES


class ClickHouseStore(BaseStore):
    several_writers = True

    def __init__(
        self,
        address: Address,
        prices: Prices,
        limits: QueryLimits | None = None,
        upgrade_spans: Callable[[pa.Table], pa.Table] | None = None,
    ) -> None:
        """Without `upgrade_spans`, a database of an older schema is refused."""
        self.servers = Servers(address, limits or QueryLimits())
        self._database = address.database
        self._catalog = SharedCatalog(self.servers)
        self._removal = Removal(self.servers)
        self._watermark = Watermark(self.servers)
        super().__init__(ClickHouseKeyedTables(self.servers, self._catalog), prices)
        if self.servers.schema_version < SCHEMA_VERSION:
            if not upgrade_spans:
                self.close()
                raise ConflictError(
                    f"The database {address.database} is from an older Spanmill. Start the node "
                    "with the role `all` first, which upgrades it."
                )
            upgrade_clickhouse(
                self.servers, upgrade_spans, self.restore_spans, self.annotation_table
            )
        self.annotation_table.load()

    def accept(self, spans: pa.Table) -> None:
        self.write(spans)

    def write(self, spans: pa.Table) -> int:
        if not spans.num_rows:
            return 0
        # A resend's names are saved too, since its first attempt may have ended halfway.
        with self._catalog.saving(names_in(spans)):
            new, revised = new_and_revised(spans, self._stored_among(spans))
            for rows in filter(None, (new, revised)):
                self.servers.add_spans(rows)
        return int(new.num_rows)

    def _select(self, query: Query) -> pa.Table:
        statement = clickhouse_statement(
            query,
            self.catalog(query.project),
            self._prices,
            self.signals.disabled,
            self._database,
            self.servers.on_shards,
        )
        rows = self.servers.search(statement.sql)
        types = [column.type for column in STORED_SPANS if query.whole_rows]
        columns = [*map(pa.ChunkedArray.cast, rows.columns, types), *rows.columns[len(types) :]]
        return pa.table(columns, names=statement.labels)

    def put(self, table: str, rows: pa.Table) -> None:
        if not rows.num_rows:
            return
        with self._spans_stay:
            stored = self._stored_among(rows)
            keys = zip(*(rows[name].to_pylist() for name in IDENTITY), strict=True)
            if (rows := rows.filter(pa.array([key in stored for key in keys]))).num_rows:
                self.servers.add_side_rows(table, rows)

    def side_rows(
        self,
        table: str,
        project: str | None,
        trace_ids: Collection[str] | None = None,
        updated: tuple[int, int] = ALL_TIME,
        id_column: str = "trace_id",
    ) -> pa.Table:
        schema = schema_of(SIDE_TABLES[table])
        wanted = pa.table({"id": pa.array(list(trace_ids or ()), pa.string())})
        rows = f"""
            SELECT {", ".join(schema.names)} FROM {self._database}.{table}
            WHERE updated_at > {updated[0]} AND updated_at <= {updated[1]}
                {"" if project is None else "AND project = {project:String}"}
                {"" if trace_ids is None else f"AND {id_column} IN ({rows_sql(wanted)})"}"""
        sql = f"SELECT * FROM {self.servers.on_shards(rows)}"
        return self.servers.read(sql, {"project": project or ""}).cast(schema)

    def delete(self, project: str, where: Node | None) -> int:
        keys = self._to_delete(project, where, KEY).select(KEY)
        with self._spans_stay:
            self._removal.delete_spans(project, keys)
        return int(keys.num_rows)

    def expire(self, project: str, trace_ids: Collection[str]) -> int:
        with self._spans_stay:
            self.annotation_table.settle()
            doomed = set(trace_ids) - self._removal.annotated_traces(project, trace_ids)
            where = expr("trace_id in doomed", doomed=doomed)
            keys = self.select(Query(project, where, {column: expr(column) for column in KEY}))
            self._removal.delete_spans(project, keys)
        return int(keys.num_rows)

    def annotated_traces(self, project: str) -> set[str]:
        self.annotation_table.settle()
        return self._removal.annotated_traces(project)

    def watermark(self) -> int:
        return self._watermark.current()

    def catalog(self, project: str | None) -> Catalog:
        return self._catalog.catalog(project)

    def projects(self) -> list[Project]:
        return self._catalog.projects()

    def save_project(self, project: Project) -> None:
        self._catalog.save_project(project)

    def delete_project(self, name: str) -> None:
        with self._spans_stay:
            self._before_deleting_project(name)
            self.delete_annotations([a.id for a in self.annotation_table.read(project=[name])])
            self._removal.delete_project(name)
        self._catalog.forget(name)

    def compact(self) -> None:
        self.expire_waiting()
        self._catalog.drop_unused(self._watermark.horizon())
        self._removal.compact()

    def copy_to(self, path: Path) -> bool:
        return False

    def close(self) -> None:
        self.servers.close()

    def restore_spans(self, spans: pa.Table) -> None:
        """Store `STORED_SPANS` rows with the arrivals that they have."""
        with self._catalog.saving(names_in(spans)):
            self.servers.add_spans(spans)

    def clock(self) -> int:
        """Every later write gets an arrival above this."""
        return self._watermark.horizon()

    def publish(self, name: str, value: str) -> None:
        """Leave a text for the other nodes, in place of the last one of that name."""
        self.servers.add("shared", pa.table({"name": [name], "value": [value]}))

    def published(self, name: str) -> str | None:
        sql = f"SELECT value FROM {self._database}.shared WHERE name = {{name:String}}"
        return next(iter(self.servers.read(sql, {"name": name})[0].to_pylist()), None)

    def _stored_among(self, spans: pa.Table) -> StoredCopies:
        """This spares most resends the wait for a merge. The table's engine catches the rest."""
        starts, identity = pc.min_max(spans["start_time"]), ", ".join(IDENTITY)
        stored = f"""
            SELECT {identity}, max(log_records) AS logs, min(arrival) AS first
            FROM {self._database}.spans
            WHERE start_time BETWEEN {starts["min"]} AND {starts["max"]}
                AND ({identity}) IN ({rows_sql(spans.select(IDENTITY).combine_chunks())})
            GROUP BY {identity}"""
        # An insert that failed may have reached only some replicas. Its resend must be stored.
        rows = self.servers.read(f"""
            SELECT {identity}, min(logs), min(first) FROM {self.servers.on_each(stored)}
            GROUP BY {identity} HAVING count() >= {self.servers.copies_sql()}
            SETTINGS final = 0, use_skip_indexes = 0""")
        return stored_copies(rows)
