"""The cluster's SQL, as far as one engine without Keeper can check it."""

import re
import subprocess
import sys

import pytest

from collector.errors import InvalidInputError
from collector.store.clickhouse.address import parse_address
from collector.store.clickhouse.connection import SETTINGS
from collector.store.clickhouse.tables import SHARDED_TABLES, create_statements
from tests.support.server import environment
from tests.support.stores import engine

STATEMENTS = list(create_statements("spanmill", "main"))


def ask(sql, /, **bound):
    return str(engine()[1].query(sql, "TSVRaw", params=bound)).splitlines()


def test_clickhouse_parses_the_statements_and_knows_their_engines_and_settings():
    parsed = [
        ask("SELECT formatQuerySingleLine({sql:String})", sql=" ".join(statement.split()))[0]
        for statement in STATEMENTS
    ]
    assert all(" ON CLUSTER main " in statement for statement in parsed)
    engines = {re.search(r"ENGINE = (\w+)", statement)[1] for statement in parsed[1:]}
    assert engines == {"ReplicatedReplacingMergeTree", "Distributed"}
    assert engines <= set(ask("SELECT name FROM system.table_engines"))
    of_tables = set(re.findall(r"(\w+) = \d", " ".join(parsed)))
    assert {"fsync_after_insert"} < of_tables
    assert of_tables <= set(
        ask("SELECT name FROM system.merge_tree_settings WHERE NOT is_obsolete")
    )
    current = set(ask("SELECT name FROM system.settings WHERE tier = 'Production'"))
    assert {*SETTINGS, "insert_quorum", "distributed_ddl_task_timeout"} <= current


def test_spans_are_sharded_by_trace_and_the_rest_is_on_every_server():
    text = " ".join(STATEMENTS)
    assert re.findall(r"'spans', (\S+)\)", text) == ["cityHash64(trace_id)"] * 2
    groups = dict(re.findall(r"/spanmill/(\w+)/(\S+)',", text))
    assert {groups.pop(name) for name in SHARDED_TABLES} == {"{shard}"}
    assert set(groups.values()) == {"all"}


def test_the_store_works_through_distributed_tables_and_per_shard_queries(tmp_path):
    script = [sys.executable, "-m", "tests.support.one_node_cluster", tmp_path]
    done = subprocess.run(script, env=environment(), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]


def test_an_address_is_read_and_shown_without_its_password():
    address = parse_address("clickhouses://a%40b:p%2Fw@ch.example/traces?cluster=main")
    assert (address.user, address.password, address.secure) == ("a@b", "p/w", True)
    assert str(address) == "ClickHouse at ch.example:8443, database traces, cluster main"
    assert "p/w" not in repr(address)


@pytest.mark.parametrize(
    "url",
    [
        "postgres://u:hunter2@host/db",
        "clickhouse://u:hunter2",
        "clickhouse://u:12/hunter2@host/db",
        "clickhouse://u:12#hunter2@host/db",
        "clickhouse://u:hunter2@host/a-b",
        "clickhouse://u:hunter2@host/db?cluster=a'b",
        "clickhouse://host/db?password=hunter2",
        "chdb://hunter2",
    ],
)
def test_a_bad_address_is_refused_without_being_quoted(url):
    with pytest.raises(InvalidInputError, match="span store's address") as refusal:
        parse_address(url)
    assert "hunter2" not in str(refusal.value)
