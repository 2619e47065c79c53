"""Spanmill, Phoenix on SQLite and on PostgreSQL, and MLflow on the same data.

Reads go through the unmodified Phoenix client.
"""

import contextlib
import io
import os
import random
import tempfile
import time
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import httpx
from phoenix.client import Client
from phoenix.client.experiments import run_experiment
from phoenix.client.types.spans import SpanQuery

from benchmarks import servers
from benchmarks.agents import AgentWorkload
from benchmarks.senders import PATIENCE_S, Sender, deliver, over_grpc, over_http, wait_until
from benchmarks.servers import Server
from benchmarks.timing import check, median_ms, print_header, print_row
from benchmarks.workload import FIRST_START_NS, NEEDLE, SPANS_PER_TRACE, TRACE_GAP_NS, Workload

Figures = dict[str, float]
Read = tuple[Callable[[Client], int], int]
"""A call that returns a number of rows, and the right number."""

_AGENTS = "span_kind == 'AGENT'"
_HTTP, _GRPC = "Ingest over HTTP, spans/s", "Ingest over gRPC, spans/s"
_UPLOAD, _PROMOTE = "Query, upload, read back, ms", "`POST /v1/promotions`, read back, ms"
_TRACE, _SESSION = "One trace, ms", "One session, ms"
_FROM_DISK = "After a restart: "
_EXAMPLES = 5000


class Replay(httpx.HTTPTransport):
    """Answers a request that it has seen from memory, which leaves only the client's own work."""

    def __init__(self) -> None:
        super().__init__()
        self._answers: dict[tuple[str, str], httpx.Response] = {}

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        key = request.method, request.url.path
        if key not in self._answers:
            self._answers[key] = super().handle_request(request)
            self._answers[key].read()
        seen = self._answers[key]
        media_type = {"content-type": seen.headers["content-type"]}
        return httpx.Response(seen.status_code, headers=media_type, content=seen.content)


def reads(load: Workload) -> dict[str, Read]:
    truth, everything = load.truth, load.truth.spans + 1
    where = {"project_identifier": load.project, "timeout": PATIENCE_S}

    def frame(condition: str, limit: int, *columns: str) -> Callable[[Client], int]:
        query = SpanQuery().where(condition)
        query = query.select(*columns) if columns else query
        return lambda client: len(
            client.spans.get_spans_dataframe(query=query, limit=limit, **where)
        )

    def one_trace(client: Client) -> int:
        trace_id = random.choice(truth.trace_ids)
        found = client.spans.get_spans(trace_ids=[trace_id], **where)
        return len(found) - truth.spans_in_trace.get(trace_id, SPANS_PER_TRACE)

    def one_session(client: Client) -> int:
        session_id = random.choice(sessions)
        found = client.sessions.get(session_id=session_id, timeout=PATIENCE_S)
        return len(found["traces"]) - truth.traces_in_session[session_id]

    sessions = list(truth.traces_in_session)
    failed, tenant = "status_code == 'ERROR'", "metadata['tenant'] == 'tenant-7'"
    return {
        "200 newest failures, ms": (
            frame(f"{_AGENTS} and {failed}", 200),
            min(200, truth.failed_agents),
        ),
        "Substring in input, ms": (
            frame(f"{_AGENTS} and '{NEEDLE}' in input.value", everything),
            truth.needles,
        ),
        "Metadata filter, ms": (
            frame(f"{_AGENTS} and {tenant}", everything, "input.value"),
            truth.tenant_7_agents,
        ),
        "Token filter, ms": (
            frame("llm.token_count.prompt > 3990", everything),
            truth.long_prompts,
        ),
        # A random one each time. They return by how many their answer is off.
        _TRACE: (one_trace, 0),
        _SESSION: (one_session, 0),
        "10,000 spans to a dataframe, ms": (
            frame("latency_ms > 0", 10_000),
            min(10_000, truth.spans),
        ),
    }


