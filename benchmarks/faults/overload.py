"""Senders that offer five times what the server can store, and do not slow down."""

import itertools
import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.faults.shared import PROJECT, Figures, check_level, memory_mb, own_server
from benchmarks.senders import deliver, over_grpc, over_http
from benchmarks.timing import check
from spanmill import Client
from tests.support.otlp import request, span

_TIMES, _SPANS, _MOST_SENDERS = 5, 1000, 600
_MARK = b"\xf0\xf1\xf2\xf3\xf4\xf5"


def run(
    folder: Path,
    seconds: float,
    waiting_mib: int,
    transport: str,
    seed: int,
    tolerance: float = 0.15,
) -> Figures:
    rng = random.Random(seed)
    spans = [
        span(attributes={"input.value": rng.randbytes(1200).hex()}, span_id=_MARK + n.to_bytes(2))
        for n in range(_SPANS)
    ]
    # Changing the ids in the bytes is cheap enough for the senders to outrun the server.
    pattern, numbers = request(PROJECT, *spans).SerializeToString(), itertools.count(1)

    def fresh() -> bytes:
        return pattern.replace(_MARK, next(numbers).to_bytes(len(_MARK)))

    with own_server(folder, f"limits.waiting_mib = {waiting_mib}") as server:
        connect = over_grpc if transport == "grpc" else over_http
        send = connect(server)
        send(fresh())
        began = time.monotonic()
        warming = itertools.takewhile(
            lambda _: time.monotonic() < began + seconds / 5, range(10**4)
        )
        first = len(deliver(send, (fresh() for _ in warming)))
        capacity = first / (time.monotonic() - began)

        free, offers, memory = threading.Semaphore(_MOST_SENDERS), [], []

        def offer() -> bool:
            try:
                return send(fresh())
            finally:
                free.release()

        with ThreadPoolExecutor(_MOST_SENDERS) as senders:
            began = time.monotonic()
            while (elapsed := time.monotonic() - began) < seconds:
                # The senders keep their lead if the server turns out faster than it first seemed.
                stored = sum(each.done() and each.result() for each in offers)
                capacity = max(capacity, stored / max(1, elapsed))
                while len(offers) < elapsed * capacity * _TIMES and free.acquire(blocking=False):
                    offers.append(senders.submit(offer))
                memory.append(memory_mb(server))
                time.sleep(0.05)
        answers = Counter(each.result() for each in offers)

        check("Back-pressure", answers[False] > 0, True)
        with Client(server.url) as client:
            check("Stored spans", client.spans.count(PROJECT), (1 + first + answers[True]) * _SPANS)
        # The server has closed this thread's connection if it was idle for long.
        check("An export afterwards", connect(server)(fresh()), True)
    return {
        "Capacity, spans/s": capacity * _SPANS,
        "Offered, spans/s": len(offers) * _SPANS / seconds,
        "Requests stored": answers[True],
        "Requests asked to retry": answers[False],
        "Memory by third, peak MB": check_level("Memory", memory, tolerance),
    }
