"""Datasets through REST and `spanmill.Client`."""

import gzip
import json
import re

import pytest

from spanmill.client import RequestError
from tests.support.otlp import request, span

A, B = "a" * 16, "b" * 16


def case(key, output=None, **more):
    return {"id": key, "input": {"q": key}, "output": output or {}, **more}


def outputs(client, name, version=None, **only):
    return {e["id"]: e["output"] for e in client.datasets.examples(name, version, **only)}


def counts(change):
    return tuple(change[f"num_{what}_examples"] for what in ("created", "updated", "deleted"))


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ({"a": "x"}, {}, {"a": "x"}),
        ({"a": "x"}, {"a": " "}, {"a": "x"}),
        ({"a": "x"}, {"a": None}, {"a": "x"}),
        ({"a": "x", "b": "y"}, {"a": "", "b": "z"}, {"a": "x", "b": "z"}),
        ({"a": {"b": "x", "c": 1}}, {"a": {"b": "", "c": 2}}, {"a": {"b": "x", "c": 2}}),
        ({"a": 1}, {"a": 0}, {"a": 0}),
        ({"a": 1}, {"a": True}, {"a": True}),
        ({"a": ["x"]}, {"a": []}, {"a": []}),
        ({}, {"a": ""}, {"a": ""}),
    ],
)
def test_a_blank_never_erases_a_label(client, name, old, new, expected):
    for output in (old, new):
        client.datasets.add(name, [{"input": {"q": 1}, "output": output, "span_id": A}])
    assert json.dumps([*outputs(client, name).values()]) == json.dumps([expected])


def test_rows_without_ids_fill_in_blanks_and_equal_rows_are_all_kept(client, name):
    blank, labelled = ({"input": {"q": 1}, "output": {"queue": label}} for label in ("", "x"))
    assert counts(client.datasets.add(name, [blank, blank])) == (2, 0, 0)
    assert counts(client.datasets.add(name, [labelled])) == (0, 1, 0)
    assert counts(client.datasets.add(name, [blank, blank])) == (0, 0, 0)
    assert counts(client.datasets.add(name, [labelled] * 3)) == (1, 1, 0)


def test_the_same_span_with_another_input_is_another_example(client, name):
    client.datasets.add(name, [{"input": {"q": 1}, "span_id": A}])
    assert counts(client.datasets.add(name, [{"input": {"q": 2}, "span_id": A}])) == (1, 0, 0)


def test_rows_for_two_spans_of_one_example_must_agree(client, name):
    def rows(*labels):
        pairs = zip((A, B), labels, strict=False)
        return [{"input": {"q": 1}, "output": {"a": a}, "span_id": s} for s, a in pairs]

    client.datasets.add(name, rows(""))
    assert client.datasets.add(name, rows("", "")[1:])["num_linked_spans"] == 1
    with pytest.raises(RequestError, match="Rows 1 and 2 give different outputs"):
        client.datasets.add(name, rows("x", "y"))
    client.datasets.add(name, rows("", "y"))
    assert [*outputs(client, name).values()] == [{"a": "y"}]


def test_examples_that_were_read_can_be_sent_back(client, name):
    client.datasets.add(name, [{"input": {"q": 1}, "metadata": {"kept": 1}, "splits": "test"}])
    [example] = client.datasets.examples(name)
    changed = {"id": example["id"], "input": {"q": 2}, "metadata": {"new": 2}}
    assert counts(client.datasets.add(name, [example])) == (0, 0, 0)
    assert counts(client.datasets.add(name, [changed])) == (0, 1, 0)
    [after] = client.datasets.examples(name)
    assert (after["metadata"], after["splits"]) == ({"kept": 1, "new": 2}, ["test"])


