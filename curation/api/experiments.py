"""Routes for experiments."""

from typing import cast

from fastapi import APIRouter

from collector.api.wire import Json, one, page
from collector.contract.base import One, Page
from curation.api import comparisons
from curation.api.dataset_requests import Cursor, Limit, next_cursor
from curation.api.dataset_wire import dataset_ref, version_ref
from curation.api.experiment_references import resolve
from curation.api.experiment_wire import detail_json, experiment_json, number_in
from curation.api.phoenix import experiment_runs
from curation.contract.experiments import (
    EvaluatorMark,
    Experiment,
    MarkedEvaluator,
    NewExperiment,
    RunDetail,
    ScoredExperiment,
)
from curation.experiments.model import Meaning, StoredExperiment
from curation.experiments.service import Experiments


def routers(experiments: Experiments) -> list[APIRouter]:
    return [
        experiment_runs.router(experiments),
        _router(experiments),
        comparisons.router(experiments),
    ]


def _router(experiments: Experiments) -> APIRouter:
    router = APIRouter(prefix="/v1", tags=["experiments"])

    def dataset_id(dataset: str) -> int:
        return experiments.datasets.get(dataset_ref(dataset)).id

    def scored_json(found: list[StoredExperiment], scores: bool = True) -> list[ScoredExperiment]:
        replies = [cast(ScoredExperiment, experiment_json(experiment)) for experiment in found]
        summaries = experiments.comparisons.scores_side_by_side(found if scores else [])
        for reply, own in zip(replies, summaries, strict=False):
            reply["scores"] = own
        return replies

    @router.post("/datasets/{dataset:path}/experiments")
    def create_experiment(dataset: str, body: NewExperiment) -> Json[One[Experiment]]:
        created = experiments.create(
            dataset_ref(dataset),
            version=version_ref(body.version_id),
            name=body.name,
            description=body.description,
            metadata=body.metadata,
            splits=body.splits or (),
            repetitions=body.repetitions,
        )
        return one(experiment_json(created))

    @router.get("/datasets/{dataset:path}/experiments")
    def list_experiments(
        dataset: str,
        cursor: Cursor = 0,
        limit: Limit = 50,
        search: str = "",
        scores: bool = False,
    ) -> Json[Page[list[ScoredExperiment]]]:
        """Newest first. `scores` adds a summary for each evaluator."""
        found = experiments.page(dataset_id(dataset), cursor, limit + 1, search)
        following = next_cursor(found, limit, lambda experiment: experiment.id)
        return page(scored_json(found[:limit], scores), following)

    @router.get("/datasets/{dataset:path}/evaluators")
    def list_evaluator_marks(dataset: str) -> Json[Page[list[MarkedEvaluator]]]:
        meanings = experiments.comparisons.meanings(dataset_id(dataset))
        return page([_mark_json(name, meaning) for name, meaning in meanings.items()])

    @router.put("/datasets/{dataset:path}/evaluators")
    def mark_evaluator(dataset: str, body: EvaluatorMark) -> Json[One[MarkedEvaluator]]:
        """Say how every comparison on this dataset should read an evaluator."""
        meaning = Meaning(body.lower_is_better, body.pass_labels)
        experiments.comparisons.mark(dataset_id(dataset), body.name, meaning)
        return one(_mark_json(body.name, meaning))

    @router.get("/experiment_lookup")
    def look_up_experiment(
        reference: str, dataset: str | None = None
    ) -> Json[One[ScoredExperiment]]:
        """The experiment with this id, name or tag, with its scores."""
        return one(scored_json(resolve(experiments, [reference], dataset))[0])

    @router.get("/experiments/{experiment_id}")
    def get_experiment(experiment_id: str) -> Json[One[Experiment]]:
        return one(experiment_json(experiments.get(number_in("Experiment", experiment_id))))

    @router.get("/experiments/{experiment_id}/run_details")
    def list_run_details(
        experiment_id: str, cursor: Cursor = 0, limit: Limit = 50
    ) -> Json[Page[list[RunDetail]]]:
        """Newest first, with evaluations, tokens and cost."""
        number = experiments.require(number_in("Experiment", experiment_id))
        found = experiments.runs.page(number, cursor, limit + 1)
        details = experiments.runs.details(found[:limit])
        return page(list(map(detail_json, details)), next_cursor(found, limit, lambda run: run.id))

    @router.delete("/experiments/{experiment_id}", status_code=204)
    def delete_experiment(experiment_id: str, delete_project: bool = False) -> None:
        experiments.delete(number_in("Experiment", experiment_id), delete_project)

    @router.put("/experiments/{experiment_id}/tags/{tag:path}")
    def tag_experiment(experiment_id: str, tag: str) -> Json[One[Experiment]]:
        return one(experiment_json(experiments.tag(number_in("Experiment", experiment_id), tag)))

    @router.delete("/experiments/{experiment_id}/tags/{tag:path}")
    def untag_experiment(experiment_id: str, tag: str) -> Json[One[Experiment]]:
        return one(experiment_json(experiments.untag(number_in("Experiment", experiment_id), tag)))

    return router


def _mark_json(name: str, meaning: Meaning) -> MarkedEvaluator:
    return {
        "name": name,
        "lower_is_better": meaning.lower_is_better,
        "pass_labels": list(meaning.pass_labels),
    }
