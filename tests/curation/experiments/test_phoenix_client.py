"""The unmodified Phoenix client runs experiments on a parcel desk router."""

import asyncio
import subprocess
import sys
import uuid
from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, datetime

import httpx
import pytest
from opentelemetry.sdk.trace import TracerProvider
from phoenix.client import AsyncClient
from phoenix.otel import HTTPSpanExporter, SimpleSpanProcessor

from tests.support.server import environment

CASES = [
    ("My parcel is late", "tracking", "quick"),
    ("The vase arrived broken", "claims", "quick"),
    ('Send it to "Café Ölund", gate 2', "address", "deep"),
    ("Box was crushed\nand soaked", "claims", "edge"),
]


def pick_desk(input):
    """Gets the last case wrong."""
    for word, desk in (("late", "tracking"), ("broken", "claims")):
        if word in input["note"]:
            return {"desk": desk}
    return {"desk": "address"}


def fails_on_vase(input):
    if "vase" in input["note"]:
        raise RuntimeError("sorter jammed")
    return pick_desk(input)


def right_desk(output, expected):
    return output["desk"] == expected["desk"]


def results(ran, name):
    return [run.result for run in ran["evaluation_runs"] if run.name == name and run.result]


def scores(ran, name):
    return sorted(result["score"] for result in results(ran, name))


class Desk:
    def __init__(self, phoenix):
        self.experiments = phoenix.experiments
        self.dataset = phoenix.datasets.create_dataset(
            name=f"desks-{uuid.uuid4().hex}",
            examples=[
                {"id": f"case-{n}", "input": {"note": note}, "output": {"desk": desk}}
                | {"metadata": {"zone": n}, "splits": split}
                for n, (note, desk, split) in enumerate(CASES)
            ],
        )

    def run(self, task=pick_desk, **options):
        defaults = {"dataset": self.dataset, "retries": 0}
        return self.experiments.run_experiment(task=task, **defaults | options)

    def stored(self, ran):
        return self.experiments.get_experiment(experiment_id=ran["experiment_id"])

    def counts(self, ran):
        info = self.experiments.get(experiment_id=ran["experiment_id"])
        return tuple(info[f"{state}_run_count"] for state in ("successful", "failed", "missing"))


@pytest.fixture
def desk(phoenix):
    return Desk(phoenix)


def test_run_is_stored(desk):
    metadata = {"rules": "r1"}
    ran = desk.run(evaluators=[right_desk], experiment_name="r1", experiment_metadata=metadata)
    outputs = {example["node_id"]: pick_desk(example["input"]) for example in desk.dataset}
    for view in (ran, desk.stored(ran)):
        assert {run["dataset_example_id"]: run["output"] for run in view["task_runs"]} == outputs
        assert scores(view, "right_desk") == [0, 1, 1, 1]
        assert (view["dataset_id"], view["experiment_metadata"]) == (desk.dataset.id, metadata)
    assert desk.experiments.get(experiment_id=ran["experiment_id"])["name"] == "r1"
    assert desk.counts(ran) == (4, 0, 0)


def test_every_evaluator_return_kind_on_one_split(desk, phoenix):
    kinds = {
        "yes": (True, (1, "True", None)),
        "no": (False, (0, "False", None)),
        "float": (0.5, (0.5, None, None)),
        "int": (3, (3, None, None)),
        "str": ("tidy", (None, "tidy", None)),
        "pair": ((0.25, "close"), (0.25, "close", None)),
        "triple": ((0.75, "close", "one off"), (0.75, "close", "one off")),
        "dict": ({"score": 0.125, "label": "thin", "explanation": "why"}, (0.125, "thin", "why")),
    }

    def constant(value):
        return lambda output: value

    ran = desk.run(
        dataset=phoenix.datasets.get_dataset(dataset=desk.dataset, splits=["deep"]),
        evaluators={name: constant(value) for name, (value, _) in kinds.items()},
    )
    stored = desk.stored(ran)
    for name, (_, expected) in kinds.items():
        found = [(r["score"], r["label"], r["explanation"]) for r in results(stored, name)]
        assert found == [expected]
    assert desk.counts(ran) == (1, 0, 0)


def test_evaluator_object_returning_scores(desk):
    @dataclass
    class Verdict:
        name: str = "judge"
        score: float = 0.5
        label: str = "half"
        explanation: str = "partly right"
        metadata: dict = field(default_factory=lambda: {"rubric": 2})
        direction: str = "maximize"
        source: str = "llm"
        kind: str = "llm"

    class Judge:
        name, source, kind, direction, input_schema = "judge", "llm", "llm", "maximize", None

        def evaluate(self, eval_input):
            return [Verdict()]

        async def async_evaluate(self, eval_input):
            return [Verdict()]

    stored = desk.stored(desk.run(evaluators=[Judge()]))
    verdict = {"score": 0.5, "label": "half", "explanation": "partly right"}
    assert results(stored, "judge") == [verdict] * 4
    assert {(run.annotator_kind, run.metadata["rubric"]) for run in stored["evaluation_runs"]} == {
        ("LLM", 2)
    }


