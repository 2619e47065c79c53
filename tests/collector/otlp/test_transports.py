"""One behaviour suite, run over every transport."""

import math
import os

import pytest

from tests.support.otlp import key_values, request, span
from tests.support.server import Server
from tests.support.stored import listed_spans, spans_on_disk
from tests.support.transports import TRANSPORTS

MIB = 2**20

ATTRIBUTES = {
    "text": "żółw 🐢 \0 end",
    "empty": "",
    "whole": 2**63 - 1,
    "negative": -(2**63),
    "zero": 0,
    "round": 3.0,
    "tiny": 1e-300,
    "nan": math.nan,
    "infinite": -math.inf,
    "no": False,
    "bytes": b"\xff\x00",
    "nothing": None,
    "no items": [],
    "mixed": [1, 1.0, "1", True, None, b"1", math.inf, [{"deep": []}]],
    "embedding": [0.25, -1e-9, 3.0],
    "members": {"a.b": {"$bytes": "text that looks like a tag"}, "": 2**53 + 1},
    "input.value": 17,
    "output.value": None,
    "metadata": {"plan": "gold"},
    "llm.token_count.prompt": ["not", "a", "count"],
}


@pytest.fixture(params=TRANSPORTS)
def transport(request):
    return TRANSPORTS[request.param]


@pytest.fixture(scope="module")
def limited(tmp_path_factory):
    own = Server(tmp_path_factory.mktemp("limited") / "data", config="limits.request_mib = 1")
    yield own
    own.kill()


def full_request():
    full = span(
        "everything",
        attributes=ATTRIBUTES,
        trace_id=bytes(range(240, 256)),
        span_id=bytes(range(8)),
        parent_span_id=b"\xff" * 8,
        start_time_unix_nano=1_700_000_000_123_456_789,
        end_time_unix_nano=1_700_000_000_123_456_788,
        status={"code": 2, "message": "broke"},
        trace_state="vendor=1",
        flags=0xFFFFFFFF,
        dropped_attributes_count=1,
        dropped_events_count=2,
        dropped_links_count=3,
    )
    full.kind = 77
    carried = {"attributes": key_values(ATTRIBUTES), "dropped_attributes_count": 4}
    full.events.add(name="retry", time_unix_nano=2**64 - 1, **carried)
    full.links.add(trace_id=b"\xab" * 16, span_id=bytes(8), trace_state="a=b", flags=257, **carried)
    sent = request(None, full)
    [by_resource] = sent.resource_spans
    by_resource.schema_url = "https://example.com/resource"
    by_resource.resource.MergeFrom(type(by_resource.resource)(**carried))
    by_resource.resource.entity_refs.add(type="service", id_keys=["text"])
    [by_scope] = by_resource.scope_spans
    by_scope.schema_url = "https://example.com/scope"
    by_scope.scope.MergeFrom(type(by_scope.scope)(name="lib", version="2", **carried))
    return sent


