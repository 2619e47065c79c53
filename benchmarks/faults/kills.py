"""Rounds of `kill -9` on one data folder, during ingest, annotation, promotion and rule runs."""

import random
import subprocess
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

import grpc
import httpx

from benchmarks.faults.shared import PROJECT, Figures, batch, own_server, span_ids
from benchmarks.timing import check
from spanmill import Client
from spanmill.client import ServerError
from tests.support.server import Server, environment
from tests.support.transports import EXPORT

_CONFIG = "promotion.rule_interval_seconds = 0.05"
_BATCHES = (25, 100)
_PROMOTED, _MOST_CALLS = 5, 100
_CUT_OFF = (httpx.TransportError, grpc.RpcError, ServerError)


class Round:
    """What was sent and what was acknowledged, from one start to its kill."""

    def __init__(self, number: int, rng: random.Random) -> None:
        self.name, self._rng = f"round-{number}", rng
        self.unanswered: dict[bytes, list[str]] = {}
        self.stored: list[list[str]] = []
        self.annotated: list[str] = []
        self.promoted: list[str] = []
        self.compactions = Counter[str]()

    def work_until_killed(self, server: Server, compact: bool) -> None:
        with (
            Client(server.url) as client,
            httpx.Client(base_url=server.url, timeout=60) as http,
            grpc.insecure_channel(server.grpc) as channel,
            ThreadPoolExecutor(5) as pool,
        ):

            def over_http(body: bytes) -> None:
                headers = {"content-type": "application/x-protobuf"}
                http.post("/v1/traces", content=body, headers=headers).raise_for_status()

            # A fresh server is slow the first time, and would mostly be killed while importing.
            self._send(over_http)
            self._annotate(client)
            self._promote(client)
            killed = threading.Event()
            steps = [
                partial(self._send, over_http),
                partial(self._send, partial(channel.unary_unary(EXPORT), timeout=60)),
                partial(self._annotate, client),
                partial(self._promote, client),
                *([partial(self._compact, client)] if compact else []),
            ]
            workers = [pool.submit(_repeat, step, killed) for step in steps]
            time.sleep(self._rng.uniform(0.02, 1))
            killed.set()
            server.kill()
            for worker in workers:
                worker.result()

    def verify(self, server: Server, client: Client) -> None:
        damage = [each for each in client.admin.status()["warnings"] if "damaged" in each]
        check("A kill taken for damage", damage, [])
        mine = f"name == '{self.name}'"
        found = set(span_ids(client, mine))
        check("Lost spans", {id_ for ids in self.stored for id_ in ids} - found, set())
        for body, ids in self.unanswered.items():
            check("A request stored in part", len(found.intersection(ids)) % len(ids), 0)
            server.send(body)
            self.stored.append(ids)
        sent = sorted(id_ for ids in self.stored for id_ in ids)
        check("Spans after resending", span_ids(client, mine), sent)

        labelled = span_ids(client, f"{mine} and len(annotations) == 1")
        check("Lost annotations", set(self.annotated) - set(labelled), set())
        check("Doubled annotations", span_ids(client, f"{mine} and len(annotations) > 1"), [])

        linked = span_ids(client, f"{mine} and in_dataset('promoted')")
        check("Lost promotions", set(self.promoted) - set(linked), set())
        check("A promotion stored in part", len(linked) % _PROMOTED, 0)

    def _send(self, export: Callable[[bytes], object]) -> None:
        body, self.unanswered[body] = batch(self._rng, self.name, self._rng.choice(_BATCHES))
        export(body)
        self.stored.append(self.unanswered.pop(body))

    def _annotate(self, client: Client) -> None:
        ids = self._rng.choice(self.stored)[:3]
        client.spans.annotate(ids, "quality", score=1)
        self.annotated += ids

    def _promote(self, client: Client) -> None:
        ids = self._rng.choice(self.stored)[-_PROMOTED:]
        client.promotions.run("promoted", project=PROJECT, span_ids=ids)
        self.promoted += ids

    def _compact(self, client: Client) -> None:
        self.compactions["begun"] += 1
        client.admin.compact()
        self.compactions["ended"] += 1


def _repeat(step: Callable[[], None], killed: threading.Event) -> None:
    for _ in range(_MOST_CALLS):
        try:
            step()
        except _CUT_OFF:
            if killed.is_set():
                return
            raise


def _kill_while_starting(server: Server, rng: random.Random, start_seconds: float) -> None:
    command = list(map(str, server.command))
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, env=environment(), **quiet) as process:
        with suppress(subprocess.TimeoutExpired):
            process.wait(start_seconds * rng.uniform(0.6, 1))
        process.kill()


def _verify_dataset(client: Client, name: str, step: int | None) -> int:
    """Each version holds what it says, and each span is in one example. Returns the versions."""
    links = [example["source"]["span_id"] for example in client.datasets.examples(name)]
    linked = span_ids(client, f"in_dataset('{name}')")
    check(f"Links of {name}", sorted(links), linked)
    versions = sorted(client.datasets.versions(name), key=lambda version: version["number"])
    total = 0
    for number, version in enumerate(versions, 1):
        total += version["added"]
        check(f"Version of {name}", (version["number"], version["example_count"]), (number, total))
        if step and number > 1:
            check(f"Size of v{number} of {name}", version["added"], step)
    check(f"Examples of {name}", len(links), total)
    return len(versions)


def run(folder: Path, rounds: int, seed: int) -> Figures:
    rng, totals, start_seconds = random.Random(seed), Counter[str](), 0.0
    with own_server(folder, _CONFIG) as server:
        with Client(server.url) as client:
            server.http.post("/v1/projects", json={"name": PROJECT}).raise_for_status()
            client.datasets.create("promoted")
            client.rules.create("failed", "ruled", project=PROJECT, where="status_code == 'ERROR'")
        for number in range(1, rounds + 1):
            this = Round(number, rng)
            this.work_until_killed(server, compact=number % 3 == 0)
            totals["Kills"] += 1
            if number % 10 == 2:
                _kill_while_starting(server, rng, start_seconds)
                totals["Further kills while starting"] += 1
            began = time.monotonic()
            server.start()
            start_seconds = time.monotonic() - began
            totals["Requests cut off"] += len(this.unanswered)
            totals["Compactions cut off"] += this.compactions["begun"] - this.compactions["ended"]
            with Client(server.url) as client:
                this.verify(server, client)
                totals["Spans"] += sum(map(len, this.stored))
                totals["Annotations"] += len(set(this.annotated))
                totals["Promoted spans"] += len(set(this.promoted))
                check("Spans of all rounds", client.spans.count(PROJECT), totals["Spans"])
            print(f"\r{this.name}", end="", file=sys.stderr, flush=True)
        with Client(server.url) as client:
            check("The rule", client.rules.wait("failed", timeout=300)["status"], "active")
            failed = span_ids(client, "status_code == 'ERROR'")
            check("The rule's examples", span_ids(client, "in_dataset('ruled')"), failed)
            totals["Examples from the rule"] = len(failed)
            totals["Versions"] += _verify_dataset(client, "ruled", None)
            totals["Versions"] += _verify_dataset(client, "promoted", _PROMOTED)
            for where, what in (
                ("len(annotations) == 1", "Annotations"),
                ("in_dataset('promoted')", "Promoted spans"),
            ):
                check(
                    f"{what} lost later", client.spans.count(PROJECT, where) < totals[what], False
                )
    return dict(totals)
