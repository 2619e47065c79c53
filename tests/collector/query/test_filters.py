"""Users' filters, run on a real store."""

import re
from contextlib import suppress
from itertools import product
from pathlib import Path
from random import Random

import pytest

from collector.errors import FilterError
from collector.model.paths import value_at
from collector.query.language import parse as language
from collector.query.language import syntax
from collector.query.language.parse import attribute_path
from tests.collector.query.shop import Project
from tests.support.otlp import span

pytestmark = pytest.mark.filterwarnings("ignore:invalid escape sequence")

MANUAL = (Path(__file__).parents[3] / "docs" / "filters.md").read_text()

# Each runs hundreds of queries. test_stores_agree.py holds the other stores to these answers.
ON_DUCKDB = pytest.mark.parametrize("span_store", ["duckdb"], indirect=True)


def cases(name):
    lines = Path(__file__).with_name(name).read_text().splitlines()
    rows = [[cell.strip() for cell in line.split("  =>")] for line in lines if "  =>" in line]
    return [pytest.param(*row, id=row[0]) for row in rows]


@pytest.mark.parametrize(("text", "expected"), cases("matches.txt"))
def test_filter_selects(shop, text, expected):
    names = expected.split()
    if "*" in names:
        names = [name for name in shop.names("") if f"-{name}" not in names]
    assert shop.names(text) == sorted(names)


@pytest.mark.parametrize(("text", "underlined", "words"), cases("refusals.txt"))
def test_filter_is_refused_with_a_position_and_a_hint(shop, text, underlined, words):
    with pytest.raises(FilterError) as refusal:
        shop.filter(text)
    error = refusal.value
    assert error.text[error.start : error.end] == underlined
    assert error.hint
    assert words in f"{error} {error.hint}"


@ON_DUCKDB
def test_every_prefix_gets_an_answer_or_a_clean_error(shop):
    texts = [case.values[0] for case in cases("matches.txt")]
    answered = {}
    for prefix in {text[:length] for text in texts for length in range(len(text))}:
        try:
            answered[shop.filter(prefix).condition] = prefix
        except FilterError as error:
            assert 0 <= error.start < error.end <= len(prefix), prefix
            assert error.hint
    assert len(answered) > 200
    everything = set(shop.names(""))
    for prefix in answered.values():
        assert set(shop.names(prefix)) <= everything


LEAVES = """name span_kind span_id trace_id latency_ms start_time total_cost n.big
    n.nan metadata never.sent tag.tags tag.tags[-1] resource parent_span parent_span.a events
    parent_span.span_id annotations['quality'] annotations['quality'].score x x.name x.cost
    None True 0 -1 2.5 1e308 9223372036854775808 '' 'a' '2026-01-01T00:00Z' ago('1h') []
    [1,2.5] ['a'] [True] in_dataset('golden') llm.token_count.prompt""".split()  # noqa: SIM905
SHAPES = [
    *(f"({{}} {op} {{}})" for op in ("==", "<", "in", "is", "and", "+", "-", "*", "/", "%")),
    *(f"{name}({{}})" for name in ("not ", "-", "len", "str", "float", "abs", "lower")),
    *(f"{name}({{}}, {{}})" for name in ("startswith", "matches")),
    *(
        f"{name}({{}} for x in {rows})"
        for name, rows in product(("all", "sum", "max"), ("children", "events", "cost_details"))
    ),
    "max({} for x in tag.tags if {})",
    "({} in [{}, name])",
]


def jumble(random, depth):
    if not depth or random.random() < 0.2:
        return random.choice(LEAVES)
    return random.choice(SHAPES).format(jumble(random, depth - 1), jumble(random, depth - 1))


@ON_DUCKDB
def test_whatever_passes_the_type_check_runs(shop):
    random, answered = Random(0), 0
    for _ in range(1500):
        text = jumble(random, random.randint(1, 3))
        with suppress(FilterError):
            assert len(shop.column(text)) == 8, text
            assert len(shop.names(f"({text}) is None or ({text}) is not None")) == 8, text
            answered += 1
    assert answered > 200


def test_line_breaks_indentation_and_comments_keep_positions(shop):
    assert shop.names("\n  name == 'plan'  # it's a chain\r\n  or name == '#'\n") == ["plan"]
    with pytest.raises(FilterError) as refusal:
        shop.filter("\n  name == 'ż'\n  or status == 1")
    assert (refusal.value.start, refusal.value.end) == (20, 26)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("name == '" + "x" * syntax.MAX_LENGTH + "'", "longer than 50,000"),
        ("not " * 50 + "True", "nested more than 40"),
        ("not " * 10_000 + "True", "nested more than 40"),
        ("a" + ".a" * 20_000 + " == 1", "nested more than 40"),
        ("(" * 5000 + "True" + ")" * 5000, "too many nested"),
        (" or ".join(["name == 'a'"] * 1000), "more than 2,000 parts"),
        ("True == (" * 30 + "True" + ") == True" * 30, "too many steps"),
        ("(" * 30 + "True" + " in [True, False])" * 30, "too many steps"),
        ("any(" * 4 + "True" + " for s in children)" * 4, "at most 3 deep"),
        (" or ".join(f"annotations['{n}']" for n in range(40)), "over 32 times"),
        ("latency_ms > " + "9" * 5000, "cannot be read"),
        ("'" + "\\'" * 20_000, "unterminated"),
        ("name == '\0'", "U+0000"),
        ("name == '\ud800'", "U+D800"),
    ],
    ids=lambda value: ascii(value[:24]),
)
def test_limits(shop, text, words):
    with pytest.raises(FilterError, match=re.escape(words)):
        shop.filter(text)