def test_a_link_waits_for_its_span_and_outlives_it(server, client, project):
    early, late = span(), span()
    server.send(request(project, early))
    rows = [case(key, span_id=s.span_id.hex()) for key, s in (("early", early), ("late", late))]
    client.datasets.add(project, rows)

    def sources():
        found = client.datasets.examples(project, check_sources=True)
        return [(e["source"]["status"], e["source"]["trace_id"]) for e in found]

    assert sources() == [("stored", early.trace_id.hex()), ("unknown", None)]
    server.send(request(project, late))
    assert sources()[1] == ("stored", late.trace_id.hex())
    assert [s["project"] for s in client.datasets.sources(project, "late")] == [project]
    assert [h["example_id"] for h in client.datasets.holding(late.span_id.hex())] == ["late"]

    assert server.http.delete(f"/v1/projects/{project}").status_code == 204
    assert sources()[0] == ("gone", early.trace_id.hex())
    client.datasets.remove(project, "late")
    assert list(client.datasets.holding(late.span_id.hex())) == []


def test_tag_diff_restore_and_undo(client, name):
    client.datasets.add(name, [case("a"), case("b"), case("c")])
    client.datasets.tag(name, "release/1")
    client.datasets.edit(name, "a", output={"x": 1}, splits=["test"])
    client.datasets.remove(name, "b")
    client.datasets.add(name, [case("d")])

    diff = client.datasets.diff(name, "release/1")
    assert (diff["added"], diff["updated"], diff["removed"]) == (1, 1, 1)
    listed = [(d["change"], d["fields"]) for d in diff["examples"]]
    assert listed == [("updated", ["output", "splits"]), ("removed", []), ("added", [])]
    assert client.datasets.diff(name, new=1)["added"] == 3
    assert [v["number"] for v in client.datasets.versions(name, example="b")] == [3, 1]

    client.datasets.undo(name, "v3")
    assert outputs(client, name) == {"a": {"x": 1}, "b": {}, "c": {}, "d": {}}
    with pytest.raises(RequestError, match="a later version changed the same examples"):
        client.datasets.undo(name, 1)
    assert client.datasets.restore(name, "release/1")["version_number"] == 6
    assert client.datasets.diff(name, 1, 6)["examples"] == []

    assert client.datasets.tag(name, "release/1", 2)["tags"] == ["release/1"]
    assert outputs(client, name, "release/1")["a"] == {"x": 1}
    client.datasets.untag(name, "release/1")
    with pytest.raises(RequestError, match="no version or tag 'release/1'"):
        outputs(client, name, "release/1")


def test_paging_and_search(server, client, name):
    texts = ['Say "Öl"', "STRASSE", "50% off", "other", "back\\slash"]
    client.datasets.add(name, [{"id": f"k{i}", "input": {"q": t}} for i, t in enumerate(texts)])
    for needle, key in [
        ('"öl"', "k0"),
        ("straße", "k1"),
        ("%", "k2"),
        ("K3", "k3"),
        ("k\\s", "k4"),
    ]:
        assert [*outputs(client, name, search=needle)] == [key]

    seen, cursor = [], "0"
    while cursor:
        reply = server.http.get(f"/v1/datasets/{name}/examples?limit=2&cursor={cursor}").json()
        seen.append((reply["data"]["total"], [e["id"] for e in reply["data"]["examples"]]))
        cursor = reply["next_cursor"]
    assert seen == [(5, ["k0", "k1"]), (5, ["k2", "k3"]), (5, ["k4"])]


def test_the_client_reads_across_pages(client, name):
    client.datasets.add(name, [case(str(i)) for i in range(4_100)])
    assert [*outputs(client, name)] == [str(i) for i in range(4_100)]
    assert len(outputs(client, name, limit=2_001)) == 2_001


@pytest.mark.parametrize("odd", ["a/examples", "..", "50% ?#&=", "数据 集"])
def test_names_and_ids_can_hold_any_character(client, name, odd):
    dataset = odd if odd == ".." else f"{name}{odd}"
    client.datasets.add(dataset, [case(f"{odd}/x"), case(odd)])
    client.datasets.tag(dataset, odd)
    assert client.datasets.example(dataset, odd, version=odd)["input"] == {"q": odd}
    assert client.datasets.example(dataset, f"{odd}/x")["id"] == f"{odd}/x"
    assert client.datasets.update(dataset, name=f"{name}-2")["example_count"] == 2
    client.datasets.delete(f"{name}-2")
    assert list(client.datasets.list(name)) == []


