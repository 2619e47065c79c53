"""`SpanStore` on ClickHouse. Any number of processes may write spans, and one does the rest."""

import threading
from collections.abc import Collection, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from collector.errors import ConflictError
from collector.metrics import QUERY_SECONDS
from collector.model.columns import schema_of
from collector.model.schema import IDENTITY, STORED_SPANS
from collector.query.language.catalog import Catalog
from collector.query.language.parse import expr
from collector.query.language.tree import Node
from collector.query.prices import Prices
from collector.query.select import Query
from collector.query.sql.clickhouse import clickhouse_statement
from collector.query.sql.clickhouse_dialect import rows_sql
from collector.store.annotation_rows import ANNOTATIONS, annotation_rows, annotations_from
from collector.store.clickhouse.address import Address
from collector.store.clickhouse.catalog import SharedCatalog, names_in
from collector.store.clickhouse.format_2 import upgrade_clickhouse
from collector.store.clickhouse.removal import KEY, Removal
from collector.store.clickhouse.servers import Servers
from collector.store.clickhouse.tables import SCHEMA_VERSION
from collector.store.clickhouse.watermark import Watermark
from collector.store.interface import ALL_TIME, Annotation, Project, SpanStore, Target
from collector.store.limits import QueryLimits
from collector.store.names import Name
from collector.store.resends import without_resends
from collector.store.side_tables import SIDE_TABLES
from collector.store.signals import SignalTable


