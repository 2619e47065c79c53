"""Runs the store in cluster mode on a cluster of one server, which is this process's chDB.

chDB has no Keeper, so replication and ON CLUSTER are taken out of each statement once ClickHouse
has parsed it. Distributed inserts and the queries that go to each shard run as they are.
"""

import re
import socket
import sys
from dataclasses import replace
from pathlib import Path

import chdb

from collector.query.language.parse import expr
from collector.query.prices import Prices
from collector.query.select import Query
from collector.store.clickhouse.address import Address
from collector.store.clickhouse.migration import SpanMigration
from collector.store.clickhouse.servers import Servers
from collector.store.clickhouse.store import ClickHouseStore
from collector.store.duckdb.store import DuckDbStore
from tests.collector.query.shop import Project, shop
from tests.support.otlp import span

CONFIG = """<clickhouse>
    <tcp_port>{port}</tcp_port>
    <macros><spanmill_node>7</spanmill_node></macros>
    <remote_servers><main><shard>
        <replica><host>127.0.0.1</host><port>{port}</port></replica>
    </shard></main></remote_servers>
</clickhouse>"""

VALUES = [
    "cumulative_token_count.total",
    "total_cost",
    "annotations['quality'].score",
    "any(c.latency_ms < latency_ms / 2 for c in children)",
    "len(descendants) + len(events) + len(tag.tags)",
    f"name in {['plan', *map(str, range(50))]}",
]


def run_without_keeper(servers, sql, parameters=None, run=Servers.run):
    servers.read("SELECT formatQuery({sql:String})", {"sql": " ".join(sql.split())})
    sql = re.sub(r"Replicated(\w+)\('[^']*', '[^']*',?", r"\1(", sql)
    run(servers, sql.replace("ON CLUSTER 'main'", ""), parameters)


def check(folder, address):
    Servers.run = run_without_keeper
    store, plain = ClickHouseStore(address, Prices({})), DuckDbStore(folder / "plain", Prices({}))
    project, migration = shop(plain), SpanMigration(plain, store)
    assert sum(step.copied for step in migration.copy_spans()) == 8
    migration.copy_annotations()
    for text in VALUES:
        expected = project.column(text)
        project.store = store
        assert project.column(text) == expected, text
        project.store = plain

    mark, sent = store.watermark(), span("new")
    fresh = Project(store, sent)
    fresh.add(sent)
    [arrival] = store.select(Query(fresh.name, None, {"a": expr("arrival")}))["a"].to_pylist()
    assert mark < arrival <= store.watermark()
    assert arrival % 10**6 % 244 == 7
    assert store.annotated_traces(project.name) == plain.annotated_traces(project.name)
    assert store.delete(project.name, None) == 8
    store.compact()
    assert store.select(Query(None, None, {"n": expr("count()")}))["n"].to_pylist() == [1]
    store.close()


if __name__ == "__main__":
    folder = Path(sys.argv[1]).resolve()
    # The engine takes its own port for itself, and so connects to nothing. It is held all the same.
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        (folder / "config.xml").write_text(CONFIG.format(port=held.getsockname()[1]))
        with chdb.connect(f"{folder}/chdb?config-file={folder}/config.xml"):
            check(folder, replace(Address(folder=folder / "chdb"), cluster="main"))
