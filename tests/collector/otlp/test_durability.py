"""Acknowledged spans outlive the process, and overload loses none."""

import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import cycle

import grpc
import httpx
import pytest

from collector.errors import InvalidInputError, OverloadedError
from collector.otlp.budget import Lease
from collector.otlp.envelope import parse_envelope
from collector.otlp.ingest import Ingest
from collector.query.prices import Prices
from collector.query.select import Query
from collector.store.duckdb.store import DuckDbStore
from tests.support.otlp import request, span
from tests.support.stored import listed_spans
from tests.support.transports import EXPORT, PROTOBUF, TRANSPORTS

MIB = 2**20


def send_until_the_server_ends(server, how):
    """Returns every request that was sent, and the span ids that were acknowledged."""
    sent, acknowledged, busy = [], [], threading.Event()

    def keep_sending(export):
        for count in cycle((1, 20, 1, 1, 100)):  # Small and large ones are stored differently.
            spans = [span(attributes={"input.value": "x" * 2000}) for _ in range(count)]
            sent.append(body := request("p", *spans).SerializeToString())
            try:
                export(body)
            except (httpx.HTTPError, grpc.RpcError):
                return
            acknowledged.extend(each.span_id.hex() for each in spans)
            if len(acknowledged) >= 400:
                busy.set()

    with (
        httpx.Client(base_url=server.url, headers={"content-type": PROTOBUF}, timeout=60) as http,
        grpc.insecure_channel(server.grpc) as channel,
        ThreadPoolExecutor(4) as senders,
    ):
        over_http = lambda body: http.post("/v1/traces", content=body).raise_for_status()  # noqa: E731
        for export in (over_http, channel.unary_unary(EXPORT)) * 2:
            senders.submit(keep_sending, export)
        was_busy = busy.wait(60)
        exit_code = server.stop(how)
    assert was_busy
    return sent, acknowledged, exit_code


def stored_ids(server):
    return sorted(each["context"]["span_id"] for each in listed_spans(server, "p"))


def test_kill_loses_no_acknowledged_span_and_a_resend_doubles_none(start_server):
    server = start_server()
    sent, acknowledged, _ = send_until_the_server_ends(server, signal.SIGKILL)
    server.start()
    assert set(stored_ids(server)) >= set(acknowledged)

    for body in reversed(sent):
        server.send(body)
    stored = stored_ids(server)
    assert len(stored) == len(set(stored)) == sum(len(parse_envelope(b, "p").spans) for b in sent)


def test_a_clean_stop_answers_all_that_it_stored(start_server):
    server = start_server()
    _, acknowledged, exit_code = send_until_the_server_ends(server, signal.SIGTERM)
    assert exit_code == 0
    assert not list(server.data_dir.glob("spans.duckdb.*"))
    server.start()
    assert stored_ids(server) == sorted(acknowledged)


def test_a_full_budget_asks_for_a_retry_until_the_slow_sender_gives_way(start_server):
    server = start_server(config="limits.waiting_mib = 1")
    address = httpx.URL(server.url)
    with socket.create_connection((address.host, address.port), timeout=60) as stalled:
        head = f"POST /v1/traces HTTP/1.1\r\nhost: localhost\r\ncontent-type: {PROTOBUF}\r\n"
        stalled.sendall(f"{head}content-length: {2 * MIB}\r\n\r\n".encode() + bytes(MIB))
        while server.http.get("/v1/status").json()["data"]["waiting_bytes"] < MIB:
            pass
        with ThreadPoolExecutor(2) as senders:
            send = lambda name: TRANSPORTS[name].send(server, request("p", span()))  # noqa: E731
            replies = list(senders.map(send, ["grpc", "json-chunked"]))
        assert [(reply.meaning, reply.retry_after) for reply in replies] == [("retry", 1)] * 2
        assert stalled.recv(100).startswith(b"HTTP/1.1 503")
        server.send(request("p", span("after")))
    assert [each["name"] for each in listed_spans(server, "p")] == ["after"]


class StallingStore(DuckDbStore):
    def __init__(self, path):
        super().__init__(path, Prices({}))
        self.go = threading.Event()

    def accept(self, spans):
        self.go.wait()
        super().accept(spans)


def test_a_stalled_writer_bounds_the_waiting_bytes_and_loses_nothing(tmp_path):
    bodies = [request("p", span(), span()).SerializeToString() for _ in range(4)]
    bodies.insert(1, b"\xff" * len(bodies[0]))
    with closing(StallingStore(tmp_path / "spans.duckdb")) as store:
        ingest = Ingest(store, max_waiting_bytes=4 * len(bodies[0]))
        replies = []
        for body in bodies:
            # Each sender hangs up at once, which must not free its room.
            with Lease(ingest.budget) as lease:
                lease.grow(len(body))
                replies.append(ingest.submit(body, None, lease))
        with pytest.raises(OverloadedError):
            ingest.export(bodies[0])
        assert isinstance(replies.pop(1).exception(), InvalidInputError)
        assert not any(reply.done() for reply in replies)

        store.go.set()
        ingest.close()
        assert [reply.result().accepted for reply in replies] == [2] * 4
        assert store.select(Query("p", whole_rows=True)).num_rows == 8
        assert ingest.budget.used == 0
