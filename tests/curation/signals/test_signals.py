"""Signals through the server: reading them, changing them, and keeping them across restarts."""

import json

import pytest

import spanmill
from tests.collector.signals.conftest import model_call, turn
from tests.support.otlp import log_record, logs_request, request, span
from tests.support.transports import TRANSPORTS

NEVER = {"SPANMILL_FOLLOW__INTERVAL_SECONDS": "3600"}


def having(client, project, where):
    with client.spans.stream(project, where, select=["name"]) as stream:
        return sorted(name for (name,) in stream.rows())


def counts(client, project):
    return {each["name"]: each["spans"] for each in client.signals.list(project) if each["spans"]}


def test_a_named_filter_marks_stored_and_later_spans_until_it_is_removed(server, client, project):
    root = span("old", ms=900)
    server.send(request(project, root, span("quick")))
    assert client.signals.add(project, "slow", "latency_ms > 500")["spans"] == 1
    client.signals.add(project, "childless", "name == 'old' and len(children) == 0")
    assert having(client, project, "'childless' in signals") == ["old"]
    server.send(request(project, span("new", ms=900, parent=root)))
    assert counts(client, project) == {"slow": 2}
    groups = client.spans.failures(project)["groups"]
    assert {group["signal"] for group in groups} == {"slow"}
    client.signals.remove(project, "slow")
    assert having(client, project, "len(signals) > 0") == []


@pytest.mark.parametrize(
    ("name", "where", "refusal"),
    [
        ("refusal", "latency_ms > 1", "already has"),
        ("two words", "latency_ms > 1", "name"),
        ("blank", " ", "where"),
        ("broken", "name ==", "filter|ends|syntax"),
        ("circular", "'circular' not in signals", "cannot use signals"),
        ("recent", "start_time > ago('1h')", "cannot use"),
    ],
)
def test_a_bad_signal_is_refused_and_leaves_nothing(client, project, name, where, refusal):
    with pytest.raises(spanmill.RequestError, match=refusal):
        client.signals.add(project, name, where)
    assert {each["kind"] for each in client.signals.list(project)} == {"built_in"}


def test_a_disabled_signal_counts_nowhere_and_misses_nothing(server, client, project):
    server.send(request(project, span("raised", error="boom")))
    server.send(request(f"{project}-other", span("raised", error="boom")))
    for name in ("refusal", "exception"):
        client.signals.disable(project, name)
    server.send(request(project, model_call("I can't help with that.")))
    assert client.spans.failures(project)["groups"] == []
    assert counts(client, f"{project}-other") == {"exception": 1}
    assert client.signals.enable(project, "refusal")["spans"] == 1
    with client.spans.stream(project, "'refusl' in signals or 'exception' in signals") as stream:
        assert stream.warnings == [
            "The signal 'exception' is disabled.",
            "No span of this project has the signal 'refusl'. Did you mean 'refusal'?",
        ]
    with pytest.raises(spanmill.RequestError, match="Did you mean 'refusal'"):
        client.signals.disable(project, "refusl")


def test_a_dismissal_holds_as_the_trace_grows_and_can_be_undone(server, client, project):
    angry = turn("You are useless", name="angry")
    server.send(request(project, angry))
    client.signals.dismiss(project, angry.span_id.hex(), "frustration")
    server.send(request(project, span("late", parent=angry)))
    assert counts(client, project) == {}
    [dismissed] = client.signals.of_traces(project, [angry.trace_id.hex()], with_dismissed=True)
    assert (dismissed["dismissed"], dismissed["evidence"]) == (True, "You are useless")
    client.signals.dismiss(project, angry.span_id.hex(), "frustration", undo=True)
    assert counts(client, project) == {"frustration": 1}
    with pytest.raises(spanmill.RequestError, match="It has frustration"):
        client.signals.dismiss(project, angry.span_id.hex(), "refusal")


