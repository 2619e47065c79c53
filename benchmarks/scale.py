"""Ingest and reads as one project grows to millions of spans."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import httpx
from phoenix.client import Client as PhoenixClient

from benchmarks import servers
from benchmarks.features import wait_for_signals
from benchmarks.laps import LAP_SPANS, Laps
from benchmarks.peers import reads
from benchmarks.senders import deliver, over_http
from benchmarks.servers import Server
from benchmarks.timing import check, median_ms, print_header, print_row
from benchmarks.workload import NEEDLE, Workload
from spanmill import Client

_READS = ("200 newest failures, ms", "One trace, ms")


@contextmanager
def ingest_going_on(server: Server, laps: Laps, spans_per_s: int | None = None) -> Iterator[None]:
    """Four senders keep this rate, or go flat out, until the block ends. They finish their lap."""
    over = threading.Event()

    def bodies() -> Iterator[bytes]:
        while not over.is_set():
            for body in laps.requests(1):
                yield body
                over.wait(500 / spans_per_s if spans_per_s else 0)

    sending = threading.Thread(target=deliver, args=[over_http(server), bodies()])
    sending.start()
    time.sleep(0.5)
    try:
        yield
    finally:
        over.set()
        sending.join()


def _read_times(server: Server, load: Workload, suffix: str = "") -> dict[str, float]:
    client, cases = PhoenixClient(base_url=server.url), reads(load)
    return {
        name.replace(",", f"{suffix},"): median_ms(name, partial(call, client), rows, 9)
        for name, (call, rows) in cases.items()
        if name in _READS
    }


def _measure(server: Server, laps: Laps, spans: int) -> dict[str, float]:
    new_laps = max(1, spans // LAP_SPANS - laps.done)
    waits = deliver(over_http(server), laps.requests(new_laps - min(new_laps, 5)))
    start = time.perf_counter()
    waits += deliver(over_http(server), laps.requests(min(new_laps, 5)))
    figures = {
        "Ingest of the last 500,000, spans/s": min(new_laps, 5)
        * LAP_SPANS
        / (time.perf_counter() - start),
        "Slowest acknowledgement, ms": max(waits) * 1000,
    }
    project, truth = laps.load.project, laps.load.truth
    with Client(server.url) as client:
        check("stored", client.spans.count(project), truth.spans)
        figures["Signals catch up, s"] = wait_for_signals(client)
        figures |= _read_times(server, laps.load)
        common = partial(client.spans.query, project, "'in' in input.value", limit=50)
        figures["50 with a common word, and their count, ms"] = median_ms(
            "word", lambda: len(common()), 50
        )
        # The question is in the input of four of a trace's five spans.
        search = partial(client.spans.count, project, f"'{NEEDLE}' in input.value")
        figures["Substring in every input, ms"] = median_ms("search", search, 4 * truth.needles, 3)
    with httpx.Client(base_url=f"{server.url}/projects/{project}", timeout=60) as browser:

        def page_ms(address: str) -> float:
            return median_ms(address, lambda: browser.get(address).status_code, 200)

        figures["The first page of them, ms"] = page_ms("/spans?where='in' in input.value")
        figures["The Failures page, ms"] = page_ms("/failures")
        figures["Stats by model, ms"] = page_ms("/stats?by=llm.model_name")
    figures["Disk, bytes/span"] = server.disk_bytes() / truth.spans
    with ingest_going_on(server, laps):
        figures |= _read_times(server, laps.load, " during full-rate ingest")
    return figures | {"Peak memory, MB": server.peak_mb}


def run(spans: int, seed: int, server_arguments: list[str]) -> None:
    sizes = sorted({size for size in (10**6, spans) if size <= spans})
    laps = Laps("bench", seed)
    with servers.spanmill(*server_arguments) as server:
        columns = [_measure(server, laps, size) for size in sizes]
    print_header("", *(f"{size:,} spans" for size in sizes))
    for name in columns[0]:
        print_row(name, *(column[name] for column in columns))
