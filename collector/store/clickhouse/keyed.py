"""`KeyedTables` on ClickHouse."""

from collections.abc import Collection
from dataclasses import dataclass

import pyarrow as pa

from collector.query.sql.clickhouse_dialect import rows_sql
from collector.store.clickhouse.catalog import SharedCatalog
from collector.store.clickhouse.servers import Servers
from collector.store.keyed_tables import ANNOTATIONS, stamped_schema, wanted_values
from collector.store.names import annotation_names


@dataclass(frozen=True)
class ClickHouseKeyedTables:
    servers: Servers
    catalog: SharedCatalog

    def read(
        self,
        table: str,
        columns: Collection[str] | None = None,
        updated_after: int = 0,
        **among: Collection[object],
    ) -> pa.Table:
        whole = stamped_schema(table)
        schema = pa.schema(map(whole.field, columns or whole.names))
        conditions = [f"updated_at > {updated_after}"] + [
            f"{name} IN ({rows_sql(wanted_values(table, name, values))})"
            for name, values in among.items()
        ]
        return self.servers.read(f"""
            SELECT {", ".join(schema.names)} FROM {self.servers.database}.{table}
            WHERE {" AND ".join(conditions)} ORDER BY updated_at""").cast(schema)

    def upsert(self, table: str, rows: pa.Table) -> None:
        with self.catalog.saving(annotation_names(rows) if table == ANNOTATIONS else set()):
            self.servers.add(table, rows)

    def remove(self, table: str, ids: Collection[int]) -> None:
        self.servers.remove(table, list(ids))
