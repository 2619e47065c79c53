"""Tokens and costs, which are derived when they are read."""

from datetime import UTC, datetime
from itertools import permutations

import pytest
from genai_prices import Usage, calc_price

from collector.otlp.json_request import json_to_protobuf
from collector.query.prices import Prices
from tests.collector.query.shop import Project, usage
from tests.support.corpus import CORPUS, EXPECTED
from tests.support.otlp import span

TOTAL = "cumulative_token_count.total"
in_sql_and_arrow = pytest.mark.parametrize("are_few", [False, True], ids=["SQL", "Arrow"])


def test_arrival_order_changes_no_total(span_store):
    root = span("root", "AGENT")
    middle = span("middle", "CHAIN", parent=root)
    for order in permutations([root, middle, span("leaf", "LLM", usage(7, 3), parent=middle)]):
        project = Project(span_store)
        for each in order:
            project.add(each)
        assert project.column(TOTAL) == {"root": 10, "middle": 10, "leaf": 10}


@pytest.mark.parametrize(
    ("kind", "own", "beneath", "total"),
    [
        pytest.param("LLM", (7, 3), [(7, 3)], 10, id="repeats its child"),
        pytest.param("LLM", (9, 4), [(7, 3), (2, 1)], 13, id="repeats the sum"),
        pytest.param("LLM", (2, 1), [(7, 3), (2, 1)], 13, id="repeats the last step"),
        pytest.param("AGENT", (50, 50), [(7, 3)], 10, id="is no model call"),
        pytest.param("AGENT", (7, 3), [], 10, id="has no call beneath it"),
        pytest.param("LLM", (100, 20), [(7, 3)], 130, id="is a call of its own"),
        pytest.param("LLM", (7, 3), [(3, 7)], 20, id="is a call with the same total"),
    ],
)
def test_a_call_counts_once_when_the_span_above_it(span_store, kind, own, beneath, total):
    top = span("top", kind, usage(*own))
    step = span("step", "CHAIN", parent=top)
    calls = [span("call", "LLM", usage(*counts), parent=step) for counts in beneath]
    project = Project(span_store, top, step, *calls)
    project.add(top, step, *calls)
    assert project.column(TOTAL)["top"] == project.total("sum(counted_total_tokens)") == total


def test_a_repeated_cost_counts_once(span_store):
    wrapper = span("wrapper", "LLM", usage(1000, 100, "house-model"))
    call = span("call", "LLM", usage(1000, 100, "house-model"), parent=wrapper)
    assert Project(span_store, wrapper, call).total("sum(counted_cost)") == pytest.approx(0.003)


def test_cycles_of_parents_end(span_store):
    first = span("first", "LLM", usage(1, 0), span_id=b"11111111", parent_span_id=b"22222222")
    second = span("second", "CHAIN", parent=first, span_id=b"22222222")
    own = span("own", "LLM", usage(5, 0), span_id=b"33333333", parent_span_id=b"33333333")
    project = Project(
        span_store, first, second, own, span("leaf", "LLM", usage(10, 0), parent=second)
    )
    assert project.column(TOTAL) == {"first": 11, "second": 11, "leaf": 10, "own": 5}


def test_odd_counts_sink_nothing(span_store):
    root = span("root")
    counts = [(2**63 - 1, 2**63 - 1), (2**63 - 1, 1), (5, ["many"])]
    calls = [span(f"{n}", "LLM", usage(*pair), parent=root) for n, pair in enumerate(counts)]
    project = Project(span_store, root, *calls)
    # Ingest takes no number past twelve digits for a count.
    assert project.column(TOTAL) == {"root": 6, "0": 0, "1": 1, "2": 5}
    assert project.names("total_cost > 0") == ["1", "2"]


def test_tokens_reach_the_top_of_a_deep_trace(span_store):
    chain = [span("top", "AGENT", usage(7, 3))]
    for _ in range(300):
        chain.append(span("step", parent=chain[-1]))
    project = Project(span_store, *chain, span("call", "LLM", usage(7, 3), parent=chain[-1]))
    assert project.column(TOTAL) == {"top": 10, "step": 10, "call": 10}


@pytest.mark.parametrize("folder", sorted(EXPECTED))
def test_recorded_traces_count_each_call_once(span_store, folder):
    project = Project(span_store)
    for name in EXPECTED[folder]["files"]:
        body = (CORPUS / folder / name).read_bytes()
        project.add_request(json_to_protobuf(body) if name.endswith(".json") else body)
    for kind in ("prompt", "completion"):
        sent = sum(call[f"{kind}_tokens"] or 0 for call in EXPECTED[folder]["llm_spans"])
        counted = project.total(f"sum(when(span_kind != 'EMBEDDING', counted_{kind}_tokens))")
        assert (counted or 0) == sent