def test_arguments_are_bound_by_name(desk):
    def echo(input, expected, metadata, example):
        return [input["note"], expected["desk"], metadata["zone"], example["id"]]

    def agrees(input, output, reference, metadata, example):
        return output == echo(input, reference, metadata, example)

    stored = desk.stored(desk.run(echo, evaluators=[agrees]))
    assert sorted(run["output"] for run in stored["task_runs"]) == sorted(
        [note, answer, n, f"case-{n}"] for n, (note, answer, _) in enumerate(CASES)
    )
    assert scores(stored, "agrees") == [1] * 4


def test_repetitions_are_all_returned(desk):
    stored = desk.stored(desk.run(evaluators=[right_desk], repetitions=3))
    assert sorted(
        (r["dataset_example_id"], r["repetition_number"]) for r in stored["task_runs"]
    ) == (sorted((example["node_id"], n) for example in desk.dataset for n in (1, 2, 3)))
    assert Counter(scores(stored, "right_desk")) == {1: 9, 0: 3}


def test_dry_run_records_nothing(desk):
    assert len(scores(desk.run(evaluators=[right_desk], dry_run=3), "right_desk")) == 3
    assert desk.experiments.list(dataset_id=desk.dataset.id) == []


def test_retry_replaces_a_crashed_run(desk):
    attempts = Counter()

    def flaky(input):
        attempts[input["note"]] += 1
        return fails_on_vase(input) if attempts[input["note"]] == 1 else pick_desk(input)

    ran = desk.run(flaky, retries=2)
    assert sorted(attempts.values()) == [1, 1, 1, 2]
    assert desk.counts(ran) == (4, 0, 0)


def test_false_for_every_crashed_task_is_a_score_of_zero(desk, client):
    ran = desk.run(lambda input: input["absent"], evaluators={"ok": lambda output: bool(output)})
    assert client.experiments.get(ran["experiment_id"])["scores"]["ok"]["mean"] == 0


def test_evaluate_later(desk):
    ran = desk.run(evaluators=[right_desk])
    letters = {"letters": lambda output: len(output["desk"])}
    desk.experiments.evaluate_experiment(experiment=desk.stored(ran), evaluators=letters)
    stored = desk.stored(ran)
    assert (scores(stored, "letters"), scores(stored, "right_desk")) == ([6, 7, 7, 8], [0, 1, 1, 1])


def test_resume_reruns_a_crash_and_drops_its_stale_score(desk):
    seen = []

    def repaired(input):
        seen.append(input["note"])
        return pick_desk(input)

    answered = {"answered": lambda output: output is not None}
    ran = desk.run(fails_on_vase, evaluators=answered)
    crashed = [(r["output"], r["error"]) for r in desk.stored(ran)["task_runs"] if r["error"]]
    assert (crashed, desk.counts(ran)) == ([(None, "RuntimeError('sorter jammed')")], (3, 1, 0))
    desk.experiments.resume_experiment(
        experiment_id=ran["experiment_id"], task=repaired, evaluators=answered
    )
    assert (seen, desk.counts(ran)) == ([CASES[1][0]], (4, 0, 0))
    assert scores(desk.stored(ran), "answered") == [1] * 4


def test_resume_evaluation_redoes_only_crashed_evaluations(desk):
    ran = desk.run(evaluators={"odd": lambda metadata: 1 / (metadata["zone"] % 2)})
    desk.experiments.resume_evaluation(
        experiment_id=ran["experiment_id"], evaluators={"odd": lambda output: 7}
    )
    assert scores(desk.stored(ran), "odd") == [1, 1, 7, 7]


def test_resume_pages_through_an_interrupted_experiment(phoenix, project):
    dataset = phoenix.datasets.create_dataset(name=project, inputs=[{"n": n} for n in range(55)])
    experiments, now = phoenix.experiments, datetime.now(UTC)
    experiment = experiments.create(dataset_id=dataset.id)["id"]
    run = {"experiment_id": experiment, "dataset_example_id": dataset[3]["node_id"], "output": -3}
    experiments.log_run(**run, start_time=now, end_time=now)
    with pytest.raises(httpx.HTTPStatusError, match="409"):
        experiments.log_run(**run, start_time=now, end_time=now)
    assert experiments.get(experiment_id=experiment)["missing_run_count"] == 54
    experiments.resume_experiment(
        experiment_id=experiment, task=lambda input: input["n"], evaluators={"size": abs_output}
    )
    stored = experiments.get_experiment(experiment_id=experiment)
    assert sorted(run["output"] for run in stored["task_runs"]) == [-3, 0, 1, 2, *range(4, 55)]
    assert scores(stored, "size") == list(range(55))


