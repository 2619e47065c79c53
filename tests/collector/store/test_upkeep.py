"""What every span store promises to retention and erasure."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from collector.query.language.parse import expr
from collector.query.select import Order, Query
from collector.store.interface import Annotation, Project
from tests.collector.store.test_contract import batch
from tests.support.otlp import span
from tests.support.stores import STORES


@pytest.fixture(params=STORES)
def store(request, tmp_path):
    with closing(STORES[request.param](tmp_path)) as opened:
        yield opened


def everything(store):
    return store.select(Query(None, whole_rows=True, order_by=[Order(expr("arrival"))])).to_pylist()


def test_expire_removes_whole_traces_of_one_project_unless_they_are_annotated(store):
    names = ["plain", "span", "document", "trace", "session", "not listed"]
    roots = {name: span(name, attributes={"session.id": name}) for name in names}
    children = {name: span(name, parent=root) for name, root in roots.items()}
    traces = {name: root.trace_id.hex() for name, root in roots.items()}
    store.write(batch("p", *roots.values()))
    store.write(batch("p", *children.values()))
    store.write(batch("other", span("elsewhere", parent=roots["plain"])))
    store.annotate(
        [
            Annotation("span", children["span"].span_id.hex(), "n", "l"),
            Annotation("document", children["document"].span_id.hex(), "n", "l", position=0),
            Annotation("trace", traces["trace"], "n", "l"),
            Annotation("session", "session", "n", "l"),
        ]
    )
    assert store.annotated_traces("p") == {traces[name] for name in names[1:5]}
    assert store.annotated_traces("other") == set()
    assert store.expire("p", [traces[name] for name in names[:5]]) == 2
    left = sorted(row["name"] for row in everything(store))
    assert left == sorted(["elsewhere", *names[1:] * 2])


def test_compaction_changes_nothing_but_the_catalog(store):
    gone = span("gone", attributes={"private": 1})
    store.write(batch("p", gone, span("kept", attributes={"public": [1.5]}, error=KeyError(1))))
    store.annotate([Annotation("span", gone.span_id.hex(), "secret", "l")])
    store.annotate([Annotation("session", "s", "open", score=0.1, metadata={"a": 1})])
    store.save_project(Project("empty", "about"))
    store.delete("p", expr("name == 'gone'"))
    before = everything(store), store.annotations("session"), store.projects()
    watermark = store.watermark()
    store.compact()
    assert (everything(store), store.annotations("session"), store.projects()) == before
    assert store.watermark() >= watermark
    catalog = store.catalog("p")
    assert {"public", "private"} & catalog.attribute_keys == {"public"}
    assert catalog.annotation_names == {"open"}


def test_writes_and_reads_go_on_through_compactions(store):
    with ThreadPoolExecutor(1) as pool:
        compacting = pool.submit(lambda: [store.compact() for _ in range(3)])
        written = 0
        while not compacting.done() and written < 5000:
            written += store.write(batch("p", span(attributes={f"key{written}": 1})))
            assert store.select(Query("p", None, {"n": expr("count()")}))["n"][0].as_py() == written
        compacting.result()
    assert len(everything(store)) == written
    assert store.catalog("p").attribute_keys >= {f"key{n}" for n in range(written)}
