"""Annotation and trace filters, failure groups, promotion, rules, datasets and comparisons."""

import csv
import io
import tempfile
import time
from functools import partial
from pathlib import Path

import httpx

from benchmarks import servers
from benchmarks.features import run_command, wait_for_signals
from benchmarks.laps import LAP_SPANS, Laps
from benchmarks.scale import ingest_going_on
from benchmarks.senders import deliver, over_http
from benchmarks.servers import Server
from benchmarks.timing import check, print_header, print_row, print_timed
from benchmarks.workload import TENANTS, Workload
from spanmill import Client

EXAMPLES, VERSIONS, COMPARED, RULES = 100_000, 2000, 10_000, 20
STEADY_RATE = 2000


def _finding(client: Client, load: Workload) -> None:
    project, truth = load.project, load.truth
    count = partial(client.spans.count, project)

    def annotate(where: str, label: str) -> int:
        return client.spans.annotate_where(project, where, "review", label=label)["count"]

    def failed_spans() -> int:
        groups = client.spans.failures(project)["groups"]
        return sum(group["count"] for group in groups if group["signal"] == "exception")

    def spans_in_stats(*by: str) -> int:
        return sum(row["spans"] for row in client.spans.stats(project, by=by, limit=10_000)["rows"])

    print_timed(
        [(f"Annotate {truth.spans:,} spans", partial(annotate, "", "good"), truth.spans)], 1
    )
    annotate("llm.token_count.prompt > 3990", "bad")
    failed_roots = "parent_id is None and any(s.status_code == 'ERROR' for s in trace.spans)"
    one_span = client.spans.query(project, select=["span_id"], limit=1)["span_id"].iloc[0]
    query = ("query", "--project", project, "--where", failed_roots)
    print_timed(
        [
            ("Annotate one span", lambda: len(client.spans.annotate(one_span, "one", score=1)), 1),
            (
                "Filter on an annotation",
                partial(count, "annotations['review'].label == 'bad'"),
                truth.long_prompts,
            ),
            ("Filter on a whole trace", partial(count, failed_roots), truth.failed_agents),
            (
                "Filter on cumulative tokens",
                partial(count, "cumulative_token_count.total > 0"),
                truth.spans * 3 // 5,
            ),
            ("Filter on cost", partial(count, "total_cost > 0"), truth.spans * 2 // 5),
            ("Failure groups", failed_spans, truth.failed_agents),
            ("Stats by model", partial(spans_in_stats, "llm.model_name"), truth.spans),
            ("Stats by kind and day", partial(spans_in_stats, "span_kind", "day"), truth.spans),
            (
                "10,000 spans to pandas with `spanmill.Client`",
                lambda: len(client.spans.query(project, limit=10_000)),
                10_000,
            ),
            ("`spanmill query`", partial(run_command, client.url, *query), 0),
            ("`spanmill --help`", partial(run_command, client.url, "--help"), 0),
        ]
    )


def _promotion(server: Server, client: Client, laps: Laps) -> None:
    spans = laps.load.truth.spans

    def promote(dataset: str, outcome: str) -> int:
        return client.promotions.run(dataset, project=laps.load.project, dedupe=False)[outcome]

    client.promotions.preview("warm", project=laps.load.project, examine=1)
    print_timed(
        [
            (f"Promote {spans:,} spans", partial(promote, "all", "added"), spans),
            ("Promote them again", partial(promote, "all", "already_present"), spans),
        ],
        runs=1,
    )
    beside = Laps("beside", 1)
    for pace, rate in (
        (f"{STEADY_RATE:,} spans/s arrive", STEADY_RATE),
        ("ingest runs flat out", None),
    ):
        with ingest_going_on(server, beside, rate):
            name = f"Promote {spans:,} spans while {pace}"
            print_timed([(name, lambda: promote(f"busy-{time.time_ns()}", "added"), spans)], runs=4)


def fill_dataset(client: Client, load: Workload, name: str, examples: int) -> int:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "cases.csv")
        with path.open("w", newline="") as file:
            rows = ((f"{n} {load.text(200)}", load.text(100)) for n in range(examples))
            csv.writer(file).writerows([("question", "answer"), *rows])
        client.datasets.import_file(name, path, inputs=["question"], outputs=["answer"])
    return client.datasets.get(name)["example_count"]


