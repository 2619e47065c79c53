"""Routes for experiments."""

from typing import Any

from fastapi import APIRouter
from pydantic import BaseModel

from collector.api.wire import Json, one, page
from curation.api import comparisons, experiment_runs
from curation.api.dataset_requests import Cursor, Limit, next_cursor
from curation.api.dataset_wire import dataset_ref, version_ref
from curation.api.experiment_references import resolve
from curation.api.experiment_wire import experiment_json, number_in
from curation.experiments.model import Experiment, Meaning
from curation.experiments.service import Experiments


class NewExperiment(BaseModel):
    name: str | None = None
    description: str | None = None
    metadata: dict[str, Any] | None = None
    version_id: str | None = None
    splits: list[str] | None = None
    repetitions: int = 1


class EvaluatorMark(BaseModel, extra="forbid"):
    name: str
    lower_is_better: bool = False
    pass_labels: tuple[str, ...] = ()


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

    def with_scores(experiment: Experiment) -> dict[str, Any]:
        return experiment_json(experiment) | {"scores": experiments.comparisons.scores(experiment)}

    @router.post("/datasets/{dataset:path}/experiments")
    def create_experiment(dataset: str, body: NewExperiment) -> Json:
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
    ) -> Json:
        """Newest first. `scores` adds a summary for each evaluator."""
        found = experiments.page(dataset_id(dataset), cursor, limit + 1, search)
        following = next_cursor(found, limit, lambda experiment: experiment.id)
        return page(list(map(with_scores if scores else experiment_json, found[:limit])), following)

    @router.get("/datasets/{dataset:path}/evaluators")
    def list_evaluator_marks(dataset: str) -> Json:
        meanings = experiments.comparisons.meanings(dataset_id(dataset))
        return page([{"name": name, **vars(meaning)} for name, meaning in meanings.items()])

    @router.put("/datasets/{dataset:path}/evaluators")
    def mark_evaluator(dataset: str, body: EvaluatorMark) -> Json:
        """Say how every comparison on this dataset should read an evaluator."""
        meaning = Meaning(body.lower_is_better, body.pass_labels)
        experiments.comparisons.mark(dataset_id(dataset), body.name, meaning)
        return one(body.model_dump())

    @router.get("/experiment_lookup")
    def look_up_experiment(reference: str, dataset: str | None = None) -> Json:
        """The experiment with this id, name or tag, with its scores."""
        return one(with_scores(resolve(experiments, [reference], dataset)[0]))

    @router.get("/experiments/{experiment_id}")
    def get_experiment(experiment_id: str) -> Json:
        return one(experiment_json(experiments.get(number_in("Experiment", experiment_id))))

    @router.delete("/experiments/{experiment_id}", status_code=204)
    def delete_experiment(experiment_id: str, delete_project: bool = False) -> None:
        experiments.delete(number_in("Experiment", experiment_id), delete_project)

    @router.put("/experiments/{experiment_id}/tags/{tag:path}")
    def tag_experiment(experiment_id: str, tag: str) -> Json:
        return one(experiment_json(experiments.tag(number_in("Experiment", experiment_id), tag)))

    @router.delete("/experiments/{experiment_id}/tags/{tag:path}")
    def untag_experiment(experiment_id: str, tag: str) -> Json:
        return one(experiment_json(experiments.untag(number_in("Experiment", experiment_id), tag)))

    return router
