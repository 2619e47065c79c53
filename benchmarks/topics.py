"""How well topics match people's labels, how much a sample covers, and how long they take."""

import csv
import itertools
import random
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy.stats import entropy
from scipy.stats.contingency import crosstab

from benchmarks import servers
from benchmarks.senders import deliver, over_http
from benchmarks.servers import Server
from benchmarks.timing import print_header, print_row
from spanmill import Client
from tests.support.otlp import request, span

_OPENINGS = ("", "Hello. ", "Quick question: ", "Sorry to bother you. ", "Good morning! ")


def v_measure(labels: Sequence[str], groups: Sequence[int]) -> float:
    table = crosstab(labels, groups).count
    apart = entropy(table.sum(axis=0)) + entropy(table.sum(axis=1))
    return float(2 * (apart - entropy(table.ravel())) / apart)


def _send(server: Server, project: str, rows: Sequence[tuple[str, str]]) -> dict[str, str]:
    """Returns each span's intent."""
    spans = [
        span("assistant", "AGENT", {"input.value": q, "output.value": "Yes."}) for q, _ in rows
    ]
    deliver(over_http(server), [request(project, *spans).SerializeToString()])
    return {made.span_id.hex(): intent for made, (_, intent) in zip(spans, rows, strict=True)}


def run(labelled: Path, seed: int) -> None:
    """Topics on a CSV file of questions, with the columns `text` and `category`."""
    with labelled.open(newline="", encoding="utf-8") as file:
        rows = [(row["text"], row["category"]) for row in csv.DictReader(file)]
    rng = random.Random(seed)
    print_header("Figure", "Value")
    with servers.spanmill() as server, Client(server.url) as client:
        many = [(opening + text, intent) for opening in _OPENINGS[1:] for text, intent in rows]
        _send(server, "many", many[:10_000])
        for name in ("first", "again"):
            began = time.perf_counter()
            asked = client.topics.group("many")["sampled"]
            print_row(f"{asked:,} distinct questions, {name}, s", time.perf_counter() - began)
        print_row("Peak memory, MB", server.peak_mb)

        intents = _send(server, "labelled", rows)
        topics = client.topics.group("labelled")["topics"]
        pairs = [(intents[id], n) for n, topic in enumerate(topics) for id in topic["span_ids"]]
        print_row(f"V-measure, in {len(topics)} topics", v_measure(*zip(*pairs, strict=True)))

        # The nth most frequent intent is asked 1/n as often as the first.
        names = sorted(set(intents.values()))
        weights = dict(zip(rng.sample(names, len(names)), itertools.count(1)))
        skewed = rng.choices(rows, [1 / weights[intent] for _, intent in rows], k=len(rows))
        intents = _send(server, "skewed", skewed)
        client.promotions.run("varied", project="skewed", sample=len(names), cover="topics")
        taken = {intents[each["source"]["span_id"]] for each in client.datasets.examples("varied")}
        chance = [len(set(rng.sample(list(intents.values()), len(names)))) for _ in range(100)]
        print_row(f"Intents among {len(names)} examples, --cover topics", len(taken))
        print_row("The same for a random sample", float(np.mean(chance)))
