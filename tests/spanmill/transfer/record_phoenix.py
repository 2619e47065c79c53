"""Fills an empty Phoenix, migrates it, and records its replies for the tests to play back.

python -m tests.spanmill.transfer.record_phoenix PHOENIX_URL SPANMILL_URL

The recording here is of Phoenix 20.26.1.
"""

import json
import lzma
import sys
import tempfile
import time
from pathlib import Path

import httpx

import spanmill
from spanmill.transfer.phoenix import projects
from spanmill.transfer.phoenix.migration import Migration
from spanmill.transfer.phoenix.run import migrate
from spanmill.transfer.phoenix.source import Phoenix
from tests.support.otlp import request, span

RECORDING = Path(__file__).with_name("phoenix.json.xz")
PAGE_SPANS = 5


def key_of(method, path, body):
    return f"{method} {path} {body.decode()}"


def turn(n):
    about = {"input.value": f"question {n}", "session.id": f"chat-{n % 2}", "tag.tags": ["a", "b"]}
    root = span("agent", "AGENT", about | {"metadata": json.dumps({"plan": {"n": n}})}, at=n)
    call = {
        "llm.input_messages.0.message.role": "user",
        "llm.input_messages.0.message.content": f"question {n} é",
        "llm.token_count.prompt": 10,
    }
    found = {"retrieval.documents.0.document.metadata": '{"k": 1}'}
    error = KeyError("sku") if n == 1 else None
    return [
        root,
        span("call", "LLM", call, parent=root, at=n),
        span("search", "RETRIEVER", found, parent=root, at=n),
        span("find", "TOOL", {"tool.parameters": '{"type": "object"}'}, parent=root, error=error),
    ]


def fill(url):
    from phoenix.client import Client
    from phoenix.client.types import PromptVersion

    client, http = Client(base_url=url), httpx.Client(base_url=url)
    spans = [each for n in range(3) for each in turn(n)]
    ids = [each.span_id.hex() for each in spans]
    body = request("shop/eu", *spans).SerializeToString()
    http.post("/v1/traces", content=body, headers={"content-type": "application/x-protobuf"})
    time.sleep(5)  # Phoenix answers before it stores.
    for label, kind, identifier in ("bad", "HUMAN", ""), ("good", "LLM", "judge"):
        client.spans.add_span_annotation(
            span_id=ids[1],
            annotation_name="quality",
            label=label,
            annotator_kind=kind,
            identifier=identifier,
            sync=True,
        )
    client.spans.add_span_note(span_id=ids[0], note="look here")
    client.traces.add_trace_annotation(
        trace_id=spans[0].trace_id.hex(), annotation_name="done", score=1, sync=True
    )
    client.sessions.add_session_annotation(
        session_id="chat-0", annotation_name="mood", label="happy", sync=True
    )
    client.spans.add_document_annotation(
        span_id=ids[2], document_position=0, annotation_name="relevance", score=1, sync=True
    )

    def upload(action, *rows):
        columns = "example_ids", "inputs", "outputs", "splits", "span_ids"
        lists = dict(zip(columns, zip(*rows, strict=True), strict=True))
        http.post(
            "/v1/datasets/upload?sync=true", json={"name": "cases", "action": action, **lists}
        ).raise_for_status()
        time.sleep(1.2)  # Phoenix orders versions by the second.

    def experiment(name, repetitions, **splits):
        return client.experiments.run_experiment(
            dataset=client.datasets.get_dataset(dataset="cases", **splits),
            task=lambda input: {"a": 6 // (3 - input["q"])},
            evaluators={
                "exact": lambda output, expected: output == expected,
                "broken": lambda output: output["x"],
            },
            experiment_name=name,
            repetitions=repetitions,
            retries=0,
        )

    twin = (None, {"q": 2}, {"a": 6}, None, None)
    hard = (None, {"q": 2}, {"a": 6}, ["test", "hard"], None)
    upload(
        "create",
        ("first", {"q": 1}, {"a": 1}, "test", ids[1]),
        hard,
        twin,
        ("third", {"q": 3}, {}, "hard", None),
    )
    first = experiment("one", 2)
    http.post(f"/v1/experiments/{first['experiment_id']}/tags", json={"name": "baseline"})
    fixed = ("first", {"q": 1}, {"a": 3}, "test", ids[1])
    upload("update", fixed, hard, (None, {"q": 0}, {"a": 2}, None, None))
    experiment("two", 1, splits=["test"])
    for text in "Answer {{q}}", "Answer briefly {{q}}":
        version = PromptVersion([{"role": "user", "content": text}], model_name="gpt-4o")
        saved = client.prompts.create(name="helper", prompt_description="Helps", version=version)
        if "briefly" not in text:
            client.prompts.tags.create(prompt_version_id=saved.id, name="production")
    time.sleep(5)


def record(phoenix_url, spanmill_url):
    replies, phoenix = {}, Phoenix(phoenix_url, None)

    def keep(response):
        sent = response.request
        response.read()
        key = key_of(sent.method, sent.url.raw_path.decode(), sent.content)
        replies[key] = response.status_code, response.text

    phoenix._http.event_hooks["response"].append(keep)
    projects.PAGE_SPANS = PAGE_SPANS
    with spanmill.Client(spanmill_url) as client, tempfile.TemporaryDirectory() as folder:
        print(migrate(Migration(phoenix, client, lambda *_: None), Path(folder)))
    RECORDING.write_bytes(lzma.compress(json.dumps(replies).encode()))


if __name__ == "__main__":
    fill(sys.argv[1])
    record(*sys.argv[1:])
