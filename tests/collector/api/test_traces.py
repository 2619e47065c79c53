import itertools
from contextlib import closing

import httpx
import pytest

from spanmill.client.connection import Connection
from tests.support.otlp import request, span
from tests.support.traffic import at, frame, names

TEN_TOKENS = {"llm.token_count.prompt": 6, "llm.token_count.completion": 4}


def traces(phoenix, project, **options):
    return phoenix.traces.get_traces(project_identifier=project, **options)


def pages(server, path, **params):
    with closing(Connection(server.url, None, 60)) as connection:
        return list(connection.pages(path, **params))


def outline(client, top):
    return [
        (s["name"], s["depth"], s["orphan"])
        for s in client.spans.trace(top.trace_id.hex())["spans"]
    ]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, "stray hours reroute locate"),
        ({"error": True}, "hours reroute"),
        ({"error": False, "order": "asc"}, "locate stray"),
        ({"sort": "latency_ms"}, "locate reroute hours stray"),
        ({"min_latency_ms": 300, "max_latency_ms": 2000}, "hours reroute"),
        ({"start_time": at(1), "end_time": at(20)}, "reroute"),
    ],
)
def test_the_list_page_by_page(server, phoenix, traffic, options, expected):
    wanted = [traffic.trace_ids[name] for name in expected.split()]
    assert [trace["trace_id"] for trace in traces(phoenix, traffic.project, **options)] == wanted
    paged = pages(server, f"/v1/projects/{traffic.project}/traces", limit=1, **options)
    assert [trace["trace_id"] for trace in paged] == wanted


def test_a_listed_trace(phoenix, traffic):
    _, first = traces(phoenix, traffic.project, session_id=traffic.chat, include_spans=True)
    assert (first["end_time"], first["token_count_total"]) == (at(4).isoformat(), 42)
    assert [step["name"] for step in first["spans"]] == ["locate", "search", "answer"]


def test_totals_do_not_depend_on_arrival_order(server, phoenix, project):
    for order in itertools.permutations(range(3)):
        root = span("root")
        middle = span("middle", parent=root)
        spans = [root, middle, span("leaf", "LLM", TEN_TOKENS, parent=middle)]
        for place in order:
            server.send(request(project, spans[place]))
    assert [trace["token_count_total"] for trace in traces(phoenix, project)] == [10] * 6
    assert len(frame(phoenix, project, "cumulative_token_count.total == 10")) == 18


def test_repeated_usage_and_resends_count_once(server, phoenix, client, project):
    wrapper = span("wrapper", "LLM", TEN_TOKENS)
    batch = request(project, wrapper, span("call", "LLM", TEN_TOKENS, parent=wrapper))
    server.send(batch)
    server.send(batch)
    [listed] = traces(phoenix, project)
    for trace in (listed, client.spans.trace(wrapper.trace_id.hex())):
        assert (trace["span_count"], trace["token_count_total"]) == (2, 10)


def test_a_missing_middle_span(server, phoenix, client, project):
    root = span("root")
    middle = span("middle", parent=root, at=1)
    server.send(request(project, root, span("leaf", parent=middle, at=2)))
    assert len(traces(phoenix, project)) == 1
    assert list(frame(phoenix, project, root_spans_only=True)["name"]) == ["leaf", "root"]
    assert outline(client, root) == [("root", 0, False), ("leaf", 0, True)]
    server.send(request(project, middle))
    assert list(frame(phoenix, project, root_spans_only=True)["name"]) == ["root"]
    assert outline(client, root) == [("root", 0, False), ("middle", 1, False), ("leaf", 2, False)]


def test_spans_that_name_the_trace_as_their_parent_are_top_level(server, phoenix, client, project):
    trace_id = span().trace_id
    tops = [span(n, trace_id=trace_id, parent_span_id=trace_id, at=ord(n)) for n in "ab"]
    server.send(request(project, *tops))
    assert len(traces(phoenix, project)) == 1
    assert outline(client, tops[0]) == [("a", 0, False), ("b", 0, False)]


def test_a_cycle_of_parents_is_cut(server, client, project):
    first = span("first", at=1)
    second = span("second", parent=first, at=2)
    first.parent_span_id = second.span_id
    server.send(request(project, first, second, span("early", parent=second)))
    assert outline(client, first) == [("second", 0, True), ("early", 1, False), ("first", 1, False)]


def test_a_very_deep_trace(server, client, project):
    chain = [span("0")]
    for depth in range(1, 5000):
        chain.append(span(str(depth), parent=chain[-1]))
    server.send(request(project, *chain))
    assert outline(client, chain[0]) == [(str(depth), depth, False) for depth in range(5000)]


def test_a_session_groups_its_turns(phoenix, traffic):
    [session] = phoenix.sessions.list(project_name=traffic.project)
    assert (session["session_id"], session["token_count_total"]) == (traffic.chat, 42)
    assert (session["start_time"], session["end_time"]) == (at(0).isoformat(), at(12).isoformat())
    assert phoenix.sessions.get(session_id=session["id"]) == session
    turns = phoenix.sessions.get_session_turns(session_id=traffic.chat)
    assert [turn["input"]["value"] for turn in turns] == [
        "Where is parcel 17?",
        "Reroute my PARCEL",
    ]


def test_a_turn_under_a_bare_root_is_read_from_its_children(server, client, project):
    root = span("POST /chat", ms=9000)
    steps = [
        span(
            "step",
            None,
            {"session.id": project, "input.value": f"in {n}", "output.value": f"out {n}"},
            parent=root,
            at=n,
        )
        for n in (1, 2)
    ]
    server.send(request(project, root, *steps))
    [turn] = client.spans.session(project)["traces"]
    assert (turn["input"], turn["output"]) == ("in 1", "out 2")


def test_sessions_page_by_page(server, project):
    server.send(
        request(
            project,
            *(span("s", None, {"session.id": f"{project}{n}"}, at=n // 2) for n in range(5)),
        )
    )
    paged = pages(server, f"/v1/projects/{project}/sessions", limit=2)
    assert [session["session_id"][-1] for session in paged] == list("43210")


def test_deleting_a_session_or_a_trace(server, phoenix, fresh):
    phoenix.sessions.bulk_delete(session_ids=[fresh.chat, "unknown"])
    with pytest.raises(httpx.HTTPStatusError, match="404"):
        phoenix.sessions.delete(session_id=fresh.chat)
    assert server.http.delete(f"/v1/traces/{fresh.trace_ids['stray']}").status_code == 204
    assert names(phoenix, fresh.project, None) == ["hours"]
