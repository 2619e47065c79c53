"""Experiments, runs and evaluations as they appear in requests and replies."""

from collector.api.wire import iso_time, node_id, node_number
from collector.errors import NotFoundError
from curation.api.dataset_wire import dataset_node_id, example_node_id, version_node_id
from curation.contract.experiments import Evaluation, Experiment, ExperimentRun, RunDetail
from curation.experiments.model import EvaluatedRun, StoredEvaluation, StoredExperiment, StoredRun


def experiment_node_id(experiment_id: int) -> str:
    return node_id("Experiment", experiment_id)


def run_node_id(run_id: int) -> str:
    return node_id("ExperimentRun", run_id)


def number_in(kind: str, text: str) -> int:
    if number := node_number(kind, text):
        return number
    raise NotFoundError(f"{text[:100]!r} is not the id of any {kind}.")


def experiment_json(experiment: StoredExperiment) -> Experiment:
    return {
        "id": experiment_node_id(experiment.id),
        "dataset_id": dataset_node_id(experiment.dataset_id),
        "dataset_version_id": version_node_id(experiment.version_id),
        "name": experiment.name,
        "label": experiment.label,
        "description": experiment.description,
        "metadata": experiment.metadata,
        "splits": experiment.splits,
        "repetitions": experiment.repetitions,
        "project_name": experiment.project_name,
        "tags": experiment.tags,
        "created_at": iso_time(experiment.created_at),
        "updated_at": iso_time(experiment.updated_at),
        "example_count": experiment.example_count,
        "successful_run_count": experiment.successful_run_count,
        "failed_run_count": experiment.failed_run_count,
        "missing_run_count": experiment.missing_run_count,
    }


def run_json(run: StoredRun) -> ExperimentRun:
    return {
        "id": run_node_id(run.id),
        "experiment_id": experiment_node_id(run.experiment_id),
        "dataset_example_id": example_node_id(run.example_id),
        "repetition_number": run.repetition,
        "output": run.output,
        "error": run.error,
        "trace_id": run.trace_id,
        "start_time": iso_time(run.start_time),
        "end_time": iso_time(run.end_time),
    }


def detail_json(detail: EvaluatedRun) -> RunDetail:
    return {
        **run_json(detail.run),
        "note": detail.run.note,
        "latency_ms": detail.run.latency_ms,
        "usage": detail.usage,
        "evaluations": list(map(evaluation_json, detail.evaluations)),
    }


def evaluation_json(evaluation: StoredEvaluation) -> Evaluation:
    return {
        "name": evaluation.name,
        "score": evaluation.score,
        "label": evaluation.label,
        "explanation": evaluation.explanation,
        "error": evaluation.error,
        "annotator_kind": evaluation.annotator_kind,
        "trace_id": evaluation.trace_id,
        "metadata": evaluation.metadata,
        "start_time": iso_time(evaluation.start_time),
        "end_time": iso_time(evaluation.end_time),
    }
