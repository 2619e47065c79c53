"""The cluster's SQL, as far as one engine without Keeper can check it."""

import re
import subprocess
import sys
from contextlib import closing

import pytest

from collector.errors import InvalidInputError
from collector.store.clickhouse import connection
from collector.store.clickhouse.address import parse_address
from collector.store.clickhouse.connection import SETTINGS
from collector.store.clickhouse.tables import SHARDED_TABLES, create_statements
from tests.collector.store.test_contract import batch
from tests.support.otlp import span
from tests.support.server import environment
from tests.support.stores import STORES, engine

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


def test_a_shard_that_lost_a_replica_is_written_with_a_quorum_of_its_own(tmp_path, monkeypatch):
    sent, quorums = batch("p", *(span() for _ in range(40))), {}
    with closing(STORES["chdb"](tmp_path)) as store:
        monkeypatch.setattr(store.servers, "_shards", lambda: [(2, 1), (1, 2)])

        def insert(table, rows, quorum):
            if table == "spans":
                quorums.update(dict.fromkeys(rows["trace_id"].to_pylist(), quorum))

        monkeypatch.setattr(store.servers, "insert", insert)
        assert store.write(sent) == 40
    on_first_shard = "SELECT cityHash64({id:String}) % 3 = 0"
    ids = sent["trace_id"].to_pylist()
    assert quorums == {id_: 1 + int(ask(on_first_shard, id=id_)[0]) for id_ in ids}


def test_a_server_that_is_too_old_is_named_as_such(tmp_path, monkeypatch):
    monkeypatch.setattr(connection, "OLDEST_VERSION", (99, 1))
    monkeypatch.setitem(SETTINGS, "a_setting_that_it_does_not_know", 1)
    with pytest.raises(InvalidInputError, match=r"has version 2\d\..* needs 99\.1 or later"):
        STORES["chdb"](tmp_path)


ERASING_UNDER_A_LOG = """
import chdb, sys
from tests.collector.store.test_contract import Annotation, SpanFinder, batch, span
from tests.support.stores import open_url

with chdb.connect(f"{sys.argv[1]}/chdb?config-file={sys.argv[1]}/config.xml"):
    store = open_url(f"chdb://{sys.argv[1]}/chdb")
    for where in ("user.id == 'Lovelace'", "session.id in ['Lovelace', 'x']"):
        store.write(batch("p", span(attributes={"user.id": "Lovelace", "session.id": "Lovelace"})))
        store.annotate([Annotation("session", "Lovelace", "mood", "calm")])
        assert store.delete("p", SpanFinder(store, dict).filter("p", where).condition) == 1
    store.close()
"""


def test_a_filters_values_stay_out_of_the_servers_log(tmp_path):
    logger = f"<logger><level>trace</level><log>{tmp_path}/log</log></logger>"
    (tmp_path / "config.xml").write_text(f"<clickhouse>{logger}</clickhouse>")
    command = [sys.executable, "-c", ERASING_UNDER_A_LOG, tmp_path.resolve()]
    subprocess.run(command, env=environment(), check=True)
    log = (tmp_path / "log").read_text(errors="replace")
    assert "executeQuery" in log
    assert not re.search(f"Lovelace|{b'Lovelace'.hex()}|base64Decode", log)
