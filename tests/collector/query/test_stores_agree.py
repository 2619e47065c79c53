"""Every store gives DuckDB's answer to the same query on the same spans."""

import os
from random import Random
from typing import get_args

import pytest

from collector.errors import FilterError
from collector.query.language.parse import expr
from collector.query.select import Order, Query
from collector.store.interface import Target
from tests.collector.query import shop as sample
from tests.collector.query.test_against_reference import Filters, make_spans
from tests.collector.query.test_filters import jumble
from tests.support.otlp import span
from tests.support.stores import STORES

ROUNDS = int(os.environ.get("SPANMILL_TEST_ROUNDS", 1))


@pytest.fixture(scope="module", params=[kind for kind in STORES if kind != "duckdb"])
def stores(request, span_stores):
    return span_stores["duckdb"], span_stores[request.param]


def copied(project, store):
    source = project.store
    store.write(source.select(Query(project.name, whole_rows=True)).drop_columns("arrival"))
    for target in get_args(Target):
        store.annotate(source.annotations(target))
    return project


def answers(stores, project, where=None, **columns):
    query = Query(project.name, where, {"name": expr("name"), **columns}, order_by=BY_NAME)
    return [store.select(query).to_pylist() for store in stores]


BY_NAME = [Order(expr("name"))]


def test_generated_filters_select_the_same_spans(stores):
    random = Random(1)
    for _ in range(4 * ROUNDS):
        _, spans, annotations = make_spans(random)
        stores[0].annotate(annotations)
        project = copied(sample.Project(stores[0], *spans), stores[1])
        for depth in (0, 0, 1, 1, 1, 2, 2, 2, 3, 3):
            text = Filters(random).condition(depth)
            expected, found = answers(stores, project, project.filter(text).condition)
            assert found == expected, text


def test_generated_values_are_the_same(stores):
    project, random, left = copied(sample.shop(stores[0]), stores[1]), Random(2), 120 * ROUNDS
    while left:
        text = jumble(random, random.randint(1, 3))
        try:
            value = project.finder.value(project.name, text)
        except FilterError:
            continue
        left -= 1
        expected, found = answers(stores, project, value=value)
        assert found == expected, text


ODD_VALUES = [
    *("", " 1", "1 ", "+1", "1.", ".5", "1e5", "1e999", "0x10", "1_000", "-", "inf", "-Infinity"),
    *("NaN", "TRUE", " true", "007", str(2**64), "-" + "9" * 40, "a\nb", "a\0b", "\\", "'"),
    *("İi", "ΟΔΟΣ", "Straße", "🙂x", -7, 2**63 - 1, 0.1, 1e-7, 1e21, 3.0, float("inf"), b"\xff"),
    *(
        '{"n": NaN, "k": 1, "0": "a\\"NaN"}',
        ' [1, "two", null, [3], {"k": true}]',
        '{"k": "é\\u00e9"}',
    ),
    *('{"k": {"a": [1, 2.5]}}', '{"k": -0.5}', "[1,", '"quoted"', ["a", None], {"k": [True]}),
]


@pytest.fixture(scope="module")
def odd(stores):
    spans = (span(f"{n:02}", attributes={"x": value}) for n, value in enumerate(ODD_VALUES))
    return copied(sample.Project(stores[0], *spans), stores[1])


@pytest.mark.parametrize(
    "text",
    [
        *("float(x)", "x == True", "len(x)", "lower(x)", "upper(x)", "float(x + x)", "x > 2"),
        *(f"x == {2**64}", "x - x", "x * 0", "1 / x", "x + 1 > 0", "x / 0", "-x % 4"),
        *("matches(x, 'a.b')", "matches(x, '^b')", "'σ' in x", "'SS' in x", "lower(x) in x"),
        *("'\\0' in x", "x == '\\\\'", 'x == "\'"', "x < 'a'", "x[0]", "x[1]", "x[2]", "x[-1]"),
        *("str(x.k)", "len(x.k)", "x.k.a[1]", "x[4].k", "len(x[3])", "sum(v for v in x)"),
    ],
)
def test_odd_values_read_the_same(stores, odd, text):
    expected, found = answers(stores, odd, value=odd.finder.value(odd.name, text))
    differences = [
        (value, ours["value"], theirs["value"])
        for value, ours, theirs in zip(ODD_VALUES, expected, found, strict=True)
        if ours != theirs
    ]
    assert not differences, differences
