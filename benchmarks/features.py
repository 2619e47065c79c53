"""Signals, failures, stats, review, imports and migration, by client, command line and page."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import httpx
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from benchmarks import servers
from benchmarks.agents import AgentWorkload
from benchmarks.senders import deliver, over_http, wait_until
from benchmarks.timing import check, median_ms, print_header, print_row
from benchmarks.workload import Workload
from spanmill import Client
from tests.support.transports import as_otlp_json

_PROJECT, _QUEUE = "bench", "queue"


def run_command(url: str, *arguments: str) -> int:
    command = [sys.executable, "-m", "spanmill", *arguments]
    settings = os.environ | {"SPANMILL_URL": url}
    return subprocess.run(command, capture_output=True, cwd=servers.ROOT, env=settings).returncode


def wait_for_signals(client: Client) -> float:
    """Returns the seconds until they have caught up in the background."""
    start = time.perf_counter()

    def is_done() -> bool:
        return client.admin.status()["follower_lag_seconds"]["signals"] < 1

    time.sleep(1)
    wait_until(is_done, "signals never caught up")
    return time.perf_counter() - start


def _reads(client: Client, browser: httpx.Client, load: Workload) -> None:
    truth, spans = load.truth, client.spans

    def row(name: str, call: Callable[[], int], right: int, command: str, page: str) -> None:
        print_row(
            name,
            median_ms(name, call, right),
            median_ms(command, partial(run_command, client.url, *command.split()), 0, 3),
            median_ms(page, lambda: browser.get(page).status_code, 200),
        )

    def exceptions() -> int:
        listed = {signal["name"]: signal for signal in client.signals.list(_PROJECT)}
        return listed["exception"]["spans"]

    def failed() -> int:
        groups = spans.failures(_PROJECT)["groups"]
        return sum(group["count"] for group in groups if group["signal"] == "exception")

    def counted() -> int:
        return sum(each["spans"] for each in spans.stats(_PROJECT, by="llm.model_name")["rows"])

    own, pages, trace_id = f"-p {_PROJECT}", f"/projects/{_PROJECT}", truth.trace_ids[0]
    row("Signals", exceptions, truth.failed_agents, f"signals list {own}", f"{pages}/signals")
    row("Failure groups", failed, truth.failed_agents, f"failures {own}", f"{pages}/failures")
    by_model = f"stats {own} --by llm.model_name", f"{pages}/stats?by=llm.model_name"
    row("Stats by model", counted, truth.spans, *by_model)
    trace = f"trace {trace_id}", f"{pages}/traces/{trace_id}"
    steps = truth.spans_in_trace[trace_id]
    row("The oldest trace", lambda: len(spans.trace(trace_id)["spans"]), steps, *trace)


def _review(client: Client, browser: httpx.Client) -> None:
    options = {"where": "parent_id is None", "review": "all", "dedupe": False}
    waiting = client.promotions.run(_QUEUE, project=_PROJECT, **options)["needs_review"]

    def next_id() -> str:
        return client.datasets.next_to_review(_QUEUE, reviewer="bench")["example"]["id"]

    def accept() -> bool:
        return bool(client.datasets.review(_QUEUE, "accept", next_id(), reviewer="bench"))

    def on_command_line() -> int:
        return run_command(client.url, "datasets", "review", _QUEUE, "accept", next_id())

    print_row(
        f"Review one of {waiting:,} examples",
        median_ms("accept", accept, True),
        median_ms("review", on_command_line, 0, 3),
        median_ms("page", lambda: browser.get(f"/datasets/{_QUEUE}/review").status_code, 200),
    )


def _copy_in(name: str, spans: int, exit_code: int, *command: str) -> None:
    with servers.spanmill() as server, Client(server.url) as client:
        milliseconds = median_ms(name, partial(run_command, server.url, *command), exit_code, 1)
        check(name, client.spans.count(_PROJECT), spans)
        print_row(name, None, milliseconds, None)


def run(spans: int, seed: int, agents: bool) -> None:
    load = (AgentWorkload if agents else Workload)(_PROJECT, seed)
    bodies = list(load.requests(spans))
    print_header(f"{load.truth.spans:,} spans", "Client, ms", "Command, ms", "Page, ms")
    with (
        servers.spanmill() as server,
        Client(server.url) as client,
        httpx.Client(base_url=server.url, follow_redirects=True, timeout=60) as browser,
    ):
        deliver(over_http(server), bodies)
        print_row("Signals, after the last span", wait_for_signals(client) * 1000, None, None)
        _reads(client, browser, load)
        _review(client, browser)
        # Spanmill stands in for Phoenix, which would be the slow end. It lacks two of the lists
        # that the command asks for, so that exits with 2.
        migrate = "migrate", "--from", "phoenix", server.url
        _copy_in("Migrate the spans and examples", load.truth.spans, 2, *migrate)
    with tempfile.TemporaryDirectory() as folder:
        requests = map(ExportTraceServiceRequest.FromString, bodies)
        (lines := Path(folder, "spans.jsonl")).write_bytes(b"\n".join(map(as_otlp_json, requests)))
        _copy_in("Import them as OTLP/JSON lines", load.truth.spans, 0, "import", str(lines))