def _dataset_calls(load: Workload) -> dict[str, Read]:
    rows = min(_EXAMPLES, len(load.truth.trace_ids))

    def upload(client: Client) -> int:
        query = SpanQuery().where(_AGENTS).select("input.value", "output.value")
        spans = client.spans.get_spans_dataframe(
            query=query, project_identifier=load.project, limit=rows, timeout=PATIENCE_S
        )
        dataset = client.datasets.create_dataset(
            name=f"{load.project}-{random.getrandbits(32)}",
            dataframe=spans.reset_index(),
            input_keys=["input.value"],
            output_keys=["output.value"],
            span_id_key="context.span_id",
            timeout=PATIENCE_S,
        )
        names.append(dataset.name)
        return len(dataset)

    def read(client: Client) -> int:
        return len(client.datasets.get_dataset(dataset=names[0], timeout=PATIENCE_S))

    names: list[str] = []
    return {_UPLOAD: (upload, rows), "Read that dataset, ms": (read, rows)}


def _ingest_rate(send: Sender, load: Workload, spans: int, is_stored: Callable[[], bool]) -> float:
    """From the first byte sent until the last trace can be read."""
    *bodies, last = load.requests(spans)
    is_stored()  # The client's first call loads its own modules.
    start = time.perf_counter()
    deliver(send, bodies)
    deliver(send, [last])
    wait_until(is_stored, "the last trace never became readable")
    return load.truth.spans / (time.perf_counter() - start)


def _has_last_trace(client: Client, load: Workload, traces: int = 1) -> bool:
    ids = load.truth.trace_ids[-traces:]
    expected = sum(load.truth.spans_in_trace[trace_id] for trace_id in ids)
    with contextlib.suppress(httpx.HTTPStatusError):  # The project may not be there yet.
        found = client.spans.get_spans(
            project_identifier=load.project, trace_ids=ids, limit=expected, timeout=PATIENCE_S
        )
        return len(found) == expected
    return False


def _idle(server: Server) -> Figures:
    time.sleep(3)
    return {
        "Start until healthy, s": server.start_seconds,
        "Memory when idle, MB": server.memory_mb(),
    }


def _experiment_seconds(server: Server, client: Client) -> float:
    os.environ["PHOENIX_COLLECTOR_ENDPOINT"] = server.url
    dataset = client.datasets.create_dataset(
        name="instant", inputs=[{"n": n} for n in range(1000)], timeout=PATIENCE_S
    )
    start = time.perf_counter()
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        ran = run_experiment(
            dataset=dataset,
            task=lambda input: input["n"],
            evaluators={"same": lambda input, output: output == input["n"]},
            client=client,
        )
    seconds = time.perf_counter() - start
    stored = client.experiments.get_experiment(experiment_id=ran["experiment_id"])
    check("experiment", sum(run.result["score"] for run in stored["evaluation_runs"]), 1000)
    return seconds


def _promotion_ms(server: Server, client: Client, load: Workload) -> float:
    rows = min(_EXAMPLES, len(load.truth.trace_ids))
    until = datetime.fromtimestamp((FIRST_START_NS + (rows - 0.5) * TRACE_GAP_NS) / 1e9, UTC)
    where = f"{_AGENTS} and start_time < '{until.isoformat()}'"

    def promote() -> int:
        name = f"promoted-{random.getrandbits(32)}"
        body = {"project": load.project, "where": where, "dataset": name, "dedupe": False}
        http.post("/v1/promotions", json=body).raise_for_status()
        return len(client.datasets.get_dataset(dataset=name, timeout=PATIENCE_S))

    with httpx.Client(base_url=server.url, timeout=PATIENCE_S) as http:
        return median_ms(_PROMOTE, promote, rows, 3)


def _measure(server: Server, spans: int, load: Workload, *, ours: bool) -> tuple[Figures, Figures]:
    """The figures and, for Spanmill, the client's floor under each."""
    client = Client(base_url=server.url)
    figures, floors = _idle(server), {}
    stored = partial(_has_last_trace, client, load)
    figures[_HTTP] = _ingest_rate(over_http(server), load, spans, stored)
    # Phoenix does not store the traces of its last step in the order in which they were sent.
    wait_until(partial(stored, traces=300), "the last traces never became readable")
    for name, (call, rows) in (reads(load) | _dataset_calls(load)).items():
        runs = 3 if rows >= 1000 else 15
        figures[name] = median_ms(name, partial(call, client), rows, runs)
        if ours and name not in (_TRACE, _SESSION):
            replay = Client(http_client=httpx.Client(base_url=server.url, transport=Replay()))
            call(replay)
            floors[name] = median_ms(name, partial(call, replay), rows, runs)
    figures[_PROMOTE] = _promotion_ms(server, client, load) if ours else figures[_UPLOAD]
    figures["`run_experiment`, 1,000 examples, s"] = _experiment_seconds(server, client)
    return figures, floors


