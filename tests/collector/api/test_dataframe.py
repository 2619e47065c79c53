import json
import math
import random

import httpx
import pandas as pd
import pytest
from phoenix.client.helpers.spans import get_input_output_context, get_retrieved_documents
from phoenix.client.types.spans import SpanQuery

from tests.support.otlp import EPOCH, request, span
from tests.support.traffic import at, frame, names

BIG = 2**53 + 1
FIXED = [
    *("name", "span_kind", "parent_id", "start_time", "end_time", "status_code"),
    *("status_message", "events", "context.span_id", "context.trace_id"),
]


def test_shape(phoenix, traffic):
    found, ids = frame(phoenix, traffic.project), traffic.span_ids
    assert list(found.columns[:10]) == FIXED
    assert found.index.name == "context.span_id"
    assert list(found.index) == list(reversed(ids.values()))
    assert found.at[ids["answer"], "start_time"] == at(2)
    assert found.at[ids["answer"], "attributes.llm.token_count.prompt"] == 30
    assert found.at[ids["locate"], "attributes.metadata"] == {"plan": "gold", "tries": 1}
    assert found.at[ids["answer"], "attributes.llm.input_messages"] == [
        {"message.role": "system", "message.content": "Be brief"},
        {"message.role": "user", "message.content": "Where is it?"},
    ]
    assert pd.isna(found.at[ids["stray"], "attributes.input.value"])
    [event] = found.at[ids["depot"], "events"]
    assert event["timestamp"] == at(11).isoformat()
    assert event["attributes"]["exception.type"] == "TimeoutError"


def test_an_empty_frame_has_input_and_output(phoenix, traffic):
    found = frame(phoenix, traffic.project, "name == 'nothing'")
    assert list(found.columns) == [*FIXED, "attributes.input.value", "attributes.output.value"]
    assert list(found["attributes.input.value"].str.len()) == []
    query = SpanQuery().where("name == 'nothing'").explode("retrieval.documents", a="document.id")
    assert list(frame(phoenix, traffic.project, query).columns) == ["a"]


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("status_code == 'ERROR' and span_kind == 'AGENT'", "hours reroute"),
        ("span_kind in ['LLM', 'TOOL'] or name == 'stray'", "answer depot stray"),
        ("not (span_kind == 'agent' or status_code != 'OK')", "answer search stray"),
        ("500 < latency_ms < 2500", "answer depot reroute"),
        ("float(llm.token_count.prompt) + float(llm.token_count.completion) == 42", "answer"),
        ("cumulative_token_count.total == 42", "answer locate"),
        ("'parcel' in input.value", "locate reroute search"),
        ("metadata['plan'] == 'gold' and metadata['tries'] > 2", "hours"),
        ("metadata['plan'] != 'gold'", "reroute"),
        ("span_kind == 'AGENT' and output.value is None", "hours reroute"),
        ("attributes['tool']['name'] is not None", "depot"),
        ("parent_span is None", "hours locate reroute stray"),
        ("parent_id is None", "hours locate reroute"),
    ],
)
def test_filters(phoenix, traffic, condition, expected):
    assert names(phoenix, traffic.project, condition) == expected.split()


@pytest.mark.parametrize("condition", ["span_kind = 'LLM'", "latency_ms > 'slow'", "name =="])
def test_a_bad_filter_is_refused(phoenix, traffic, condition):
    with pytest.raises(httpx.HTTPStatusError, match="422"):
        frame(phoenix, traffic.project, condition)


def test_a_mistyped_project_names_the_nearest(phoenix, traffic):
    with pytest.raises(httpx.HTTPStatusError) as refused:
        frame(phoenix, traffic.project + "x")
    assert f"Did you mean '{traffic.project}'?" in refused.value.response.json()["detail"]


def test_range_roots_and_limit(phoenix, traffic):
    def listed(query=None, **options):
        return list(frame(phoenix, traffic.project, query, **options)["name"])

    assert listed(start_time=at(10), end_time=at(20)) == ["depot", "reroute"]
    assert listed(root_spans_only=True) == ["stray", "hours", "reroute", "locate"]
    assert listed("status_code == 'ERROR'", limit=2) == ["hours", "depot"]


def test_select_rename_and_index(phoenix, traffic):
    query = SpanQuery().where("name == 'locate'")
    query = query.select("input.value", "metadata.tries", "span_id", "trace_id", "latency_ms")
    found = frame(
        phoenix, traffic.project, query.rename(**{"input.value": "asked"}).with_index("trace_id")
    )
    assert found.index.name == "context.trace_id"
    assert found.to_dict("index") == {
        traffic.trace_ids["locate"]: {
            "asked": "Where is parcel 17?",
            "metadata.tries": 1,
            "context.span_id": traffic.span_ids["locate"],
            "latency_ms": 4000.0,
        }
    }


def test_select_reaches_other_spans(phoenix, traffic):
    query = SpanQuery().select("parent_span.name", "parent_span.start_time", "len(children)")
    found = frame(phoenix, traffic.project, query)
    assert list(found.loc[traffic.span_ids["depot"]]) == ["reroute", at(10), 0]
    assert list(found.loc[traffic.span_ids["locate"]].isna()) == [True, True, False]


def test_explode(phoenix, traffic):
    query = SpanQuery().select("input.value").explode("retrieval.documents")
    found, search = frame(phoenix, traffic.project, query), traffic.span_ids["search"]
    assert list(found.index.names) == ["context.span_id", "document_position"]
    assert list(found.columns) == ["input.value", "document.content", "document.score"]
    assert list(found.itertuples(name=None)) == [
        ((search, 0), "parcel 17", "Left the depot", 0.3),
        ((search, 1), "parcel 17", "Reached Oslo", 0.5),
    ]