def test_single_examples_by_path(server, client, name):
    client.datasets.add(f"{name}/x", [case("a", {"x": 1}), case("b")])
    path = f"/v1/datasets/{name}%2Fx/examples"
    assert counts(server.http.patch(f"{path}/a", json={"output": {}}).json()["data"]) == (0, 1, 0)
    assert counts(server.http.delete(f"{path}/b").json()["data"]) == (0, 0, 1)
    assert server.http.get(f"{path}/a").json()["data"]["output"] == {}
    assert server.http.get(f"{path}/b").status_code == 404
    assert server.http.patch(f"{path}/b", json={"output": {"x": 1}}).status_code == 409


def test_one_dataset_cannot_reach_into_another(client, name):
    other = client.datasets.add(f"{name}-other", [{"input": {"q": 1}}])
    [foreign] = client.datasets.examples(f"{name}-other")
    client.datasets.create(name)
    with pytest.raises(RequestError, match="no example"):
        client.datasets.remove(name, foreign["id"])
    with pytest.raises(RequestError, match="no version"):
        client.datasets.restore(name, other["version_id"])
    assert counts(client.datasets.add(name, [foreign | {"output": {"x": 1}}])) == (1, 0, 0)
    assert list(client.datasets.examples(f"{name}-other")) == [foreign]
    with pytest.raises(RequestError, match="already a dataset"):
        client.datasets.add(name, [case("a")], action="create")


def upload(server, name, fields):
    body = f'{{"name": "{name}", {fields}}}'
    headers = {"content-type": "application/json"}
    return server.http.post("/v1/datasets/upload", content=body, headers=headers)


def test_nan_becomes_null(server, name):
    assert upload(server, name, '"inputs": [{"a": NaN, "b": [-Infinity, 1e999]}]').is_success
    text = server.http.get(f"/v1/datasets/{name}/examples").text
    assert '"input":{"a":null,"b":[null,null]}' in text


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ('"inputs": []', "no rows"),
        ('"inputs": [{}, 3]', "inputs.1"),
        ('"inputs": [{}], "action": "merge"', "action"),
        ('"inputs": [{}, {}], "outputs": [{}]', "2 inputs, but 1 values"),
        ('"inputs": [{}, {"a": "\\ud800"}]', "Row 2: A value cannot be stored"),
        ('"inputs": [{}], "description": "\\ud800"', "unicode|surrogate"),
        ('"inputs": [{"a": ' + "[" * 200 + "]" * 200 + "}]", "Row 1: .* nested more than 100"),
        ('"inputs": ' + "[" * 100_000, "nested too deeply"),
        ('"inputs": [{"a": ' + "9" * 5_000 + "}]", "overlong number"),
        ('"inputs": [{}], "splits": ["reviewed"]', "built in"),
        ('"inputs": [{}], "example_ids": ["a\\u0000"]', "control character"),
        ('"inputs": [{}', "not valid"),
    ],
    ids=lambda value: value[:40],
)
def test_a_bad_upload_is_refused_whole(server, client, name, fields, message):
    reply = upload(server, name, fields)
    assert reply.status_code == 422
    assert re.search(message, reply.json()["detail"])
    assert list(client.datasets.list(name)) == []


def test_a_file_that_inflates_past_the_limit_is_refused(server, name):
    bomb = gzip.compress(b"q\n" + b"x" * 2**20) * 257
    fields = {"name": name, "input_keys[]": "q"}
    reply = server.http.post("/v1/datasets/upload", data=fields, files={"file": ("a.csv", bomb)})
    assert (reply.status_code, "128 MiB" in reply.text) == (413, True)


@pytest.mark.parametrize(
    "path",
    [
        f"examples?cursor={2**63}",
        "examples?limit=0",
        "examples?split=%00",
        f"examples?version_id={'9' * 30}",
        "examples?version_id=v0",
        "examples/%00",
        "versions?example=nobody",
        "diff?old=%ff",
        f"sources?example=a&cursor={2**63}",
        "export?format=xml",
    ],
)
def test_odd_parameters_are_refused(server, client, name, path):
    client.datasets.add(name, [case("a")])
    assert server.http.get(f"/v1/datasets/{name}/{path}").status_code in (404, 422)
