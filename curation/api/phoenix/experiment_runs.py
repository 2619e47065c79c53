"""The routes through which the Phoenix clients record, resume and download experiments."""

from datetime import datetime
from typing import Annotated, Any

from fastapi import APIRouter, Query
from msgspec import Raw
from pydantic import BaseModel
from typing_extensions import TypedDict

from collector.api.wire import Json, epoch_ns, node_id, one, page
from collector.contract.base import One, Page
from curation.api.dataset_requests import Cursor, Limit, next_cursor
from curation.api.dataset_wire import example_json
from curation.api.experiment_wire import evaluation_json, number_in, run_json, run_node_id
from curation.contract.datasets import DatasetExample
from curation.contract.experiments import Evaluation, ExperimentRun
from curation.datasets.model import Example
from curation.experiments.model import EvaluatedRun, NewRun, StoredEvaluation
from curation.experiments.service import Experiments


class _Attempt(BaseModel):
    start_time: datetime
    end_time: datetime
    trace_id: str | None = None
    error: str | None = None

    def as_stored(self) -> dict[str, Any]:
        times = {"start_time": epoch_ns(self.start_time), "end_time": epoch_ns(self.end_time)}
        return times | {"trace_id": self.trace_id, "error": self.error}


class RunBody(_Attempt):
    dataset_example_id: str
    output: Any = None
    repetition_number: int = 1


class _Score(BaseModel, coerce_numbers_to_str=True):
    score: float | None = None
    label: str | None = None
    explanation: str | None = None
    metadata: dict[str, Any] | None = None


class EvaluationBody(_Attempt):
    experiment_run_id: str
    name: str
    annotator_kind: str = "CODE"
    result: _Score | None = None
    metadata: dict[str, Any] | None = None


class RecordedId(TypedDict):
    id: str


class IncompleteRun(TypedDict):
    dataset_example: DatasetExample
    repetition_numbers: list[int]


class IncompleteEvaluation(TypedDict):
    experiment_run: ExperimentRun
    dataset_example: DatasetExample
    evaluation_names: list[str]


class DownloadedRun(TypedDict):
    id: str
    experiment_id: str
    example_id: str
    repetition_number: int
    input: Any
    reference_output: Any
    output: Any
    error: str | None
    trace_id: str | None
    start_time: str
    end_time: str
    latency_ms: float
    prompt_token_count: int | None
    completion_token_count: int | None
    annotations: list[Evaluation]


def router(experiments: Experiments) -> APIRouter:
    router = APIRouter(prefix="/v1", tags=["experiments"])
    runs = experiments.runs

    def existing(experiment_id: str) -> int:
        return experiments.require(number_in("Experiment", experiment_id))

    @router.post("/experiments/{experiment_id}/runs")
    def record_run(experiment_id: str, body: RunBody) -> Json[One[RecordedId]]:
        """A crashed run is replaced. Sending a successful one again gets 409."""
        run = NewRun(
            example_id=number_in("DatasetExample", body.dataset_example_id),
            repetition=body.repetition_number,
            output=body.output,
            **body.as_stored(),
        )
        return one({"id": run_node_id(runs.record(number_in("Experiment", experiment_id), run))})

    @router.post("/experiment_evaluations")
    def record_evaluation(body: EvaluationBody) -> Json[One[RecordedId]]:
        """It replaces the run's evaluation of the same name."""
        result = body.result or _Score()
        evaluation = StoredEvaluation(
            name=body.name,
            annotator_kind=body.annotator_kind,
            score=result.score,
            label=result.label,
            explanation=result.explanation,
            metadata=(result.metadata or {}) | (body.metadata or {}),
            **body.as_stored(),
        )
        stored = runs.evaluate(number_in("ExperimentRun", body.experiment_run_id), evaluation)
        return one({"id": node_id("ExperimentEvaluation", stored)})

    @router.get("/experiments/{experiment_id}/runs")
    def list_runs(
        experiment_id: str,
        cursor: Cursor = 0,
        limit: Annotated[int | None, Query(ge=1, le=10**9)] = None,
    ) -> Json[Page[list[ExperimentRun]]]:
        """Newest first. Without a limit, all of them."""
        found = runs.page(existing(experiment_id), cursor, limit + 1 if limit else -1)
        following = next_cursor(found, limit, lambda run: run.id) if limit else None
        return page(list(map(run_json, found[:limit])), following)

    @router.get("/experiments/{experiment_id}/json")
    def download_experiment(experiment_id: str) -> Json[list[DownloadedRun]]:
        """A bare array of runs, each with its example and evaluations."""
        number = existing(experiment_id)
        found = sorted(runs.page(number), key=lambda run: (run.example_id, run.repetition))
        examples = runs.examples(number, {run.example_id for run in found})
        return Json([_downloaded(d, examples[d.run.example_id]) for d in runs.details(found)])

    @router.get("/experiments/{experiment_id}/incomplete-runs")
    def list_incomplete_runs(
        experiment_id: str, cursor: Cursor = 0, limit: Limit = 50
    ) -> Json[Page[list[IncompleteRun]]]:
        """Examples with repetitions that crashed or never ran."""
        found = runs.incomplete(existing(experiment_id), cursor, limit + 1)
        items: list[IncompleteRun] = [
            {"dataset_example": example_json(example), "repetition_numbers": numbers}
            for example, numbers in found[:limit]
        ]
        return page(items, next_cursor(found, limit, lambda pair: pair[0].id))

    @router.get("/experiments/{experiment_id}/incomplete-evaluations")
    def list_incomplete_evaluations(
        experiment_id: str,
        evaluation_name: Annotated[list[str], Query()],
        cursor: Cursor = 0,
        limit: Limit = 50,
    ) -> Json[Page[list[IncompleteEvaluation]]]:
        """Successful runs on which one of these evaluators crashed or never ran."""
        number = existing(experiment_id)
        found = runs.unevaluated(number, evaluation_name, cursor, limit + 1)
        examples = runs.examples(number, {run.example_id for run, _ in found})
        items: list[IncompleteEvaluation] = [
            {
                "experiment_run": run_json(run),
                "dataset_example": example_json(examples[run.example_id]),
                "evaluation_names": names,
            }
            for run, names in found[:limit]
        ]
        return page(items, next_cursor(found, limit, lambda pair: pair[0].id))

    return router


def _downloaded(detail: EvaluatedRun, example: Example) -> DownloadedRun:
    run = run_json(detail.run)
    return {
        "id": run["id"],
        "experiment_id": run["experiment_id"],
        "example_id": run["dataset_example_id"],
        "repetition_number": run["repetition_number"],
        "input": Raw(example.input_json),
        "reference_output": Raw(example.output_json),
        "output": run["output"],
        "error": run["error"],
        "trace_id": run["trace_id"],
        "start_time": run["start_time"],
        "end_time": run["end_time"],
        "latency_ms": detail.run.latency_ms,
        "prompt_token_count": detail.usage["prompt_tokens"],
        "completion_token_count": detail.usage["completion_tokens"],
        "annotations": list(map(evaluation_json, detail.evaluations)),
    }