def test_concat(phoenix, traffic):
    query = SpanQuery().concat("retrieval.documents", text="document.content")
    assert frame(phoenix, traffic.project, query.with_index("parent_id")).to_dict("index") == {
        traffic.span_ids["locate"]: {"text": "Left the depot\n\nReached Oslo"}
    }


def test_lists_of_plain_values(server, phoenix, project):
    server.send(
        request(project, span("a", None, {"tags": ["x", "y"]}), span("b", None, {"tags": 1}))
    )
    exploded = frame(phoenix, project, SpanQuery().explode("tags"))
    assert (exploded.index.names[1], list(exploded["tags"])) == ("position", ["x", "y"])
    assert list(frame(phoenix, project, SpanQuery().concat("tags"))["tags"]) == ["x\n\ny"]


def test_the_clients_retrieval_helpers(phoenix, traffic):
    documents = get_retrieved_documents(phoenix, project_name=traffic.project)
    assert list(documents["document_score"]) == [0.3, 0.5]
    [row] = get_input_output_context(phoenix, project_name=traffic.project).itertuples()
    assert (row.output, row.context) == ("In Oslo", "Left the depot\n\nReached Oslo")


def test_numbers_arrive_exactly(server, phoenix, project):
    chance = random.Random(7)
    floats = [0.3, 1e-12, 1e300, *(chance.uniform(-1, 1) * 10.0**n for n in range(-90, 90))]
    attributes = {
        "big": BIG,
        "mixed": BIG,
        "tiny": 1.2345678901234567e-7,
        "odd": math.inf,
        "nested.big": BIG,
        "nested.floats": [*floats, -math.inf],
        "metadata": json.dumps({"huge": 10**30, "p": 0.7}),
    }
    first = span("first", None, attributes, start_time_unix_nano=EPOCH + 123_456_789)
    server.send(request(project, first, span("gaps", None, {"mixed": 0.5}, at=-1)))
    found = frame(phoenix, project).rename(columns=lambda name: name.removeprefix("attributes."))
    row = {name: found[name].iloc[0] for name in found}
    assert (int(row["big"]), row["tiny"], row["odd"]) == (BIG, attributes["tiny"], math.inf)
    assert list(found["mixed"]) == [str(BIG), "0.5"]
    assert row["nested"] == {"big": BIG, "floats": [*floats, -math.inf]}
    assert row["metadata"] == {"huge": str(10**30), "p": 0.7}
    assert row["start_time"].value == EPOCH + 123_456_789
    assert names(phoenix, project, f"big == {BIG}") == ["first"]
    assert names(phoenix, project, f"big == {BIG - 1}") == []


def test_odd_values_sink_no_frame(server, phoenix, project):
    deep = "[" * 5000 + "]" * 5000
    attributes = {
        "metadata": deep,
        "input.value": '{"q": "x"}',
        "output.value": 7,
        "llm.token_count.completion": [1, 2],
        "raw": b"\xff",
        "empty": None,
        "": "no key",
        ".".join("k" * 2000): 1,
        "llm.input_messages.61.message.role": "user",
    }
    server.send(request(project, span("a\0b", None, attributes), span("bare", at=-1)))
    row = frame(phoenix, project).iloc[0]
    assert (row["name"], row["attributes.metadata"]) == ("a\0b", deep)
    assert (row["attributes.input.value"], row["attributes.output.value"]) == ('{"q": "x"}', 7)
    assert row["attributes.llm.token_count.completion"] == [1, 2]
    assert (row["attributes.raw"], row["attributes."]) == ("/w==", "no key")
    assert row["attributes.llm.input_messages"] == [{"message.role": "user"}]
    assert names(phoenix, project, "cumulative_token_count.completion > 0") == []


def test_a_flat_key_wins_over_json_in_any_order(server, phoenix, project):
    pairs = [("metadata", '{"user": {"id": "json", "age": 3}}'), ("metadata.user.id", "flat")]
    server.send(request(project, span("a", None, dict(pairs)), span("b", None, dict(pairs[::-1]))))
    merged = [{"user": {"id": "flat", "age": 3}}] * 2
    assert list(frame(phoenix, project)["attributes.metadata"]) == merged
    assert list(frame(phoenix, project, SpanQuery().select("metadata"))["metadata"]) == merged
    assert names(phoenix, project, "metadata['user']['id'] == 'flat'") == ["a", "b"]


def test_a_large_frame_streams_while_others_are_served(server, phoenix, client, project):
    count = 31_000
    spans = [span("s", None, {"n": n, "input.value": "x" * 200}, at=-n) for n in range(count)]
    spans[-1].attributes.add(key="late").value.bool_value = True
    server.send(request(project, *spans))
    body = {"queries": [{}], "limit": count}
    with server.http.stream("POST", f"/v1/spans?project_name={project}", json=body) as unread:
        pieces = unread.iter_bytes()
        assert next(pieces).startswith(b"--")
        assert "content-length" not in unread.headers
        server.send(request(f"{project}-other", span()))
        assert len(frame(phoenix, f"{project}-other")) == 1
        pieces.close()
    found = frame(phoenix, project, limit=count)
    assert list(found["attributes.n"]) == list(range(count))
    assert list(found["attributes.late"].dropna().index) == [spans[-1].span_id.hex()]
    with client.spans.stream(project, select=["n"]) as stream:
        sizes = [batch.num_rows for batch in stream]
    assert sum(sizes) == count > max(sizes)