@pytest.mark.parametrize(
    ("model", "prompt", "moment"),
    [
        ("gpt-4o-mini-2024-07-18", 1000, "2026-01-01T12:00"),
        ("claude-sonnet-4-5", 200_000, "2025-12-01T12:00"),
        ("claude-sonnet-4-5", 200_001, "2025-12-01T12:00"),
        ("gemini-2.5-pro", 300_000, "2026-01-01T12:00"),
        ("o3", 1000, "2025-06-09T23:59"),
        ("o3", 1000, "2025-06-10T00:00"),
        ("deepseek-chat", 1000, "2025-06-01T12:00"),
        ("deepseek-chat", 1000, "2025-06-01T20:00"),
    ],
)
@in_sql_and_arrow
def test_costs_agree_with_the_price_library(span_store, are_few, model, prompt, moment):
    when = datetime.fromisoformat(moment).replace(tzinfo=UTC)
    start = int(when.timestamp()) * 10**9
    attributes = usage(prompt, 50, model, cache_read=300, cache_write=200)
    call = span("call", "LLM", attributes, start_time_unix_nano=start, end_time_unix_nano=start)
    used = Usage(
        input_tokens=prompt, output_tokens=50, cache_read_tokens=300, cache_write_tokens=200
    )
    price = calc_price(used, model, genai_request_timestamp=when)
    project = Project(span_store, call)
    parts = ("prompt", "completion", "total")
    costs = [project.column(f"{part}_cost", are_few)["call"] for part in parts]
    listed = [price.input_price, price.output_price, price.total_price]
    assert costs == pytest.approx([float(cost) for cost in listed])


@in_sql_and_arrow
def test_audio_and_each_provider_have_their_own_prices(span_store, are_few):
    audio = usage(1000, 500, "gpt-audio", audio=800)
    audio["llm.token_count.completion_details.audio"] = 400
    calls = {
        "audio": audio,
        "groq": usage(1000, 500, "llama-3.3-70b-versatile") | {"llm.provider": "groq"},
        "local": usage(1000, 500, "deepseek-r1") | {"llm.provider": "ollama"},
        "embedding": {
            "embedding.model_name": "text-embedding-3-small",
            "llm.token_count.prompt": 1000,
        },
    }
    text = {"input_tokens": 1000, "output_tokens": 500}
    spoken = Usage(**text, input_audio_tokens=800, output_audio_tokens=400)
    listed = {
        "audio": calc_price(spoken, "gpt-audio"),
        "groq": calc_price(Usage(**text), "llama-3.3-70b-versatile", provider_id="groq"),
        "embedding": calc_price(
            Usage(input_tokens=1000), "text-embedding-3-small", provider_id="openai"
        ),
    }
    expected = {name: float(price.total_price) for name, price in listed.items()} | {"local": 0}
    project = Project(span_store, *(span(name, "LLM", sent) for name, sent in calls.items()))
    assert project.column("total_cost", are_few) == pytest.approx(expected)


@in_sql_and_arrow
def test_a_sent_cost_goes_before_a_configured_price_and_an_unknown_one_is_missing(
    span_store, are_few
):
    calls = {
        "configured": usage(1000, 100, "house-model", cache_read=400, cache_write=100),
        "sent": usage(1000, 100, "house-model") | {"llm.cost.total": 7.5},
        "sent in parts": {"llm.cost.prompt": 1.0, "llm.cost.completion": 0.5},
        "by gateway": usage(10**6, 0, "openai/gpt-4o-mini"),
        "unknown": usage(1000, 100, "no-such-model"),
        "no tokens": {"llm.model_name": "gpt-4o-mini"},
    }
    project = Project(span_store, *(span(name, "LLM", sent) for name, sent in calls.items()))
    assert project.column("total_cost", are_few) == {
        "configured": pytest.approx((600 * 2 + 400 * 0.5 + 100 * 10) / 1e6),
        "sent": 7.5,
        "sent in parts": 1.5,
        "by gateway": pytest.approx(0.15),
        "unknown": None,
        "no tokens": None,
    }


@pytest.mark.parametrize(
    ("provider", "model", "listed_by"),
    [
        ("groq", "llama-3.3-70b-versatile", "groq"),
        ("groq", "openai/gpt-oss-120b", "groq"),
        ("", "groq/llama-3.3-70b-versatile", "groq"),
        ("", "text-embedding-3-small", "openai"),
        ("openai", "ft:gpt-4o-mini-2024-07-18:acme::9xYz", "openai"),
        ("openai", "deepseek-chat", "deepseek"),
        ("azure", "gpt-4o", "azure"),
    ],
)
def test_a_price_is_the_providers_own(provider, model, listed_by):
    name = model.removeprefix("groq/")
    listed = calc_price(Usage(input_tokens=1000), name, provider_id=listed_by).total_price
    rates = Prices({}).rates(frozenset({f"{provider}|{model}"}))["input"].to_pylist()
    assert listed > 0
    assert pytest.approx(float(listed) / 1000) in rates


@pytest.mark.parametrize(
    ("key", "rates"),
    [
        ("ollama|deepseek-r1", [0]),
        ("|ollama/mistral", [0]),
        ("openai|gpt-oss:20b", [0]),
        ("groq|gpt-4o", []),
    ],
)
def test_no_call_is_charged_at_another_providers_price(key, rates):
    assert Prices({}).rates(frozenset({key}))["input"].to_pylist() == rates
