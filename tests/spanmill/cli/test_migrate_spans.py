import json
from contextlib import closing

import pyarrow as pa
import pytest

import spanmill
from collector.errors import ConflictError
from collector.query.language.parse import expr
from collector.query.select import Order, Query
from collector.store.clickhouse import migration
from collector.store.interface import Annotation, Project
from collector.store.signals import Signal
from tests.collector.store.test_contract import batch
from tests.curation.promotion.conftest import Bench, ticket
from tests.support import server as processes
from tests.support.otlp import span
from tests.support.stored import listed_spans
from tests.support.stores import STORES

EVERYTHING = Query(None, whole_rows=True, order_by=[Order(expr("arrival"))])


@pytest.fixture
def move(tmp_path):
    with closing(STORES["duckdb"](tmp_path)) as source, closing(STORES["chdb"](tmp_path)) as target:
        yield migration.SpanMigration(source, target)


def test_a_dismissal_is_copied(move):
    move.source.write(batch("p", made := span(error="boom")))
    key = made.trace_id.hex(), made.span_id.hex(), made.start_time_unix_nano
    move.source.signals.overwrite([dismissal := Signal("p", *key, "exception", state="dismissed")])
    list(move.copy_spans())
    move.copy_signals()
    assert move.target.signals.stored("p", None) == [dismissal]


def test_a_copy_that_was_cut_short_goes_on_and_changes_nothing(move, monkeypatch):
    monkeypatch.setattr(migration, "_STEP_SPANS", 2)
    move.source.write(batch("p", *(span(str(n), error=KeyError(n)) for n in range(5))))
    move.source.save_project(Project("empty", "about"))
    for label in ("first", "second"):
        move.source.annotate([Annotation("session", "s", "mood", label)])
    assert next(move.copy_spans()).copied == 2
    assert [step.copied for step in move.copy_spans()] == [0, 2, 1]
    assert move.copy_annotations() == 1
    move.copy_projects()
    old, new = (
        (
            s.select(EVERYTHING).to_pylist(),
            s.annotations("session"),
            s.projects(),
            vars(s.catalog("p")),
        )
        for s in (move.source, move.target)
    )
    assert new == old


def test_another_span_with_the_same_arrival_stops_the_copy(move):
    move.source.write(batch("p", span()))
    arrival = move.source.select(EVERYTHING)["arrival"].to_pylist()
    move.target.restore_spans(batch("p", span()).append_column("arrival", pa.array(arrival)))
    with pytest.raises(ConflictError, match="new database"):
        list(move.copy_spans())


def test_a_server_keeps_its_spans_links_and_rules(start_server, tmp_path):
    url, old = f"chdb://{tmp_path}/chdb", start_server(store="duckdb")
    command = ("migrate-spans", "--data-dir", old.data_dir, "--span-store", url)
    with spanmill.Client(old.url) as client:
        bench, linked = Bench(old, client, "shop"), ticket("linked")
        bench.send(ticket("before the rule", error="boom"))
        bench.example_of(linked)
        # A bad label would send the example back to review, at a moment of its own.
        bench.annotate(linked, "quality", label="good")
        client.rules.create("failed", "shop", project="shop", where="status_code == 'ERROR'")
    spans, [example] = listed_spans(old, "shop"), bench.examples()
    assert "Stop it" in processes.spanmill(*command).stderr
    old.stop()

    done = processes.spanmill(*command, "--json")
    assert "2 of 2 spans" in done.stderr
    report = json.loads(done.stdout)
    assert [report[n] for n in ("copied_spans", "annotations", "linked_spans")] == [2, 1, 1]

    new = start_server("--span-store", url, data_dir=old.data_dir)
    assert listed_spans(new, "shop") == spans
    with spanmill.Client(new.url) as client:
        bench = Bench(new, client, "shop")
        assert bench.examples() == [example]
        assert bench.counts(where="annotations['quality'].label == 'good'") == {
            "already_present": 1
        }
        bench.send(ticket("after", error="boom"))
        client.rules.wait("failed")
        assert [each["input"]["input"] for each in bench.examples()] == ["linked", "after"]

        left_behind = old.data_dir / "spans.duckdb"
        [warning] = client.admin.erase("shop", "status_code == 'ERROR'")["warnings"]
        assert str(left_behind) in warning and client.admin.status()["warnings"] == [warning]
        left_behind.unlink()
        assert client.admin.erase("shop", "status_code == 'ERROR'")["warnings"] == []
