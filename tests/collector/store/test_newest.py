"""What is answered from the newest spans in memory equals what DuckDB answers."""

import random
from contextlib import closing

import pytest

from collector.query.language.parse import expr
from collector.query.select import Order, Query
from collector.store.duckdb import newest
from tests.collector.otlp.test_logs import Sender
from tests.collector.store.test_contract import batch, names
from tests.collector.store.test_duckdb_trouble import opened
from tests.collector.store.test_id_index import built
from tests.support.otlp import log_record, span


def lookups(rng, stored):
    for _ in range(60):
        column = rng.choice(["trace_id", "session_id", "arrival"])
        values = rng.sample(stored[column].drop_null().to_pylist(), rng.choice([1, 3, 40]))
        where = expr("key in values", key=expr(column), values=values)
        if rng.random() < 0.3:
            some = rng.sample(stored["span_id"].to_pylist(), 50)
            where = expr("where and span_id in some", where=where, some=some)
        shown = rng.sample(["name", "parent_id", "flags", "events", "prompt_tokens"], 2)
        order = [Order(expr(key), rng.random() < 0.5) for key in ("parent_id", "arrival")]
        yield Query(
            rng.choice(["p", "q", None]),
            where,
            {f"own_{name}": expr(name) for name in shown},
            whole_rows=rng.random() < 0.5,
            order_by=order,
            limit=rng.choice([None, 0, 2]),
        )


@pytest.mark.parametrize("most_bytes", [40_000, 10**8], ids=["some held", "all held"])
def test_lookups_give_what_duckdb_gives(tmp_path, monkeypatch, most_bytes):
    monkeypatch.setattr(newest, "_SMALL_PART_BYTES", 10_000)
    rng, sent = random.Random(0), [span()]
    with opened(tmp_path) as store, closing(Sender(store)) as send:
        built(store)
        store._writer.newest = newest.NewestSpans(most_bytes)
        for _ in range(15):
            for _ in range(10):
                attributes = {"session.id": f"s{len(sent) // 7}", "llm.token_count.prompt": 3}
                parent, error = rng.choice([None, sent[-1]]), rng.choice([None, KeyError("k")])
                sent.append(span("step", "LLM", attributes, parent=parent, error=error))
            send.spans(*sent[-10:], project=rng.choice("pq"))
            send.logs(log_record(rng.choice(sent), rng.random()))
            store.watermark()
        queries = list(lookups(rng, store.select(Query(None, whole_rows=True))))
        reads, read = [], store._database.read
        monkeypatch.setattr(store._database, "read", lambda *a: reads.append(a) or read(*a))
        answers = [store.select(query).to_pylist() for query in queries]
        assert 0 < len(reads) < len(queries) if most_bytes < 10**8 else not reads
        store._writer.forget_newest()
        assert answers == [store.select(query).to_pylist() for query in queries]
        assert sum(map(bool, answers)) > 20


@pytest.mark.parametrize(
    "remove",
    [
        lambda store, _: store.delete("p", None),
        lambda store, trace_id: store.expire("p", [trace_id]),
        lambda store, _: store.delete_project("p"),
    ],
    ids=["deleted", "expired", "with its project"],
)
def test_a_removed_span_is_gone_from_memory_too(tmp_path, remove):
    sent = span()
    own = expr("trace_id == id", id=sent.trace_id.hex())
    with opened(tmp_path) as store:
        built(store)
        store.write(batch("p", sent))
        assert names(store, "p", own) == ["span"]
        remove(store, sent.trace_id.hex())
        assert not store.get_trace("p", sent.trace_id.hex())
        assert not store._writer.newest.parts
