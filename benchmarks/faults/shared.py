"""What the trials share."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil

from spanmill import Client
from tests.support.otlp import request, span
from tests.support.server import Server

PROJECT = "faults"
Figures = dict[str, object]


@contextmanager
def own_server(folder: Path, config: str = "") -> Iterator[Server]:
    server = Server(folder / "data", config=config)
    try:
        yield server
    finally:
        server.kill()


def batch(rng: random.Random, name: str, size: int) -> tuple[bytes, list[str]]:
    """A request of 2 KB spans with distinct inputs, of which the first failed, and their ids."""
    spans = [
        span(name, "CHAIN", {"input.value": rng.randbytes(1000).hex()}, error=None if n else "no")
        for n in range(size)
    ]
    return request(PROJECT, *spans).SerializeToString(), [each.span_id.hex() for each in spans]


def span_ids(client: Client, where: str = "") -> list[str]:
    with client.spans.stream(PROJECT, where, select=["span_id"], limit=None) as stream:
        return sorted(id_ for rows in stream for id_ in rows["span_id"].to_pylist())


def memory_mb(server: Server) -> float:
    return psutil.Process(server.process.pid).memory_info().rss / 1e6


def check_level(what: str, samples: list[float], tolerance: float) -> str:
    """Returns the peak of each third of the time. The first is for filling up."""
    third = len(samples) // 3
    first, middle, last = max(samples[:third]), max(samples[third:-third]), max(samples[-third:])
    peaks = f"{first:.0f} / {middle:.0f} / {last:.0f}"
    if last > max(first, middle) * (1 + tolerance):
        raise SystemExit(f"{what} does not level off. Its peaks were {peaks} MB.")
    return peaks
