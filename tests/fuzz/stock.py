"""Fills a server, so that a fuzzer's names and ids resolve and it reaches the code behind them."""

import uuid

from tests.support.corpus import EXPECTED, send_recording
from tests.support.experiments import TIMES, Suite
from tests.support.traffic import send_traffic

FILTERS = [
    "status_code == 'ERROR'",
    "span_kind == 'LLM'",
    "parent_id is None and latency_ms > 5",
    "annotations['quality'].score < 1",
]
PATHS = ["input.value", "output.value", "metadata.plan", "llm.input_messages", "name", "latency_ms"]
MESSAGES = [{"role": "user", "content": "Say {{n}}"}]


def stock(server, rng):
    """By the name of a parameter or a field, good values for it."""
    traffic = send_traffic(server)
    project, name = traffic.project, f"stock-{uuid.uuid4().hex[:8]}"
    send_recording(server, rng.choice(sorted(EXPECTED)), project)
    spans, traces = list(traffic.span_ids.values()), list(traffic.trace_ids.values())
    suite = Suite(server, name, 3, outputs=[{"a": 1}] * 3, splits=["test"] * 3, span_ids=spans[:3])
    experiments = [suite.experiment(traces=traces, quality=[1, 0, score]) for score in (0, 1)]
    post = suite.post
    runs = server.http.get(f"/v1/experiments/{experiments[0]}/runs").json()["data"]
    note = {"name": "quality", "span_id": spans[0], "result": {"score": 0.5}}
    [annotation] = post("/v1/span_annotations?sync=true", {"data": [note]})
    promoted = post("/v1/promotions", {"project": project, "where": "", "dataset": f"{name}-p"})
    post("/v1/rules", {"name": name, "project": project, "where": FILTERS[0], "dataset": name})
    # Messages may go only to this same server.
    webhook = f"{server.url}/healthz"
    post("/v1/alerts", {"name": name, "project": project, "webhook": webhook})
    template = {"type": "chat", "messages": MESSAGES}
    body = {"model_provider": "OPENAI", "model_name": "echo", "template": template}
    prompt_version = post("/v1/prompts", {"prompt": {"name": name}, "version": body})["id"]
    judge = {"name": name, "project": project, "criteria": "Kind.", "daily_calls": 5}
    post("/v1/judges", judge | {"provider": "openai", "model": "critic"})
    logged = {"name": "a", "context": {"trace_id": traces[0], "span_id": rng.randbytes(8).hex()}}
    logged |= TIMES | {"attributes": {"metadata": {"a": 1}, "llm": {"model_name": "m"}}}
    by_names = {
        "project project_name": [project],
        "dataset": [name, suite.id, promoted["dataset_id"]],
        "name rule prompt": [name, name, "quality", "fresh"],
        "alert": [name],
        "webhook": [webhook],
        "evaluation_name include_annotation_names lower_is_better ignore": ["quality"],
        "experiment experiment_id baseline candidates candidate reference": experiments,
        "experiment_run_id": [run["id"] for run in runs],
        "example examples dataset_example_id id": [e["node_id"] for e in suite.examples],
        "version version_id against old new from to": ["v1", "v1", prompt_version],
        "span span_id span_ids parent_id": spans,
        "trace_id trace_ids": traces,
        "session_id session_ids session_identifier session_identifiers": [traffic.chat],
        "annotation_id": [annotation["id"]],
        "where condition": FILTERS,
        "key select input output sample_by by primary_index_key": PATHS,
        "split splits tag tags": ["test"],
        "start_time": ["2020-01-01T00:00:00Z"],
        "end_time": ["2030-01-01T00:00:00Z"],
        "provider": ["openai", "anthropic"],
        "model": ["echo"],
        "range": ["1h", "24h", "7d"],
        "attribute": ["tool.name:depot_api"],
        "cursor": [""],
        "LoggedSpans": [{"data": [logged]}],
        "PhoenixVersion": [body],
        "Message": MESSAGES,
        "messages": [MESSAGES],
        "variables": [{"n": 1}],
    }
    return {key: values for keys, values in by_names.items() for key in keys.split()}