def _from_disk(server: Server, load: Workload) -> Figures:
    """The small reads again after a restart, when none of the spans is among those in memory."""
    client = Client(base_url=server.url)
    time.sleep(3)
    return {
        _FROM_DISK + name: median_ms(name, partial(call, client), rows, 15)
        for name, (call, rows) in reads(load).items()
        if rows < 1000
    }


def _over_grpc(server: Server, spans: int, load: Workload) -> Figures:
    """On a server of its own, whose folder then holds these spans and nothing else."""
    stored = partial(_has_last_trace, Client(base_url=server.url), load)
    time.sleep(3)
    rate = _ingest_rate(over_grpc(server), load, spans, stored)
    server.stop()
    return {_GRPC: rate, "Disk, bytes/span": server.disk_bytes() / load.truth.spans}


def _measure_mlflow(server: Server, spans: int, load: Workload) -> Figures:

    def has_last_trace() -> bool:
        truth, last = load.truth, load.truth.trace_ids[-1]
        query = {"trace_id": f"tr-{last}"}
        found = httpx.get(f"{server.url}/api/3.0/mlflow/traces/get", params=query, timeout=60)
        return (
            found.is_success and len(found.json()["trace"]["spans"]) == truth.spans_in_trace[last]
        )

    figures = _idle(server) | {_HTTP: _ingest_rate(over_http(server), load, spans, has_last_trace)}
    server.stop()
    return figures | {"Disk, bytes/span": server.disk_bytes() / load.truth.spans}


def run(spans: int, seed: int, environments: Path | None, agents: bool = False) -> None:
    """Without `environments`, only Spanmill is measured."""
    new_load = partial(AgentWorkload if agents else Workload, "bench", seed)
    with tempfile.TemporaryDirectory() as folder:
        with servers.spanmill(folder=Path(folder)) as server:
            ours, floors = _measure(server, spans, load := new_load(), ours=True)
        with servers.spanmill(folder=Path(folder)) as server:
            ours |= _from_disk(server, load)
    with servers.spanmill() as server:
        ours |= _over_grpc(server, spans, new_load())
    sqlite, postgres, mlflow = {}, {}, {}
    if environments:
        for figures, start in ((sqlite, servers.phoenix), (postgres, servers.phoenix_on_postgres)):
            with start(environments) as server:
                figures |= _measure(server, spans, new_load(), ours=False)[0]
            with start(environments) as server:
                figures |= _over_grpc(server, min(spans, 10_000), new_load())
        del postgres["Disk, bytes/span"], postgres["Memory when idle, MB"]
        with servers.mlflow(environments) as server:
            mlflow = _measure_mlflow(server, spans, new_load())

    def gain(name: str, *peers: Figures) -> str:
        """Over the best of these peers."""
        same = name.removeprefix(_FROM_DISK)
        if not (theirs := [peer[same] for peer in peers if same in peer]):
            return ""
        times = ours[name] / max(theirs) if name in (_HTTP, _GRPC) else min(theirs) / ours[name]
        return f"{times:.0f}x" if times >= 20 else f"{times:.1f}x"

    phoenixes = "Phoenix, SQLite", "Phoenix, PostgreSQL", "Gain over the faster"
    title = f"{spans:,} {'agent' if agents else 'small'} spans"
    print_header(title, "Spanmill", "Client alone", *phoenixes, "MLflow", "Gain")
    for name in sorted(ours, key=lambda name: not name.startswith("Ingest")):
        phoenix = sqlite.get(name), postgres.get(name), gain(name, sqlite, postgres)
        print_row(
            name, ours[name], floors.get(name), *phoenix, mlflow.get(name), gain(name, mlflow)
        )
