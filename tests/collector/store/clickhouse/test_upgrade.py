"""A database of schema version 1 is upgraded in place."""

from contextlib import closing

import pyarrow as pa
import pytest

from collector.errors import ConflictError
from collector.otlp.format_2 import upgrade_spans
from collector.query.prices import Prices
from collector.query.select import Query
from collector.store.clickhouse.address import parse_address
from collector.store.clickhouse.connection import ClickHouseConnection
from collector.store.clickhouse.store import ClickHouseStore
from collector.store.limits import QueryLimits
from tests.collector.store.test_contract import batch
from tests.formats.snapshot import HERE
from tests.support.otlp import span
from tests.support.stores import STORES, database_for, engine

CALL = {"input.value": "Hi", "llm.provider": "groq", "llm.model_name": "llama"}
SENT = batch("shop", span("a", "LLM", CALL), span("b", at=1, error=KeyError(7)))


@pytest.fixture
def old(tmp_path):
    address = parse_address(f"chdb://{engine()[0]}?database={database_for(tmp_path)}")
    with closing(ClickHouseConnection(address, QueryLimits())) as connection:
        for statement in (HERE / "1.clickhouse.sql").read_text().splitlines()[1:]:
            connection.run(statement.replace("spanmill", address.database))
        columns = connection.read(f"SELECT * EXCEPT arrival FROM {address.database}.spans")
        connection.insert("spans", SENT.select(columns.column_names), 1)
        kept = {"id": [7], "target": ["span"], "target_id": SENT["span_id"][:1], "name": ["q"]}
        connection.insert("annotations", pa.table(kept | {"metadata": ["{}"]}), 1)
        yield connection


def definitions(servers):
    sql = f"SELECT create_table_query FROM system.tables WHERE database = '{servers.database}'"
    return {text.replace(servers.database, "") for text in servers.read(sql)[0].to_pylist()}


def test_the_spans_keep_their_arrivals_and_the_tables_equal_new_ones(old, tmp_path):
    arrivals = old.read(f"SELECT arrival FROM {old.database}.spans ORDER BY start_time")[0]
    upgraded = ClickHouseStore(old.address, Prices({}), upgrade_spans=upgrade_spans)
    with closing(upgraded) as store, closing(STORES["chdb"](tmp_path / "n")) as new:
        rows = store.select(Query("shop", whole_rows=True)).sort_by("start_time")
        assert rows.select(SENT.column_names).to_pylist() == SENT.to_pylist()
        assert rows["arrival"].to_pylist() == rows["updated_at"].to_pylist() == arrivals.to_pylist()
        assert store.write(SENT) == 0
        assert [(each.id, each.project) for each in store.annotations("span")] == [(7, "shop")]
        # A replica that joins later is made from the same statements, which Keeper compares.
        assert definitions(store.servers) == definitions(new.servers)


def test_a_collector_does_not_upgrade_and_nobody_opens_a_newer_schema(old):
    with pytest.raises(ConflictError, match="role `all` first"):
        ClickHouseStore(old.address, Prices({}))
    old.run(f"ALTER TABLE {old.database}.shared MODIFY COMMENT '99'")
    with pytest.raises(ConflictError, match="schema version 99"):
        ClickHouseStore(old.address, Prices({}))
