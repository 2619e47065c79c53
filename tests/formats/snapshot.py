"""Makes the fixture for the current data format: `python -m tests.formats.snapshot`.

Run it once, when a new format is released. The files of older formats never change.
"""

import json
import tarfile
import tempfile
from pathlib import Path

import spanmill
from spanmill.server.data_folder import FORMAT
from tests.support.corpus import send_recording
from tests.support.otlp import key_values, log_record, logs_request, request, span
from tests.support.server import Server
from tests.support.transports import TRANSPORTS

HERE = Path(__file__).parent
_TIMES = {"start_time": "2026-01-01T00:00:00+00:00", "end_time": "2026-01-01T00:00:01+00:00"}


def fill(server, client):
    """Stores one of everything, and returns the addresses that read it all back."""

    def post(path, **body):
        return server.http.post(path, json=body).raise_for_status().json()["data"]["id"]

    odd = {"big": 2**53 + 1, "nested": [{"bytes": b"\xff", "half": 0.5}], "session.id": "chat"}
    root = span("run", "AGENT", {"input.value": "Var är paketet?", **odd}, error=KeyError("k"))
    root.links.add(trace_id=b"t" * 16, span_id=b"s" * 8, attributes=key_values(odd))
    server.send(request("shop", root, span("step", "TOOL", parent=root), resource=odd))
    TRANSPORTS["protobuf"].send(server, logs_request(log_record(root, "Looked it up")), "logs")
    send_recording(server, "genai-openai-v2", "shop")
    client.spans.annotate(root.span_id.hex(), "feedback", label="bad", score=0)
    client.spans.annotate(root.trace_id.hex(), "outcome", target="trace", label="lost")

    client.promotions.run("cases", project="shop", where="span_kind in ['AGENT', 'LLM']")
    client.datasets.add("cases", [{"id": "own", "input": {"n": 2**64}, "splits": ["test"]}])
    client.datasets.tag("cases", "golden")
    first, second, *_ = client.datasets.examples("cases")
    client.datasets.review("cases", "correct", first["id"], output={"desk": "tracking"})
    client.datasets.remove("cases", second["id"])
    client.datasets.add_note("cases", first["id"], "Checked twice", reviewer="tester")
    client.datasets.add("long", [{"input": {"text": "A long question. " * 100}}])
    client.signals.add("shop", "step", "name == 'step'")
    client.signals.disable("shop", "refusal")
    client.signals.dismiss("shop", root.span_id.hex(), "exception")
    client.rules.create("failed", "failed", project="shop", where="status_code == 'ERROR'")
    client.rules.pause("failed")

    experiment = post("/v1/datasets/cases/experiments", name="first")
    run = post(
        f"/v1/experiments/{experiment}/runs",
        dataset_example_id=first["node_id"],
        output=1,
        **_TIMES,
    )
    post(
        "/v1/experiment_evaluations",
        experiment_run_id=run,
        name="right",
        result={"score": 1},
        **_TIMES,
    )
    messages = [{"role": "user", "content": "Sort {{note}}"}]
    client.prompts.save(
        "sorter", {"provider": "openai", "model": "m", "messages": messages}, tags=["live"]
    )
    client.admin.create_key("app", ["ingest"])

    versions = [version["number"] for version in client.datasets.versions("cases")]
    return [
        "/v1/projects/shop/spans?detail=true",
        f"/v1/projects/shop/span_annotations?span_ids={root.span_id.hex()}",
        f"/v1/projects/shop/trace_annotations?trace_ids={root.trace_id.hex()}",
        "/v1/datasets/cases/versions",
        *(f"/v1/datasets/cases/examples?version_id={number}" for number in versions),
        "/v1/datasets/cases/examples?version_id=golden&split=test",
        f"/v1/datasets/cases/review/entries?example={first['id']}",
        "/v1/datasets/long/examples",
        f"/v1/span_signals?project=shop&trace_id={root.trace_id.hex()}&with_dismissed=true",
        "/v1/rules/failed",
        f"/v1/experiments/{experiment}/json",
        "/v1/prompts/sorter/tags/live",
        "/v1/keys",
    ]


def main():
    with tempfile.TemporaryDirectory() as scratch:
        server = Server(Path(scratch, "data"))
        try:
            with spanmill.Client(server.url) as client:
                paths = fill(server, client)
            answers = {path: server.http.get(path).raise_for_status().json() for path in paths}
        finally:
            server.stop()
        del answers["/v1/rules/failed"]["data"]["lag_seconds"]  # It follows the clock.
        with tarfile.open(HERE / f"{FORMAT}.tar.xz", "x:xz") as archive:
            archive.add(server.data_dir, "data")
    (HERE / f"{FORMAT}.json").write_text(json.dumps(answers, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    main()
