"""Steady ingest with retention on, while people query and annotate."""

import time
from pathlib import Path

from benchmarks.faults.shared import PROJECT, Figures, check_level, memory_mb, own_server, span_ids
from benchmarks.senders import wait_until
from benchmarks.timing import check
from benchmarks.workload import Workload
from spanmill import Client

_REQUEST_SPANS = 250
_SPARE_EVERY = 20
_LEAST_SPAN_BYTES = 2000


def run(
    folder: Path, seconds: float, rate: int, keep_mib: int, seed: int, tolerance: float = 0.15
) -> Figures:
    load = Workload(PROJECT, seed)
    config = f"retention = {{max_mib = {keep_mib}, every_seconds = {max(0.1, seconds / 90)}}}"
    memory, disk, spared = [], [], []
    with own_server(folder, config) as server, Client(server.url) as client:
        began = time.monotonic()
        for number, body in enumerate(load.requests(round(seconds * rate), _REQUEST_SPANS)):
            time.sleep(max(0, began + number * _REQUEST_SPANS / rate - time.monotonic()))
            server.send(body)
            if number % _SPARE_EVERY == 0:
                # These stay behind in every part of the file, and so could keep it from reuse.
                spared.append(load.truth.trace_ids[-1])
                client.spans.annotate(spared[-1], "keep", target="trace", label="yes")
                client.spans.failures(PROJECT)
            memory.append(memory_mb(server))
            disk.append(client.admin.status()["disk_used_bytes"] / 1e6)
        elapsed = time.monotonic() - began
        kept = span_ids(client, "trace_annotations['keep'].label == 'yes'")
        check("Spans of annotated traces", len(kept), 5 * len(spared))
        most = len(kept) + keep_mib * 2**20 / _LEAST_SPAN_BYTES
        wait_until(lambda: client.spans.count(PROJECT) <= most, "retention never caught up")
        left = client.spans.count(PROJECT)
        check("Retention removed spans", left < load.truth.spans, True)
    return {
        "Minutes": elapsed / 60,
        "Spans sent": load.truth.spans,
        "Spans left": left,
        "Memory by third, peak MB": check_level("Memory", memory, tolerance),
        "Disk by third, peak MB": check_level("Disk use", disk, tolerance),
    }