class ClickHouseStore(SpanStore):
    several_writers = True

    def __init__(
        self,
        address: Address,
        prices: Prices,
        limits: QueryLimits | None = None,
        may_upgrade: bool = True,
    ) -> None:
        self.servers = Servers(address, limits or QueryLimits())
        if self.servers.schema_version < SCHEMA_VERSION:
            if not may_upgrade:
                self.close()
                raise ConflictError(
                    f"The database {address.database} is from an older Spanmill. Start the node "
                    "with the role `all` first, which upgrades it."
                )
            upgrade_clickhouse(self.servers)
        self._database, self._prices = address.database, prices
        self._catalog = SharedCatalog(self.servers)
        self._removal = Removal(self.servers)
        self._watermark = Watermark(self.servers)
        self._annotating, self._no_deletes = threading.Lock(), threading.Lock()
        self.signals = SignalTable(self)

    def accept(self, spans: pa.Table) -> None:
        self.write(spans)

    def write(self, spans: pa.Table) -> int:
        if not spans.num_rows:
            return 0
        # A resend's names are saved too, since its first attempt may have ended halfway.
        with self._catalog.saving(names_in(spans)):
            spans = without_resends(spans, self._stored_among(spans))
            if spans.num_rows:
                self.servers.add_spans(spans)
        return int(spans.num_rows)

    @QUERY_SECONDS.time()
    def select(self, query: Query) -> pa.Table:
        statement = clickhouse_statement(
            query,
            self.catalog(query.project),
            self._prices,
            self.signals.disabled,
            self._database,
            self.servers.on_shards,
        )
        rows = self.servers.search(statement.sql, statement.parameters)
        types = [column.type for column in STORED_SPANS if query.whole_rows]
        columns = [*map(pa.ChunkedArray.cast, rows.columns, types), *rows.columns[len(types) :]]
        return pa.table(columns, names=statement.labels)

    def put(self, table: str, rows: pa.Table) -> None:
        if not rows.num_rows:
            return
        with self._no_deletes:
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
    ) -> pa.Table:
        schema = schema_of(SIDE_TABLES[table])
        wanted = pa.table({"id": pa.array(list(trace_ids or ()), pa.string())})
        rows = f"""
            SELECT {", ".join(schema.names)} FROM {self._database}.{table}
            WHERE updated_at > {updated[0]} AND updated_at <= {updated[1]}
                {"" if project is None else "AND project = {project:String}"}
                {"" if trace_ids is None else f"AND trace_id IN ({rows_sql(wanted)})"}"""
        sql = f"SELECT * FROM {self.servers.on_shards(rows)}"
        return self.servers.read(sql, {"project": project or ""}).cast(schema)

    def delete(self, project: str, where: Node | None) -> int:
        keys = self._keys(project, where)
        with self._no_deletes:
            self._removal.delete_spans(project, keys)
        return int(keys.num_rows)

    def expire(self, project: str, trace_ids: Collection[str]) -> int:
        with self._annotating:
            doomed = set(trace_ids) - self._removal.annotated_traces(project, trace_ids)
            return self.delete(project, expr("trace_id in doomed", doomed=list(doomed)))

    def annotated_traces(self, project: str) -> set[str]:
        return self._removal.annotated_traces(project)

    def watermark(self) -> int:
        return self._watermark.current()

    def catalog(self, project: str | None) -> Catalog:
        return self._catalog.catalog(project)

    def annotate(self, annotations: Sequence[Annotation]) -> None:
        if not annotations:
            return
        rows = _without_times(annotations)
        with self._annotating:
            earlier = self.servers.read(f"""
                SELECT id, created_at FROM {self._database}.annotations
                WHERE (target, target_id) IN ({rows_sql(rows.select(["target", "target_id"]))})""")
            places = pc.index_in(rows["id"], earlier["id"].combine_chunks())
            self._add_annotations(rows.append_column("first_at", earlier[1].take(places)))

    def annotations(
        self, target: Target, target_ids: Collection[str] | None = None, updated_after: int = 0
    ) -> list[Annotation]:
        wanted = pa.table({"id": pa.array(list(target_ids or ()), pa.string())})
        sql = f"""
            SELECT {", ".join(ANNOTATIONS.names)} FROM {self._database}.annotations
            WHERE target = {{target:String}} AND updated_at > {{after:Int64}}
                {"" if target_ids is None else f"AND target_id IN ({rows_sql(wanted)})"}
            ORDER BY created_at"""
        return annotations_from(self.servers.read(sql, {"target": target, "after": updated_after}))

    def delete_annotations(self, ids: Collection[int]) -> int:
        wanted = rows_sql(pa.table({"id": pa.array(list(ids), pa.int64())}))
        with self._annotating:
            sql = f"SELECT id FROM {self._database}.annotations WHERE id IN ({wanted})"
            found = self.servers.read(sql)[0].to_pylist()
            self.servers.remove("annotations", found)
        return len(found)

    def projects(self) -> list[Project]:
        return self._catalog.projects()

    def save_project(self, project: Project) -> None:
        self._catalog.save_project(project)

    def delete_project(self, name: str) -> None:
        with self._no_deletes:
            self._removal.delete_project(name)
        self._catalog.forget(name)

    def compact(self) -> None:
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

    def restore_annotations(self, annotations: Sequence[Annotation]) -> None:
        """Store annotations with the times that they have."""
        rows = _without_times(annotations)
        rows = rows.append_column("first_at", [[each.created_at for each in annotations]])
        rows = rows.append_column("updated_at", [[each.updated_at for each in annotations]])
        self._add_annotations(rows)

    def clock(self) -> int:
        """Every later write gets an arrival above this."""
        return self._watermark.horizon()

    def publish(self, name: str, value: str) -> None:
        """Leave a text for the other nodes, in place of the last one of that name."""
        self.servers.add("shared", pa.table({"name": [name], "value": [value]}))

    def published(self, name: str) -> str | None:
        sql = f"SELECT value FROM {self._database}.shared WHERE name = {{name:String}}"
        return next(iter(self.servers.read(sql, {"name": name})[0].to_pylist()), None)

    def _add_annotations(self, rows: pa.Table) -> None:
        names = rows["name"].unique().to_pylist()
        with self._catalog.saving({Name(None, "annotation_names", name) for name in names}):
            self.servers.add("annotations", rows)

    def _keys(self, project: str, where: Node | None) -> pa.Table:
        return self.select(Query(project, where, {column: expr(column) for column in KEY}))

    def _stored_among(self, spans: pa.Table) -> set[tuple[object, ...]]:
        """This spares most resends the wait for a merge. The table's engine catches the rest."""
        starts, identity = pc.min_max(spans["start_time"]), ", ".join(IDENTITY)
        stored = f"""
            SELECT DISTINCT {identity} FROM {self._database}.spans
            WHERE start_time BETWEEN {starts["min"]} AND {starts["max"]}
                AND ({identity}) IN ({rows_sql(spans.select(IDENTITY).combine_chunks())})"""
        # An insert that failed may have reached only some replicas. Its resend must be stored.
        rows = self.servers.read(f"""
            SELECT {identity} FROM {self.servers.on_each(stored)}
            GROUP BY {identity} HAVING count() >= {self.servers.copies_of_a_span()}
            SETTINGS final = 0, use_skip_indexes = 0""")
        return set(zip(*(column.to_pylist() for column in rows.columns), strict=True))


def _without_times(annotations: Sequence[Annotation]) -> pa.Table:
    """They come from ClickHouse's clock."""
    return annotation_rows(annotations, 0).drop_columns(["created_at", "updated_at"])