def test_dismissing_an_exception_takes_it_off_the_spans_that_passed_it_on(server, client, project):
    root = span("root", error=KeyError("a"))
    first, second = (span(name, parent=root, error=KeyError("a")) for name in ("first", "second"))
    server.send(request(project, root, first, second))
    client.signals.dismiss(project, first.span_id.hex(), "exception")
    assert having(client, project, "len(signals) > 0") == ["root", "second"]
    client.signals.dismiss(project, second.span_id.hex(), "exception")
    assert having(client, project, "len(signals) > 0") == []
    client.signals.dismiss(project, first.span_id.hex(), "exception", undo=True)
    assert having(client, project, "len(signals) > 0") == ["first", "root"]


def test_deleting_feedback_takes_its_signal_back(server, client, project):
    server.send(request(project, made := turn("Hi")))
    note = {"span_id": made.span_id.hex(), "name": "thumbs", "annotator_kind": "HUMAN"}
    body = {"data": [note | {"result": {"label": "bad"}}]}
    [saved] = server.http.post("/v1/span_annotations?sync=true", json=body).json()["data"]
    assert counts(client, project) == {"bad_feedback": 1}
    server.http.delete(f"/v1/annotations/{saved['id']}").raise_for_status()
    assert counts(client, project) == {}


def test_a_reply_that_comes_later_as_a_log_record_is_judged(server, client, project):
    call = span("chat", None, {"gen_ai.operation.name": "chat", "gen_ai.request.model": "m"})
    server.send(request(project, call))
    assert counts(client, project) == {}
    choice = {
        "index": 0,
        "finish_reason": "stop",
        "message": {"content": "I can't help with that."},
    }
    logs = logs_request(log_record(call, choice, "gen_ai.choice"))
    next(iter(TRANSPORTS.values())).send(server, logs, "logs")
    assert counts(client, project) == {"refusal": 1}


def test_a_malformed_trace_id_is_refused(client):
    with pytest.raises(spanmill.RequestError, match="trace_id"):
        client.signals.of_traces("default", ["abc"], with_dismissed=True)


def test_command_line(server, project):
    server.send(request(project, made := model_call("I can't help with that.", ms=900)))
    span_id = made.span_id.hex()
    added = server.cli("signals", "add", "slow", "-p", project, "-w", "latency_ms > 500")
    assert added.stdout == "Added 'slow'. So far it is on 1 span.\n"
    assert "refusal: I can't help with that." in server.cli("trace", span_id).stdout
    assert server.cli("signals", "dismiss", span_id, "refusal").returncode == 0
    listed = json.loads(server.cli("signals", "list", "-p", project, "--json").stdout)
    assert [each["name"] for each in listed if each["spans"]] == ["slow"]


def test_reads_never_wait_for_the_follower_and_settings_survive_a_crash(start_server):
    declared = """
        [signals]
        disabled = { p = ["empty_answer"] }
        custom = [{ project = "p", name = "slow", where = "latency_ms > 500" }]"""
    first = start_server(config=declared, env=NEVER)
    spans = model_call("Cut", finish="length"), model_call("", ms=900), model_call("I refuse.")
    with spanmill.Client(first.url) as client:
        first.send(request("p", *spans[:2]))
        assert {g["signal"] for g in client.spans.failures("p")["groups"]} == {"truncated", "slow"}
        first.send(request("p", spans[2]))
        promoted = client.promotions.run("d", project="p", span_ids=[spans[2].span_id.hex()])
        assert promoted["needs_review"] == 1
        client.signals.dismiss("p", spans[0].span_id.hex(), "truncated")
        with pytest.raises(spanmill.RequestError, match="configuration"):
            client.signals.remove("p", "slow")
        assert client.admin.status()["follower_lag_seconds"]["signals"] > 0
    first.kill()
    with spanmill.Client(start_server(data_dir=first.data_dir).url) as client:
        assert counts(client, "p") == {"empty_answer": 1, "refusal": 1}