def fill_versions(client: Client, name: str) -> int:
    for number in range(VERSIONS):
        written = client.datasets.add(name, [{"input": {"n": number}}])
    return written["version_number"]


def fill_experiments(server: Server, client: Client, dataset: str) -> list[str]:
    """A baseline that passes every example, and a candidate that fails every tenth."""
    examples, ids = list(client.datasets.examples(dataset)), []
    times = {"start_time": "2026-01-01T00:00:00Z", "end_time": "2026-01-01T00:00:01Z"}
    with httpx.Client(base_url=f"{server.url}/v1") as http:

        def post(path: str, body: dict[str, object]) -> str:
            return http.post(path, json=body).raise_for_status().json()["data"]["id"]

        for name in ("before", "after"):
            ids.append(post(f"/datasets/{dataset}/experiments", {"name": name}))
            for number, example in enumerate(examples):
                passes = name == "before" or number % 10 > 0
                output = example["output"] if passes else example["input"]
                run = {"dataset_example_id": example["node_id"], "output": output}
                run_id = post(f"/experiments/{ids[-1]}/runs", run | times)
                scored = {
                    "experiment_run_id": run_id,
                    "name": "right",
                    "result": {"score": int(passes)},
                }
                post("/experiment_evaluations", scored | times)
    return ids


def _datasets(server: Server, client: Client, load: Workload) -> None:
    datasets = client.datasets

    def export(format: str) -> int:
        return datasets.export("large", io.BytesIO(), format)["written"]

    def read(name: str, version: int | None = None) -> int:
        return len(list(datasets.examples(name, version)))

    def regressed() -> int:
        [candidate] = client.experiments.compare(*experiments)["candidates"]
        return candidate["evaluators"][0]["regressed"]

    fill_dataset(client, load, "compared", COMPARED)
    experiments = fill_experiments(server, client, "compared")
    print_timed(
        [
            (
                f"Write and import a CSV of {EXAMPLES:,} examples",
                partial(fill_dataset, client, load, "large", EXAMPLES),
                EXAMPLES,
            ),
            (f"Make {VERSIONS:,} versions", partial(fill_versions, client, "long"), VERSIONS),
        ],
        runs=1,
    )
    datasets.add("large", [{"input": {"n": n}} for n in range(100)])
    print_timed(
        [
            *(
                (f"Export the large one as {format}", partial(export, format), EXAMPLES + 100)
                for format in ("jsonl", "csv", "parquet")
            ),
            ("Diff two of its versions", lambda: len(datasets.diff("large")["examples"]), 100),
            ("Read version 1,000 of the long one", partial(read, "long", 1000), 1000),
            (f"Compare two experiments on {COMPARED:,} examples", regressed, COMPARED // 10),
        ],
        runs=3,
    )


def _rate_with_rules(seed: int, rules: int) -> float:
    laps = Laps("bench", seed)
    with servers.spanmill() as server, Client(server.url) as client:
        deliver(over_http(server), laps.requests(1))
        for tenant in TENANTS[:rules]:
            where = f"status_code == 'ERROR' and metadata['tenant'] == '{tenant}'"
            client.rules.create(tenant, tenant, project="bench", where=where, backfill=True)
            client.rules.wait(tenant)
        start = time.perf_counter()
        deliver(over_http(server), laps.requests(4))
        rate = 4 * LAP_SPANS / (time.perf_counter() - start)
        for tenant in TENANTS[:rules]:
            client.rules.wait(tenant)
            missed = f"{client.rules.get(tenant)['where']} and not in_dataset('{tenant}')"
            check(f"spans that the rule {tenant} missed", client.spans.count("bench", missed), 0)
    return rate


def run(spans: int, seed: int) -> None:
    laps = Laps("bench", seed)
    print_header("Task", "First, ms", "Later, ms")
    with servers.spanmill() as server, Client(server.url) as client:
        deliver(over_http(server), laps.requests(max(1, spans // LAP_SPANS)))
        wait_for_signals(client)
        _finding(client, laps.load)
        _promotion(server, client, laps)
        _datasets(server, client, laps.load)
    print_header("Active rules", "Ingest, spans/s")
    for rules in (0, RULES):
        print_row(rules, _rate_with_rules(seed, rules))
