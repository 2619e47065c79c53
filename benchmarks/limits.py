"""Sends the costliest input that each limit allows, and input past it, under a memory cap.

Each case gets a new server, which is killed if it passes the cap. Meanwhile an ordinary sender
exports one span at a time, and its longest wait is reported.

    python -m benchmarks.limits [WORD ...]
"""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import httpx
import psutil

from benchmarks import servers
from benchmarks.oversized import CASES, PROTOBUF, Case, export, span

CAP_MB = 2000


@contextmanager
def _watched(server: servers.Server) -> Iterator[list[float]]:
    """Enforces the cap, and gives the ordinary sender's waits, its retries included."""
    done, waits = threading.Event(), [0.0]

    def cap() -> None:
        while not done.wait(0.05):
            if server.peak_mb > CAP_MB:
                server.process.kill()
                return

    def send() -> None:
        with httpx.Client(base_url=server.url, headers=PROTOBUF, timeout=300) as http:
            while not done.wait(0.05) and server.peak_mb <= CAP_MB:
                began = time.monotonic()
                try:
                    while http.post("/v1/traces", content=export(span())).status_code == 503:
                        time.sleep(1)
                except httpx.TransportError:
                    return
                waits.append(time.monotonic() - began)

    httpx.post(f"{server.url}/v1/traces", content=export(span()), headers=PROTOBUF, timeout=60)
    threads = [threading.Thread(target=job) for job in (cap, send)]
    for thread in threads:
        thread.start()
    try:
        yield waits
    finally:
        done.set()
        for thread in threads:
            thread.join()


def _tried(name: str, case: Case) -> bool:
    send = case()
    with servers.spanmill() as server, _watched(server) as waits:
        began = time.monotonic()
        try:
            answer = send(server)
        except (httpx.TransportError, psutil.Error) as error:
            answer = f"no answer: {type(error).__name__}"
        seconds = time.monotonic() - began
    cells = f"{seconds:.1f} s | {server.peak_mb:,.0f} MB | {max(waits):.1f} s"
    print(f"| {name} | {answer} | {cells} |", flush=True)
    return server.peak_mb <= CAP_MB and not answer.startswith(("500", "no answer"))


def main() -> None:
    print("| Input | Answer | Time | Peak memory | Longest wait of another sender |")
    print("|---|---|---|---|---|")
    words = sys.argv[1:] or [""]
    chosen = [name for name in CASES if any(word in name for word in words)]
    results = [_tried(name, CASES[name]) for name in chosen]
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
