"""At a limit, spans are stored. Past it, as few as possible are turned away, and with a reason."""

import json
from contextlib import closing

import pytest
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from benchmarks import oversized
from collector.errors import TooLargeError
from collector.otlp import decode, limits
from collector.otlp.envelope import parse_envelope
from collector.otlp.ingest import MIB, Ingest
from collector.otlp.json_request import json_to_protobuf
from collector.query.prices import Prices
from collector.store.duckdb.database import QueryLimits
from collector.store.duckdb.store import DuckDbStore
from tests.support.otlp import request, span
from tests.support.stored import listed_spans
from tests.support.transports import TRANSPORTS

field = oversized.field


@pytest.fixture
def ingest(tmp_path):
    store = DuckDbStore(tmp_path / "spans", Prices({}), QueryLimits(60, 1024))
    with closing(store), closing(Ingest(store)) as opened:
        yield opened


@pytest.mark.parametrize(
    "holding",
    [
        lambda count: field(9) * count,
        lambda count: field(13) * count,
        lambda count: field(11, field(3) * (count - 1)),
    ],
    ids=["attributes", "links", "attributes of an event"],
)
def test_a_span_s_items_are_counted_exactly(holding):
    named = field(5, b"name")
    assert not limits.is_crowded(Span, named + holding(limits.MAX_ITEMS))
    assert limits.is_crowded(Span, named + holding(limits.MAX_ITEMS + 1))


def test_list_items_and_deep_bulk_count_but_an_embedding_s_numbers_do_not():
    def is_crowded(value):
        return limits.is_crowded(Span, oversized.attribute("a", value))

    assert is_crowded(field(5, field(1, b"\x18\x01") * limits.MAX_ITEMS))
    assert is_crowded(oversized.deep(60, field(1, bytes(5 * MIB))))
    assert not is_crowded(oversized.deep(3, field(1, bytes(5 * MIB))))
    assert not is_crowded(field(5, field(1, b"\x21" + bytes(8)) * 2 * limits.MAX_ITEMS))


def test_spans_past_a_limit_are_rejected_and_their_neighbours_kept(server, project):
    crowded = span("crowded")
    crowded.MergeFromString(field(11) * (limits.MAX_ITEMS + 1))
    sent = request(project, crowded, span("good"))
    sent.MergeFrom(request(project, span(), span(), resource={"a": "x" * MIB}))
    sent.MergeFrom(request("p" * 501, span()))
    partial = TRANSPORTS["grpc"].send(server, sent).response.partial_success
    assert partial.rejected_spans == 4
    for cause in ("250,000 attributes", "2 span(s) rejected. Its resource", "500 characters"):
        assert cause in partial.error_message
    assert [each["name"] for each in listed_spans(server, project)] == ["good"]


@pytest.mark.parametrize(
    ("body", "limit"),
    [
        (lambda: oversized.export(field(2) * 250_000), "250,000 spans"),
        (lambda: field(1) * 5 * MIB, "250,000 spans"),
        (lambda: field(1, field(2) * 250_001), "250,000 spans"),
        (
            lambda: request("p", *[span()] * 600, resource={"a": "x" * 10**6}).SerializeToString(),
            "512 MiB of resources",
        ),
        (
            lambda: b"".join(request(str(n), span()).SerializeToString() for n in range(1001)),
            "1,000 projects",
        ),
    ],
)
def test_a_request_past_a_limit_is_refused(body, limit):
    with pytest.raises(TooLargeError, match=limit):
        parse_envelope(body(), None)


def test_json_values_are_counted_outside_strings_only():
    with pytest.raises(TooLargeError, match="4,000,000 JSON values"):
        json_to_protobuf(b'{"a":"\\\\","b":[' + b"{}," * 2_000_000 + b"{}]}")
    spans = [{"name": '\\",[{' * 2_000_000}]
    assert json_to_protobuf(
        json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}).encode()
    )


def test_a_request_that_is_stored_in_pieces_comes_back_whole(server, project):
    sent = request(None)
    for run in range(3):
        spans = [span(f"{run}-{n}", None, {"a": str(n) * MIB}) for n in range(4)]
        sent.MergeFrom(request(project, *spans, span(span_id=b""), resource={"run": run}))
    assert TRANSPORTS["protobuf"].send(server, sent).response.partial_success.rejected_spans == 3
    for run in range(3):
        path = f"/v1/projects/{project}/spans"
        found = server.http.get(path, params={"where": f"resource.run == {run}"}).json()["data"]
        stored = {each["name"]: each["attributes"]["a"] for each in found}
        assert stored == {f"{run}-{n}": str(n) * MIB for n in range(4)}


def test_spans_with_many_events_are_decoded_apart(ingest):
    assert ingest.export(oversized.export(oversized.spans(3, field(11) * 30_000))).accepted == 3


def test_only_spans_with_links_get_them():
    linking = span(links=[{"span_id": b"\x01" * 8}])
    body = request("p", span(), linking, span(), linking).SerializeToString()
    links = decode.decode([parse_envelope(body, None)]).spans["links"].to_pylist()
    assert [text and json.loads(text)[0]["span_id"] for text in links] == [None, "01" * 8] * 2


def test_a_fault_in_decoding_costs_only_its_span(ingest, monkeypatch, caplog):
    def faulty(message):
        raise KeyError(message)

    monkeypatch.setattr("collector.model.derived.error_pattern", faulty)
    spans = [span(error="private" if n == 6 else None) for n in range(20)]
    outcome = ingest.export(request("p", *spans).SerializeToString())
    assert (outcome.accepted, outcome.rejections) == (19, {"undecodable": 1})
    assert [(p.reason, p.count) for p in ingest.tally.problems()] == [("undecodable", 1)]
    assert "KeyError" in caplog.text and "private" not in caplog.text
