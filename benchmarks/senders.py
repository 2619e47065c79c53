"""Sending export requests as exporters do: on kept connections, retrying when asked to."""

import http.client
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor

import grpc

from benchmarks.servers import Server

PATIENCE_S = 1800
_EXPORT = "/opentelemetry.proto.collector.trace.v1.TraceService/Export"

Sender = Callable[[bytes], bool]
"""Sends one export request. False means that the server asked for a retry."""


class Logs(bytes):
    """An export request that `over_http` sends to the path for logs."""


def over_http(server: Server, media_type: str = "application/x-protobuf") -> Sender:
    # The leanest client there is, since the sender shares the machine with the server.
    own = threading.local()
    headers = {"content-type": media_type, "x-mlflow-experiment-id": "0"}

    def send(body: bytes) -> bool:
        if not hasattr(own, "connection"):
            own.connection = http.client.HTTPConnection(server.url.removeprefix("http://"))
        own.connection.request(
            "POST", "/v1/logs" if type(body) is Logs else "/v1/traces", body, headers
        )
        response = own.connection.getresponse()
        answer = response.read()
        if response.status not in (200, 429, 503):
            raise SystemExit(f"An export got {response.status}: {answer[:300]!r}")
        return response.status == 200

    return send


def over_grpc(server: Server) -> Sender:
    export = grpc.insecure_channel(server.grpc).unary_unary(_EXPORT)

    def send(body: bytes) -> bool:
        try:
            export(body, timeout=PATIENCE_S)
        except grpc.RpcError as error:
            if error.code() in (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.RESOURCE_EXHAUSTED):
                return False
            raise
        return True

    return send


def wait_until(done: Callable[[], bool], what: str) -> None:
    """Poll ever more rarely, so that the asking does not slow a slow server."""
    start = time.monotonic()
    while not done():
        waited = time.monotonic() - start
        if waited > PATIENCE_S:
            raise TimeoutError(what)
        time.sleep(0.02 + waited / 40)


def deliver(send: Sender, bodies: Iterable[bytes], senders: int = 4) -> list[float]:
    """Returns the seconds that each request waited for its acknowledgement."""
    remaining, taking = iter(bodies), threading.Lock()
    waits = []

    def keep_sending(_: int) -> None:
        while True:
            with taking:
                body = next(remaining, None)
            if body is None:
                return
            start = time.perf_counter()
            wait_until(lambda body=body: send(body), "the server kept refusing a request")
            waits.append(time.perf_counter() - start)

    with ThreadPoolExecutor(senders) as pool:
        list(pool.map(keep_sending, range(senders)))
    return waits
