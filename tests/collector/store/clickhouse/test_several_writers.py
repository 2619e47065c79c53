"""What happens when several nodes share the tables."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pyarrow as pa
import pytest

from collector.errors import TooLargeError
from collector.query.language.parse import expr
from collector.query.select import Query
from collector.store.finder import SpanFinder
from collector.store.interface import Annotation
from collector.store.limits import QueryLimits
from tests.collector.query.shop import Project
from tests.collector.store.test_contract import batch, names
from tests.support.otlp import span
from tests.support.stores import STORES


@pytest.fixture(scope="module", params=[kind for kind in STORES if kind != "duckdb"])
def connect(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("shared")
    return lambda **options: closing(STORES[request.param](folder, **options))


@pytest.fixture(scope="module")
def store(connect):
    with connect() as opened:
        yield opened


@pytest.fixture(scope="module")
def other(connect):
    with connect() as opened:
        yield opened


@pytest.fixture
def unmerged(store):
    """A deletion waits for merges, so it comes after `resume`."""
    servers = store.servers
    table = f"{servers.on_cluster} {servers.database}.spans"

    def resume():
        servers.run(f"SYSTEM START MERGES {table}")

    servers.run(f"SYSTEM STOP MERGES {table}")
    yield resume
    resume()


def arrivals(store, project):
    return store.select(Query(project, None, {"a": expr("arrival")}))["a"].to_pylist()


def test_copies_that_pass_each_others_check_are_seen_once(store, other, project, unmerged):
    root = span("root")
    spans = batch(project, root, span("child", parent=root, at=1))
    store.write(spans)
    first = arrivals(store, project)
    other.servers.add_spans(spans)
    assert sorted(arrivals(store, project)) == sorted(first)
    assert names(store, project, expr("len(children) == 1 and len(trace.spans) == 2")) == ["root"]
    unmerged()
    assert store.delete(project, expr("name == 'child'")) == 1
    assert names(store, project) == ["root"]


def test_a_located_span_is_fetched_though_an_earlier_copy_took_its_place(store, project):
    spans = batch(project, span("raced"), span("plain", at=1))
    store.write(spans)
    finder = SpanFinder(store, set)
    located = finder.locate(project).sort_by("start_time")
    earlier = min(located["arrival"].to_pylist()) - 1
    store.restore_spans(spans.slice(0, 1).append_column("arrival", pa.array([earlier])))
    assert earlier in arrivals(store, project)
    [rows] = finder.fetch(project, located)
    assert rows["name"].to_pylist() == ["raced", "plain"]
    assert rows["arrival"].to_pylist() == located["arrival"].to_pylist()


def test_writers_at_once_get_distinct_arrivals_and_a_cursor_misses_none(store, other, project):
    batches = [batch(project, *(span() for _ in range(500))) for _ in range(6)]
    seen, cursor = [], store.watermark()

    def follow():
        nonlocal cursor
        where = expr("after < arrival <= until", after=cursor, until=(cursor := store.watermark()))
        seen.extend(store.select(Query(project, where, {"id": expr("span_id")}))["id"].to_pylist())

    with ThreadPoolExecutor(4) as pool:
        writes = [pool.submit(node.write, spans) for spans in batches for node in (store, other)]
        while not all(write.done() for write in writes):
            follow()
    follow()
    assert min(write.result() for write in writes) >= 0
    assert sorted(seen) == sorted(pa.concat_tables(batches)["span_id"].to_pylist())
    assert len(set(arrivals(store, project))) == 3000


def test_the_watermark_waits_for_an_insert_that_is_under_way(store, other, project):
    servers = store.servers
    alter = f"ALTER TABLE {servers.database}.spans {servers.on_cluster}"
    running = "SELECT 1 FROM system.processes WHERE query_kind = 'Insert' AND elapsed > 0.3"
    # The check runs after a row has its arrival, and before the row is visible.
    servers.run(f"{alter} ADD CONSTRAINT slow CHECK sleepEachRow(2) = arrival * 0")
    with ThreadPoolExecutor(1) as pool:
        slow = pool.submit(other.write, batch(project, span("slow")))
        while not servers.read(running).num_rows:
            assert not slow.done()
            time.sleep(0.02)
        servers.run(f"{alter} DROP CONSTRAINT slow")
        store.write(batch(project, span("quick", at=1)))
        mark = store.watermark()
        before = names(store, project, expr("arrival <= mark", mark=mark))
    after = names(store, project, expr("mark < arrival <= now", mark=mark, now=store.watermark()))
    assert sorted(before + after) == ["quick", "slow"]


def test_names_from_another_node_are_found_even_after_they_were_dropped(store, other, project):
    def found():
        return names(store, project, SpanFinder(store, set).filter(project, "a.b == 1").condition)

    assert found() == []
    other.write(batch(project, span("first", attributes={"a.b": 1})))
    assert found() == ["first"]
    store.delete_project(project)
    other.write(batch(project, span("second", attributes={"a.b": 1})))
    assert found() == ["second"]
    assert project in [each.name for each in store.projects()]


def test_a_deletion_of_many_spans_is_seen_at_once_on_another_node(store, other, project):
    spans = [span("gone") for _ in range(5100)]
    store.write(batch(project, span("kept"), *spans))
    store.annotate([Annotation("span", spans[-1].span_id.hex(), "note")])
    assert store.delete(project, expr("name == 'gone'")) == 5100
    assert names(other, project) == ["kept"]
    assert other.annotations("span", [spans[-1].span_id.hex()]) == []


def test_compaction_leaves_no_deleted_row_in_any_part(store, project):
    gone = span("gone", attributes={"input.value": "private", "private": 1})
    store.write(batch(project, gone, span("kept")))
    for label in ("private", "public"):
        store.annotate([Annotation("session", project, "note", label)])
    store.delete(project, expr("name == 'gone'"))
    store.compact()
    servers = store.servers
    for table, column in (
        ("spans", "input_value"),
        ("project_annotations", "label"),
        ("names", "name"),
    ):
        rows = f"SELECT 1 FROM {servers.database}.{table} WHERE {column} = 'private'"
        assert not servers.read(f"{rows} SETTINGS final = 0, apply_deleted_mask = 0").num_rows
    parts = f"SELECT 1 FROM system.parts WHERE database = '{servers.database}'"
    assert not servers.read(f"{parts} AND has_lightweight_delete").num_rows


def test_a_query_past_its_limits_is_refused(connect):
    with connect(limits=QueryLimits(memory_mib=1)) as small:
        wide = Project(small, span(attributes={"input.value": "x" * 2**24}))
        with pytest.raises(TooLargeError, match="query_memory_mib"):
            wide.column("lower(input.value)")
    too_slow = pytest.raises(TooLargeError, match="query_seconds")
    with connect(limits=QueryLimits(seconds=0.05)) as hasty, too_slow:
        hasty.servers.search("SELECT sleep(1)")
