"""Experiments, runs and evaluations as they appear in requests and replies."""

from typing import Any

from msgspec import Raw

from collector.api.wire import iso_time, node_id, node_number
from collector.errors import NotFoundError
from curation.api.dataset_wire import dataset_node_id, example_node_id, version_node_id
from curation.datasets.model import Example
from curation.experiments.model import Evaluation, Experiment, Run, RunDetail


def experiment_node_id(experiment_id: int) -> str:
    return node_id("Experiment", experiment_id)


def run_node_id(run_id: int) -> str:
    return node_id("ExperimentRun", run_id)


def number_in(kind: str, text: str) -> int:
    if number := node_number(kind, text):
        return number
    raise NotFoundError(f"{text[:100]!r} is not the id of any {kind}.")


def experiment_json(experiment: Experiment) -> dict[str, Any]:
    fields = vars(experiment) | {
        "id": experiment_node_id(experiment.id),
        "dataset_id": dataset_node_id(experiment.dataset_id),
        "dataset_version_id": version_node_id(experiment.version_id),
        "created_at": iso_time(experiment.created_at),
        "updated_at": iso_time(experiment.updated_at),
    }
    del fields["version_id"]
    return fields


def run_json(run: Run) -> dict[str, Any]:
    return {
        "id": run_node_id(run.id),
        "experiment_id": experiment_node_id(run.experiment_id),
        "dataset_example_id": example_node_id(run.example_id),
        "repetition_number": run.repetition,
        "output": run.output,
        "error": run.error,
        "trace_id": run.trace_id,
        **_times(run),
    }


def detail_json(detail: RunDetail) -> dict[str, Any]:
    return run_json(detail.run) | {
        "latency_ms": detail.run.latency_ms,
        "usage": detail.usage,
        "evaluations": [vars(e) | _times(e) for e in detail.evaluations],
    }


def export_json(detail: RunDetail, example: Example) -> dict[str, Any]:
    """A record of Phoenix's experiment download."""
    record = detail_json(detail)
    del record["usage"]
    record["example_id"] = record.pop("dataset_example_id")
    record["annotations"] = record.pop("evaluations")
    return record | {
        "input": Raw(example.input_json),
        "reference_output": Raw(example.output_json),
        "prompt_token_count": detail.usage.prompt_tokens,
        "completion_token_count": detail.usage.completion_tokens,
    }


def _times(timed: Run | Evaluation) -> dict[str, str]:
    return {"start_time": iso_time(timed.start_time), "end_time": iso_time(timed.end_time)}
