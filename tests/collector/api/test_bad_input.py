"""Whatever is sent, the answer is a result or a refusal."""

import json

import pytest

from collector.analysis.paging import cursor_at

TEXTS = [
    "",
    "\0",
    "é/..",
    "9" * 30,
    "-1",
    "nan",
    "1e400",
    "W10=",
    "a:1" + "0" * 40,
    "a:1e999",
    "a\0:1",
]
TIMES = ["0001-01-01T00:00:00+23:00", "9999-12-31T23:59:59-23:00", "1969-12-31T00:00:00Z"]
CURSORS = [
    cursor_at(-(2**63), "0" * 16, "f" * 32),
    cursor_at(2**63 - 1, "f" * 32),
    cursor_at(1, "\0"),
]
PARAMETERS = {
    "spans": "trace_id span_id parent_id name span_kind attribute where limit cursor",
    "traces": "session_identifier min_latency_ms max_latency_ms cursor",
    "sessions": "cursor",
    "session_annotations": "session_ids",
    "span_annotations": "span_ids",
}
VALUES = [
    None,
    "",
    "\0",
    "\ud800",
    10**30,
    -1,
    float("inf"),
    [],
    {},
    ["\ud800"],
    {"\ud800": "\0"},
    *TIMES,
]


def assert_answered(response, sent):
    assert response.status_code < 500, sent


@pytest.mark.parametrize("route", PARAMETERS)
def test_parameters(server, traffic, route):
    for name in PARAMETERS[route].split():
        for text in TEXTS + CURSORS * (name == "cursor"):
            path = f"/v1/projects/{traffic.project}/{route}"
            assert_answered(server.http.get(path, params={name: text}), (name, text))


@pytest.mark.parametrize("route", ["spans", "traces", "failures", "overview"])
def test_extreme_time_ranges(server, traffic, route):
    for name in ("start_time", "end_time"):
        for text in TIMES:
            response = server.http.get(
                f"/v1/projects/{traffic.project}/{route}", params={name: text}
            )
            assert response.status_code == 200, (name, text)


def variants(body):
    """The body with each of its values replaced in turn."""
    if isinstance(body, dict):
        for key, member in body.items():
            yield from (body | {key: changed} for changed in [*VALUES, *variants(member)])
    elif isinstance(body, list):
        yield from ([changed] for changed in variants(body[0]))


def test_bodies(server, fresh):
    times = {"start_time": TIMES[2], "end_time": "2100-01-01T00:00:00Z"}
    judgement = {"name": "n", "result": {"label": "l", "score": 1}, "metadata": {"k": 1}}
    list_field = {"key": "retrieval.documents", "kwargs": {"text": "document.content"}}
    logged = {
        "name": "n",
        "context": {"trace_id": "ab" * 16, "span_id": "0" * 15 + "1"},
        "attributes": {"k": 1},
        **times | {"start_time": "2020-01-01T00:00:00Z"},
    }
    bodies = {
        f"/v1/spans?project_name={fresh.project}": {
            "queries": [
                {"select": {"a": {"key": "name"}}, "explode": list_field, "rename": {"a": "b"}}
            ],
            "limit": 5,
        },
        f"/v1/projects/{fresh.project}/query": {"select": {"a": "name"}, "limit": 1, **times},
        f"/v1/projects/{fresh.project}/spans": {"data": [logged]},
        "/v1/session_annotations": {"data": [{"session_id": fresh.chat, **judgement}]},
    }
    for path, body in bodies.items():
        for variant in variants(body):
            headers = {"content-type": "application/json"}
            assert_answered(
                server.http.post(path, content=json.dumps(variant), headers=headers), variant
            )