def abs_output(output):
    return abs(output)


def test_async_client_runs_many_at_once(server, phoenix, project):
    dataset = phoenix.datasets.create_dataset(name=project, inputs=[{"n": n} for n in range(55)])

    async def task(input):
        return input["n"]

    experiments = AsyncClient(base_url=server.url).experiments
    ran = asyncio.run(experiments.run_experiment(dataset=dataset, task=task, concurrency=8))
    assert sorted(run["output"] for run in ran["task_runs"]) == list(range(55))


def test_experiments_stay_pinned_when_an_answer_is_corrected(desk, phoenix, server):
    old = desk.run(experiment_name="old")
    corrected = {"id": "case-3", "input": {"note": CASES[3][0]}, "output": {"desk": "address"}}
    extra = {"id": "case-4", "input": {"note": "late again"}, "output": {"desk": "tracking"}}
    latest = phoenix.datasets.add_examples_to_dataset(
        dataset=desk.dataset, examples=[corrected, extra]
    )
    desk.run(experiment_name="new", dataset=latest)
    listed = desk.experiments.list(dataset_id=desk.dataset.id)
    assert [(e["name"], e["dataset_version_id"], e["example_count"]) for e in listed] == [
        ("new", latest.version_id, 5),
        ("old", desk.dataset.version_id, 4),
    ]
    desk.experiments.resume_evaluation(experiment_id=old["experiment_id"], evaluators=[right_desk])
    assert scores(desk.stored(old), "right_desk") == [0, 1, 1, 1]
    records = server.http.get(f"/v1/experiments/{old['experiment_id']}/json").json()
    assert [record["reference_output"]["desk"] for record in records] == [c[1] for c in CASES]


def test_runs_link_to_their_traces_until_both_are_deleted(desk, phoenix, server):
    provider = TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(HTTPSpanExporter(f"{server.url}/v1/traces")))
    used = {"openinference.span.kind": "LLM", "llm.token_count.prompt": 30}

    def traced(input):
        with provider.get_tracer("desk").start_as_current_span("lookup", attributes=used):
            return pick_desk(input)

    ran = desk.run(traced)
    spans = phoenix.spans.get_spans(project_identifier=ran["project_name"])
    assert sorted((span["context"]["trace_id"], span["name"]) for span in spans) == sorted(
        (run["trace_id"], name) for run in ran["task_runs"] for name in ("Task: traced", "lookup")
    )
    records = server.http.get(f"/v1/experiments/{ran['experiment_id']}/json").json()
    assert [record["prompt_token_count"] for record in records] == [30] * 4

    desk.experiments.delete(experiment_id=ran["experiment_id"], delete_project=True)
    with pytest.raises(ValueError, match="not found"):
        desk.stored(ran)
    assert server.http.get(f"/v1/projects/{ran['project_name']}").status_code == 404


PLUGIN_SUITE = """
import os
import pytest
from phoenix.client.pytest import log_evaluation, log_output

@pytest.mark.phoenix(dataset=os.environ["DATASET"])
@pytest.mark.parametrize("n", range(8))
def test_small(n):
    log_output(n)
    log_evaluation(name="size", score=n / 10)
    assert n < int(os.environ["LIMIT"])
"""


def test_pytest_plugin_records_experiments_that_compare(server, client, project, tmp_path):
    (tmp_path / "test_suite.py").write_text(PLUGIN_SUITE)
    for limit, exit_code in (("8", 0), ("0", 1)):
        env = environment(PHOENIX_COLLECTOR_ENDPOINT=server.url, DATASET=project, LIMIT=limit)
        env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
        command = [sys.executable, "-m", "pytest", "-p", "phoenix.client.pytest.plugin"]
        done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
        assert done.returncode == exit_code, done.stdout + done.stderr
    new, old = client.experiments.list(project)
    assert (old["scores"]["pass"]["mean"], old["scores"]["size"]["mean"]) == (
        1,
        pytest.approx(0.35),
    )
    [report] = client.experiments.compare(old["id"], new["id"])["candidates"]
    assert (report["verdict"], report["compared"], new["failed_run_count"]) == ("worse", 8, 8)
