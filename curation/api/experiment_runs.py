"""Routes for runs and evaluations."""

from datetime import datetime
from typing import Annotated, Any

from fastapi import APIRouter, Query
from pydantic import BaseModel

from collector.api.wire import Json, epoch_ns, node_id, one, page
from curation.api.dataset_requests import Cursor, Limit, next_cursor
from curation.api.dataset_wire import example_json
from curation.api.experiment_wire import (
    detail_json,
    export_json,
    number_in,
    run_json,
    run_node_id,
)
from curation.experiments.model import Evaluation, NewRun, Run
from curation.experiments.service import Experiments


class _Timed(BaseModel):
    start_time: datetime
    end_time: datetime
    trace_id: str | None = None
    error: str | None = None

    def outcome(self) -> dict[str, Any]:
        times = {"start_time": epoch_ns(self.start_time), "end_time": epoch_ns(self.end_time)}
        return times | {"trace_id": self.trace_id, "error": self.error}


class RunBody(_Timed):
    dataset_example_id: str
    output: Any = None
    repetition_number: int = 1


class Result(BaseModel, coerce_numbers_to_str=True):
    score: float | None = None
    label: str | None = None
    explanation: str | None = None
    metadata: dict[str, Any] | None = None


class EvaluationBody(_Timed):
    experiment_run_id: str
    name: str
    annotator_kind: str = "CODE"
    result: Result | None = None
    metadata: dict[str, Any] | None = None


def router(experiments: Experiments) -> APIRouter:
    router = APIRouter(prefix="/v1", tags=["experiments"])
    runs = experiments.runs

    def existing(experiment_id: str) -> int:
        return experiments.require(number_in("Experiment", experiment_id))

    def run_page(
        experiment_id: str, cursor: int, limit: int | None
    ) -> tuple[list[Run], str | None]:
        found = runs.page(existing(experiment_id), cursor, limit + 1 if limit else -1)
        return found[:limit], next_cursor(found, limit, lambda run: run.id) if limit else None

    @router.post("/experiments/{experiment_id}/runs")
    def record_run(experiment_id: str, body: RunBody) -> Json:
        """A crashed run is replaced. Sending a successful one again gets 409."""
        run = NewRun(
            example_id=number_in("DatasetExample", body.dataset_example_id),
            repetition=body.repetition_number,
            output=body.output,
            **body.outcome(),
        )
        return one({"id": run_node_id(runs.record(number_in("Experiment", experiment_id), run))})

    @router.post("/experiment_evaluations")
    def record_evaluation(body: EvaluationBody) -> Json:
        """It replaces the run's evaluation of the same name."""
        result = body.result or Result()
        evaluation = Evaluation(
            name=body.name,
            annotator_kind=body.annotator_kind,
            score=result.score,
            label=result.label,
            explanation=result.explanation,
            metadata=(result.metadata or {}) | (body.metadata or {}),
            **body.outcome(),
        )
        stored = runs.evaluate(number_in("ExperimentRun", body.experiment_run_id), evaluation)
        return one({"id": node_id("ExperimentEvaluation", stored)})

    @router.get("/experiments/{experiment_id}/runs")
    def list_runs(
        experiment_id: str,
        cursor: Cursor = 0,
        limit: Annotated[int | None, Query(ge=1, le=10**9)] = None,
    ) -> Json:
        """Newest first. Without a limit, all of them."""
        found, following = run_page(experiment_id, cursor, limit)
        return page(list(map(run_json, found)), following)

    @router.get("/experiments/{experiment_id}/run_details")
    def list_run_details(experiment_id: str, cursor: Cursor = 0, limit: Limit = 50) -> Json:
        """Newest first, with evaluations, tokens and cost."""
        found, following = run_page(experiment_id, cursor, limit)
        return page(list(map(detail_json, runs.details(found))), following)

    @router.get("/experiments/{experiment_id}/json")
    def download_experiment(experiment_id: str) -> Json:
        """A bare array of runs, each with its example and evaluations."""
        number = existing(experiment_id)
        found = sorted(runs.page(number), key=lambda run: (run.example_id, run.repetition))
        examples = runs.examples(number, {run.example_id for run in found})
        return Json([export_json(d, examples[d.run.example_id]) for d in runs.details(found)])

    @router.get("/experiments/{experiment_id}/incomplete-runs")
    def list_incomplete_runs(experiment_id: str, cursor: Cursor = 0, limit: Limit = 50) -> Json:
        """Examples with repetitions that crashed or never ran."""
        found = runs.incomplete(existing(experiment_id), cursor, limit + 1)
        items = [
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
    ) -> Json:
        """Successful runs on which one of these evaluators crashed or never ran."""
        number = existing(experiment_id)
        found = runs.unevaluated(number, evaluation_name, cursor, limit + 1)
        examples = runs.examples(number, {run.example_id for run, _ in found})
        items = [
            {
                "experiment_run": run_json(run),
                "dataset_example": example_json(examples[run.example_id]),
                "evaluation_names": names,
            }
            for run, names in found[:limit]
        ]
        return page(items, next_cursor(found, limit, lambda pair: pair[0].id))

    return router
