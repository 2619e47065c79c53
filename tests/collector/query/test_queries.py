"""The queries that our own code builds with `expr`."""

import pytest

from collector.errors import InvalidInputError
from collector.query.language.parse import all_of, expr
from collector.query.prices import Prices
from collector.query.select import Order, Query
from collector.query.sql.duckdb import duckdb_statement
from tests.collector.query.shop import Project
from tests.support.otlp import EPOCH, SECOND, span


def test_traces_are_grouped_filtered_and_ordered_by_aggregates(shop):
    columns = {
        "trace": "trace_id",
        "root": "arg_min(name, start_time)",
        "last": "arg_max(name, start_time)",
        "spans": "count()",
        "errors": "count(status_code == 'ERROR')",
        "kinds": "count_distinct(span_kind)",
        "nanoseconds": "max(end_time) - min(start_time)",
        "median": "quantile(latency_ms, 0.5)",
        "root_ms": "mean(when(parent_id is None, latency_ms))",
        "tokens": "sum(counted_total_tokens)",
    }
    query = Query(
        shop.name,
        columns={name: expr(text) for name, text in columns.items()},
        group_by=["trace"],
        having=expr("count() > least", least=1),
        order_by=[Order(expr("count()"))],
        limit=1,
    )
    [row] = shop.store.select(query).to_pylist()
    trace_id = "0af7651916cd43dd8448eb211c80319c"
    assert list(row.values()) == [trace_id, "order", "answer", 3, 0, 3, 4 * SECOND, 2000, 3000, 42]


def test_time_buckets(span_store):
    starts = [10, 19, 20]
    project = Project(span_store, *(span(start_time_unix_nano=start) for start in starts))
    bucket = expr("bucket(start_time, width)", width=10)
    columns = {"at": bucket, "spans": expr("count()")}
    query = Query(project.name, None, columns, group_by=["at"], order_by=[Order(bucket)])
    assert span_store.select(query).to_pydict() == {"at": [10, 20], "spans": [2, 1]}


def test_ids_order_and_compare_as_their_hex_text(span_store):
    ids = [bytes([first]) * 16 for first in (0x01, 0x7F, 0x80, 0xFF)]
    project = Project(span_store, *(span(trace_id=id_, span_id=id_[:8]) for id_ in ids))
    for column, size in (("trace_id", 16), ("span_id", 8)):
        texts, node = [id_[:size].hex() for id_ in ids], expr(column)
        after = expr("id > first", id=node, first=texts[0])
        query = Query(project.name, after, {"id": node}, order_by=[Order(node, descending=True)])
        assert span_store.select(query)["id"].to_pylist() == texts[:0:-1]


def test_a_trace_id_that_two_projects_share_joins_neither_to_the_other(span_store):
    root = span("root")
    Project(span_store, root)
    Project(span_store, span("child", parent=root))
    where = all_of(
        None, expr("trace_id == id", id=root.trace_id.hex()), expr("parent_span is None")
    )
    columns = {"spans": expr("len(trace.spans)"), "beneath": expr("len(descendants)")}
    rows = span_store.select(Query(None, where, columns))
    assert rows.to_pydict() == {"spans": [1, 1], "beneath": [0, 0]}


def test_users_text_is_bound_and_never_part_of_the_sql(shop):
    text = "'zq1' in metadata['zq2'] or name in ['zq3'] or annotations['zq4'].label == 'zq5'"
    query = Query("zq6", shop.filter(text).condition, {"name": expr("name")})
    statement = duckdb_statement(query, shop.store.catalog(shop.name), Prices({}), {})
    assert "zq" not in statement.sql
    assert all(f"zq{n}" in str(statement.parameters) for n in range(1, 7))


def test_any_label_names_a_column(shop):
    labels = ["name", "NAME", 'a" FROM x --', "$1", "ż {0}"]
    where = expr("start_time == start", start=EPOCH)
    rows = shop.store.select(Query(shop.name, where, dict.fromkeys(labels, expr("name"))))
    assert rows.to_pylist() == [dict.fromkeys(labels, "order")]


@pytest.mark.parametrize("label", ["", "a\0", "\ud800"], ids=ascii)
def test_a_label_that_no_column_can_have_is_refused(shop, label):
    with pytest.raises(InvalidInputError):
        shop.store.select(Query(shop.name, None, {label: expr("name")}))