def test_everything_that_otlp_carries_is_kept(start_server):
    server = start_server()
    for name, transport in TRANSPORTS.items():
        assert transport.send(server, full_request(), x_project_name=name).meaning == "ok"
    server.kill()

    stored = spans_on_disk(server)
    assert [each.project for each in stored] == list(TRANSPORTS)
    for each in stored:
        [event], [link], scope = each.events, each.links, each.scope
        for attributes in (
            each.attributes,
            each.resource,
            event.attributes,
            link.pop("attributes"),
            scope.pop("attributes"),
        ):
            # repr tells 1 from 1.0 and True, and finds NaN equal to itself.
            assert repr(attributes) == repr(ATTRIBUTES)
        assert each.trace_id == "f0f1f2f3f4f5f6f7f8f9fafbfcfdfeff"
        assert (each.span_id, each.parent_id) == ("0001020304050607", "f" * 16)
        assert (each.start_time, each.end_time) == (1700000000123456789, 1700000000123456788)
        assert (each.status_code, each.status_message) == ("ERROR", "broke")
        assert (each.otel_kind, each.trace_state, each.flags) == (77, "vendor=1", 0xFFFFFFFF)
        assert (each.dropped_attributes, each.dropped_events, each.dropped_links) == (1, 2, 3)
        assert each.prompt_tokens is None
        assert (event.name, event.time, event.dropped_attributes) == ("retry", 2**64 - 1, 4)
        assert link == {
            "trace_id": "ab" * 16,
            "span_id": "0" * 16,
            "trace_state": "a=b",
            "flags": 257,
            "dropped_attributes": 4,
        }
        entity = {"type": "service", "schema_url": "", "id_keys": ["text"], "description_keys": []}
        assert scope == {
            "name": "lib",
            "version": "2",
            "dropped_attributes": 4,
            "schema_url": "https://example.com/scope",
            "resource": {
                "schema_url": "https://example.com/resource",
                "dropped_attributes": 4,
                "entity_refs": [entity],
            },
        }


def test_an_acknowledged_span_is_readable_at_once_and_stored_once(server, transport, project):
    twin = span("twin")
    sent = request(project, twin, twin, span("other", at=1))
    for _ in range(2):
        reply = transport.send(server, sent)
        assert not reply.response.HasField("partial_success")
        assert [each["name"] for each in listed_spans(server, project)] == ["other", "twin"]


def test_a_request_without_spans_succeeds(server, transport, project):
    for empty in (type(request(None))(), request(project)):
        assert not transport.send(server, empty).response.HasField("partial_success")


def test_the_header_names_the_project_before_the_resource(server, transport, project):
    transport.send(server, request(f"{project}-resource", span()), x_project_name=project)
    assert len(listed_spans(server, project)) == 1
    assert listed_spans(server, f"{project}-resource") == []


def test_bad_spans_are_counted_and_their_neighbours_kept(server, transport, project):
    bad = [
        span(trace_id=bytes(16)),
        span(trace_id=os.urandom(15)),
        span(span_id=b""),
        span(start_time_unix_nano=2**63),
    ]
    partial = transport.send(server, request(project, *bad, span("good"))).response.partial_success
    assert partial.rejected_spans == 4
    for cause in ("2 span(s) rejected. The trace id", "The span id", "2262"):
        assert cause in partial.error_message
    assert [each["name"] for each in listed_spans(server, project)] == ["good"]


def test_an_undecodable_body_is_refused_for_good(server, transport):
    reply = transport.send(server, b"\xff\xff not otlp")
    assert (reply.meaning, reply.retry_after) == ("bad", None)
    assert "not" in reply.message and "OTLP" in reply.message


def test_a_span_of_5_mib_is_stored(server, transport, project):
    text = "x" * 5 * MIB
    assert transport.send(server, request(project, span(attributes={"a": text}))).meaning == "ok"
    assert listed_spans(server, project)[0]["attributes"]["a"] == text


def test_the_size_limit_holds_after_decompression(limited, transport, project):
    reply = transport.send(limited, request(project, span(attributes={"a": "x" * MIB})))
    assert (reply.meaning, reply.retry_after) == ("too large", None)
    assert "1 MiB" in reply.message or str(MIB) in reply.message
    assert listed_spans(limited, project) == []


def test_the_status_counts_each_oversized_grpc_request(limited, project):
    def counted():
        problems = limited.http.get("/v1/status").json()["data"]["problems"]
        return {problem["reason"]: problem["count"] for problem in problems}

    before = counted().get("too_large", 0)
    for name in ("grpc", "grpc-gzip"):
        TRANSPORTS[name].send(limited, request(project, span(attributes={"a": "x" * MIB})))
    assert TRANSPORTS["grpc"].send(limited, request(project, span())).meaning == "ok"
    assert counted() == {"too_large": before + 2}