@pytest.mark.parametrize(
    "text",
    [
        " or ".join(f"name == 'x{n}'" for n in range(600)) + " or name == 'plan'",
        f"name in {['plan', *map(str, range(5000))]}",
        "name == 'plan' and " + "latency_ms / (" * 30 + "1" + ")" * 30 + " > 0",
        f"name == 'plan' or '{'é.' * 10_000}' in input.value",
        "name == 'plan' and " + " and ".join(f"not annotations['{n}']" for n in range(32)),
    ],
    ids=["alternatives", "list", "depth", "needle", "annotations"],
)
def test_large_filters_within_the_limits_are_answered(shop, text):
    assert shop.names(text) == ["plan"]


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("llm.model_nam == 'x'", "attribute 'llm.model_nam'. Did you mean 'llm.model_name'?"),
        ("zebra == 1", "No span of this project has the attribute 'zebra'."),
        ("exception.typ == 'x'", "Did you mean 'exception.type'?"),
        ("parent_span.tool.nam == 'x'", "Did you mean 'tool.name'?"),
        ("resource['service.nam'] == 'x'", "Did you mean 'service.name'?"),
        ("any(e.attemt == 1 for e in events)", "No event of this project has the attribute"),
        ("annotations['qualty'].score > 0", "Did you mean 'quality'?"),
        ("status_code in ['EROR']", "Did you mean 'ERROR'?"),
    ],
)
def test_a_name_that_was_never_seen_gets_a_warning(shop, text, warning):
    [given] = shop.filter(text).warnings
    assert warning in given


def test_an_attribute_that_spans_have_is_not_taken_for_a_mistake(span_store):
    project = Project(span_store, span("own", attributes={"status": "ERROR", "name": "inner"}))
    text = "status == 'ERROR' and attributes.name == 'inner'"
    assert (project.names(text), project.filter(text).warnings) == (["own"], ())


@pytest.mark.parametrize(
    ("text", "reads"),
    [
        ("name == 'a' and len(events) > 0 and total_cost > 0", set()),
        ("parent_span is None", {"other_spans"}),
        ("cumulative_token_count.total > 0", {"other_spans"}),
        ("any(s.annotations['quality'] for s in children)", {"other_spans", "annotations"}),
        ("any(s.start_time > ago('1h') for s in children)", {"other_spans", "clock"}),
        ("not in_dataset('empty')", {"datasets"}),
    ],
)
def test_a_filter_tells_what_it_reads(shop, text, reads):
    flags = {name for name, value in vars(shop.filter(text)).items() if value is True}
    assert flags == {f"reads_{what}" for what in reads}


def test_a_large_dataset_with_foreign_ids(shop):
    shop.datasets["large"] = [f"{n:016x}" for n in range(50_000)] + ["f7ad6b7169203331", "x"]
    assert shop.names("in_dataset('large')") == ["order"]
    assert shop.names("not in_dataset('large')") == shop.names("name != 'order'")


def test_an_orphan_stops_being_a_root_when_its_parent_arrives(span_store):
    parent = span("parent")
    project = Project(span_store, span("child", parent=parent))
    assert project.names("parent_span is None") == ["child"]
    project.add(parent)
    assert project.names("parent_span is None") == ["parent"]


def test_a_parent_id_that_two_spans_share_multiplies_nothing(span_store):
    first = span("first")
    second = span("second", at=1, trace_id=first.trace_id, span_id=first.span_id)
    project = Project(span_store, second, first, span("child", parent=first))
    assert project.names("parent_span is not None") == ["child"]
    assert project.column("parent_span.name")["child"] == "second"


@pytest.mark.parametrize("step", [1, -1])
def test_precedence_does_not_depend_on_attribute_order(span_store, step):
    pairs = [("doc", '{"a": {"b": "outer"}}'), ("doc.a", '{"b": "inner"}'), ("doc.a.b", "flat")]
    spans = [span(str(n), attributes=dict(pairs[:n][::step])) for n in (1, 2, 3)]
    project = Project(span_store, *spans)
    expected = {"1": "outer", "2": "inner", "3": "flat"}
    assert project.column("doc.a.b") == expected
    path = attribute_path(project.finder.value(project.name, "doc['a'].b"))
    stored = project.finder.spans(project.name)
    assert {found.name: value_at(found.attributes, path) for found in stored} == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("annotations['quality'].label", {"answer": "good", "guess": "bad"}),
        ("annotations['quality'].score", {"answer": 0.9, "guess": 0.1, "search": 0.5}),
        ("exception.type", {"tool.pay": "TimeoutError"}),
        ("n.big", {"stray": "9007199254740993"}),
        ("parent_span.metadata.plan", {"search": "gold", "answer": "gold", "plan": "free"}),
        ("total_cost", {"answer": pytest.approx(30 * 0.15e-6 + 12 * 0.6e-6)}),
    ],
)
def test_selected_values(shop, text, expected):
    assert {name: v for name, v in shop.column(text).items() if v is not None} == expected


def manual_examples():
    blocks = re.findall(r"```python\n(.*?)```", MANUAL, re.DOTALL)
    return [line for block in blocks for line in block.splitlines() if line]


@pytest.mark.parametrize("text", manual_examples())
def test_each_example_of_the_manual_selects_some_spans_and_not_all(shop, text):
    assert shop.filter(text).warnings == ()
    assert 0 < len(shop.names(text)) < len(shop.names(""))


def test_the_manual_names_every_field_and_function():
    names = [*language.FIELD_DESCRIPTIONS, *language.FUNCTION_DESCRIPTIONS]
    assert [name for name in names if not re.search(rf"[`.]{re.escape(name)}\b", MANUAL)] == []
