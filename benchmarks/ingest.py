"""Ingest until it is readable, through every transport and with spans of every shape."""

import statistics
import time
from collections.abc import Callable, Iterable
from functools import partial

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from benchmarks import servers, shapes
from benchmarks.agents import AgentWorkload
from benchmarks.senders import Sender, deliver, over_grpc, over_http
from benchmarks.servers import Server
from benchmarks.timing import check, print_header, print_row
from benchmarks.workload import Workload
from spanmill import Client
from tests.support.transports import JSON, as_otlp_json

Case = tuple[Callable[[Workload], Iterable[bytes]], Callable[[Server], Sender], int]
"""The requests, how they are sent, and by how many senders."""

_AGENTS = "Agent traffic, 14 KB a span"


def _cases(spans: int) -> dict[str, Case]:
    def shaped(change: shapes.Change, count: int = spans // 4, per_request: int = 500) -> Case:
        requests = partial(shapes.reshaped, spans=count, per_request=per_request, change=change)
        return requests, over_http, 4

    def as_json(load: Workload) -> Iterable[bytes]:
        return map(
            as_otlp_json, map(ExportTraceServiceRequest.FromString, load.requests(spans // 10))
        )

    plain = partial(Workload.requests, spans=spans)
    as_logs = partial(shapes.with_content_as_logs, spans=spans // 4)
    singles = partial(shapes.one_span_each, spans=spans // 20)
    return {
        "OpenInference over HTTP": (plain, over_http, 4),
        "OpenInference over gRPC": (plain, over_grpc, 4),
        _AGENTS: (lambda load: load.requests(spans // 5), over_http, 4),
        "OTLP/JSON": (as_json, partial(over_http, media_type=JSON), 4),
        "GenAI convention": shaped(shapes.as_genai),
        "Content as logs, before the spans": (partial(as_logs, logs_first=True), over_http, 4),
        "Content as logs, after the spans": (partial(as_logs, logs_first=False), over_http, 4),
        "Langfuse convention": shaped(shapes.as_langfuse),
        "Spans of 100 KB": shaped(shapes.padded_to(10**5), spans // 50, 50),
        "Spans of 1 MB": shaped(shapes.padded_to(10**6), spans // 500, 5),
        "An embedding of 384 doubles on each": shaped(shapes.with_embedding, spans // 10),
        "10,000 distinct keys": shaped(shapes.with_rare_keys),
        "200 projects": (partial(shapes.in_many_projects, spans=spans // 4), over_http, 4),
        "Start times out of order": shaped(shapes.out_of_order, spans),
        "One span a request, 1 sender, HTTP": (partial(singles, spans=spans // 200), over_http, 1),
        "One span a request, 1 sender, gRPC": (partial(singles, spans=spans // 200), over_grpc, 1),
        "One span a request, 32 senders, HTTP": (singles, over_http, 32),
        "One span a request, 32 senders, gRPC": (singles, over_grpc, 32),
    }


def stored_spans(client: Client) -> int:
    return sum(project["spans"] for project in client.spans.projects())


def run(spans: int, seed: int, only: str, server_arguments: list[str]) -> None:
    print_header("Ingest", "Spans", "Spans/s", "MB/s", "Median wait, ms", "Longest wait, ms")
    for name, (requests, sender, senders) in _cases(spans).items():
        if only not in name:
            continue
        load = (AgentWorkload if name == _AGENTS else Workload)("bench", seed)
        bodies = list(requests(load))
        with servers.spanmill(*server_arguments) as server, Client(server.url) as client:
            time.sleep(1)
            start = time.perf_counter()
            waits = deliver(sender(server), bodies, senders)
            client.spans.count("default")  # A read waits until all is in the table.
            seconds = time.perf_counter() - start
            check(name, stored_spans(client), load.truth.spans)
        rates = load.truth.spans / seconds, sum(map(len, bodies)) / 1e6 / seconds
        print_row(
            name, load.truth.spans, *rates, statistics.median(waits) * 1000, max(waits) * 1000
        )
