"""Every parameter of Phoenix's API is honoured or refused, never ignored."""

import re
from pathlib import Path

import pytest

from tests.support.otlp import request, span


@pytest.fixture
def get(server, project):
    first = span("first", "LLM", {"session.id": "a", "metadata": '{"k": [1.5]}'}, at=0)
    second = span("second", None, {"session.id": "b"}, at=1, error=KeyError("sku"))
    server.send(request(project, second))
    server.send(request(project, first))
    return lambda tail, **params: server.http.get(f"/v1/projects/{project}/{tail}", params=params)


@pytest.mark.parametrize(
    ("tail", "params", "cause"),
    [
        ("traces", {"filter": "num_spans > 5"}, "Use `where`"),
        ("sessions", {"filter": "num_traces > 5"}, "not supported"),
        ("spans", {"traceid": "1"}, "Did you mean `trace_id`?"),
        ("span_annotations", {}, "`span_ids`, `identifier`"),
    ],
)
def test_what_cannot_be_honoured_is_refused(get, tail, params, cause):
    reply = get(tail, **params)
    assert reply.status_code == 422
    assert cause in reply.json()["detail"]


def test_each_parameter_of_phoenixs_is_declared(server):
    paths = server.http.get("/openapi.json").json()["paths"]
    ours = {re.sub(r"\{.*?\}", "{}", path): operations for path, operations in paths.items()}
    for line in Path(__file__).with_name("phoenix_parameters.txt").read_text().splitlines()[1:]:
        method, path, *names = line.split()
        declared = {parameter["name"] for parameter in ours[path][method]["parameters"]}
        assert set(names) <= declared, line


def test_orders_and_conditions(get):
    def values(key, tail, **params):
        return [item[key] for item in get(tail, **params).json()["data"]]

    assert values("session_id", "sessions", order="asc", filter="") == ["a", "b"]
    assert values("session_id", "sessions", order="desc") == ["b", "a"]
    assert values("name", "spans", sort="start_time") == ["second", "first"]
    cursor = get("spans", sort="id", limit=1).json()["next_cursor"]
    assert values("name", "spans", sort="id", cursor=cursor) == ["second"]
    assert values("error_count", "traces", where="'exception' in signals") == [1]


def test_annotations_are_found_by_identifier(get, client, project):
    ids = [found["context"]["span_id"] for found in get("spans").json()["data"]]
    for span_id, identifier in zip(ids, "xy", strict=True):
        client.spans.annotate(span_id, "quality", label="good", identifier=identifier)
    for params in ({}, {"span_ids": ids}):
        [found] = get("span_annotations", identifier="y", **params).json()["data"]
        assert found["span_id"] == ids[1]


def test_spans_in_otlp_form(get):
    second, first = get("spans/otlpv1").json()["data"]
    assert (second["status"]["code"], second["events"][0]["name"]) == (2, "exception")
    members = {"array_value": {"values": [{"double_value": 1.5}]}}
    assert {"key": "metadata.k", "value": members} in first["attributes"]
    assert get("spans/otlpv1", name="first").json()["data"] == [first]


def test_a_logged_time_needs_its_zone(server, project):
    logged = {
        "name": "a",
        "context": {"trace_id": "1" * 32, "span_id": "1" * 16},
        "start_time": "2026-01-01T09:00:00",
        "end_time": "2026-01-01T09:00:01Z",
    }
    reply = server.http.post(f"/v1/projects/{project}/spans", json={"data": [logged]})
    assert reply.status_code == 400
    assert "timezone" in reply.json()["invalid_spans"][0]["error"]


def test_projects_of_experiments_are_listed_only_on_request(server, phoenix):
    name = phoenix.projects.create(name="Experiment-" + "ab" * 12)["name"]
    assert name not in [project["name"] for project in phoenix.projects.list()]
    listed = server.http.get("/v1/projects", params={"include_experiment_projects": True})
    assert name in [project["name"] for project in listed.json()["data"]]
