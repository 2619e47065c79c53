"""Looking up a trace or a session by its range of arrivals changes no result."""

import pytest

from collector.query.language.parse import expr
from collector.store.duckdb import id_index
from tests.collector.store.test_contract import batch, names
from tests.collector.store.test_duckdb_trouble import opened
from tests.support.otlp import span


def built(store):
    store._writer.index._builder.join()
    return store._writer.index


@pytest.mark.parametrize("spare_entries", [0, 10**6], ids=["rebuilt often", "added to"])
def test_spans_that_arrive_far_apart_are_all_found(tmp_path, monkeypatch, spare_entries):
    monkeypatch.setattr(id_index, "_SPARE_ENTRIES", spare_entries)
    monkeypatch.setattr(id_index, "_MOST_UNSORTED", 2)
    root = span("root", attributes={"session.id": "Chat"})
    with opened(tmp_path) as store:
        store.write(batch("p", span("child", parent=root, at=1, error="no")))
    with opened(tmp_path) as store:
        for sent in (span(), root, span(), span("again", attributes={"session.id": "Chat"}, at=2)):
            built(store)
            store.accept(batch("p", sent))
            store.watermark()
        ids = [root.trace_id.hex().upper(), *(span().trace_id.hex() for _ in range(20))]
        assert names(store, "p", expr("trace_id in ids", ids=ids)) == ["child", "root"]
        assert len(store.get_trace("p", root.trace_id.hex())) == 2
        assert names(store, "p", expr("session_id == 'Chat'")) == ["again", "root"]
        failed_below = "session_id == 'Chat' and any(s.status_code == 'ERROR' for s in children)"
        assert names(store, "p", expr(failed_below)) == ["root"]


def test_a_range_leaves_out_the_other_loads(tmp_path):
    with opened(tmp_path) as store:
        index = built(store)
        sent = [span(attributes={"session.id": name}) for name in "abc"]
        for each in sent:
            store.write(batch("p", each))
        found = store.get_span("p", sent[1].span_id.hex())
        by_trace, by_session = (index.ranges_of([id_]) for id_ in (found.trace_id, "b"))
        assert by_trace == by_session == [(found.arrival, found.arrival)]
        assert names(store, "p", expr("trace_id != id", id=found.trace_id)) == ["span"] * 2


def test_many_blocks_are_covered_by_few_ranges_that_skip_the_widest_gaps(monkeypatch):
    monkeypatch.setattr(id_index, "_MOST_RANGES", 3)
    blocks = [(500, 510), (1, 50), (10, 20), (51, 60), (70, 80), (200, 210), (515, 520)]
    assert id_index._merged(blocks) == [(1, 80), (200, 210), (500, 520)]
