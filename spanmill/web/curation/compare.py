"""One experiment's results, or several side by side. The first `experimentId` is the baseline."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request, Response
from starlette.responses import RedirectResponse

from collector.errors import InvalidInputError, NotFoundError
from curation.api.dataset_wire import example_ref
from curation.api.experiment_references import resolve
from curation.api.experiment_wire import experiment_node_id
from curation.contract.comparisons import MAX_CANDIDATES, Show
from curation.experiments.comparison.model import ComparisonSetup
from curation.experiments.model import StoredExperiment
from curation.services import Services
from spanmill.web.curation.cells import cells, expected_text, result_of
from spanmill.web.curation.frame import Frame, frame_of
from spanmill.web.curation.intervals import interval
from spanmill.web.curation.paging import Position, by_offset
from spanmill.web.rendering import page_router, render

_PER_PAGE = 25
_OFFERED_EXPERIMENTS = 12
_MOST_REPETITIONS = 20


@dataclass(frozen=True)
class ChosenExperiments:
    frame: Frame
    experiments: list[StoredExperiment]

    @property
    def ids(self) -> list[str]:
        return [experiment_node_id(experiment.id) for experiment in self.experiments]

    @property
    def setup(self) -> ComparisonSetup:
        """An experiment on its own is set against itself, which lists its examples."""
        return ComparisonSetup(self.experiments[0], self.experiments[1:] or self.experiments)


def router(services: Services) -> APIRouter:
    pages, experiments = page_router(), services.experiments

    def choose(
        dataset: str,
        references: Annotated[
            list[str],
            Query(alias="experimentId", default_factory=list, max_length=MAX_CANDIDATES + 1),
        ],
    ) -> ChosenExperiments:
        frame = frame_of(services.datasets, dataset)
        found = resolve(experiments, [text for text in references if text], frame.id)
        return ChosenExperiments(
            frame, list({experiment.id: experiment for experiment in found}.values())
        )

    def choose_some(chosen: Annotated[ChosenExperiments, Depends(choose)]) -> ChosenExperiments:
        if not chosen.experiments:
            raise InvalidInputError("The address names no experiment. Choose one from the list.")
        return chosen

    def tagged_baseline(frame: Frame) -> list[StoredExperiment]:
        try:
            return experiments.named("tag:baseline", frame.dataset.id)
        except NotFoundError:
            return []

    @pages.get("/datasets/{dataset}/compare")
    def compare(
        request: Request,
        chosen: Annotated[ChosenExperiments, Depends(choose)],
        show: Show = "all",
        offset: Position = 0,
    ) -> Response:
        frame, alone = chosen.frame, len(chosen.experiments) == 1
        if not chosen.experiments:
            return RedirectResponse(frame.url("experiments"))
        rows, total = experiments.comparisons.examples(chosen.setup, show, offset, _PER_PAGE)
        recent = experiments.page(frame.dataset.id, limit=_OFFERED_EXPERIMENTS)
        others = {e.id: e for e in (*tagged_baseline(frame), *recent)}
        return render(
            request,
            "experiments/compare.html",
            frame=frame,
            chosen=chosen,
            others=[e for e in others.values() if experiment_node_id(e.id) not in chosen.ids],
            versions=[services.datasets.version_by_id(e.version_id) for e in chosen.experiments],
            runs={e.id: services.playground.runs.find(e.id) for e in chosen.experiments},
            scores=experiments.comparisons.scores(chosen.experiments[0]) if alone else {},
            show=show,
            expected_text=expected_text,
            rows=[(row.example, cells(row, alone)) for row in rows],
            pager=by_offset(request, offset, _PER_PAGE, len(rows), total),
        )

    @pages.get("/datasets/{dataset}/compare/verdict")
    def verdict(
        request: Request, chosen: Annotated[ChosenExperiments, Depends(choose_some)], by: str = ""
    ) -> Response:
        """A part of the page that comes after it, since the statistics take longer."""
        problem = ""
        try:
            comparison = experiments.comparisons.compare(chosen.setup, {"by": by or None})
        except InvalidInputError as error:
            problem, comparison = str(error), experiments.comparisons.compare(chosen.setup, {})
        return render(
            request,
            "experiments/verdict.html",
            frame=chosen.frame,
            chosen=chosen,
            comparison=comparison.summary,
            candidates=comparison.candidates,
            retriable=[e.id for e in chosen.experiments if services.playground.runs.find(e.id)],
            meanings=experiments.comparisons.meanings(chosen.frame.dataset.id),
            interval=interval,
            by=by,
            problem=problem,
        )

    @pages.get("/datasets/{dataset}/compare/examples/{example}")
    def compare_example(
        request: Request, chosen: Annotated[ChosenExperiments, Depends(choose_some)], example: str
    ) -> Response:
        version = services.datasets.version_by_id(chosen.experiments[0].version_id)
        found = services.datasets.examples.get(version, example_ref(example))
        runs = [experiments.runs.of_examples(e.id, [found.id]) for e in chosen.experiments]
        return render(
            request,
            "experiments/example.html",
            frame=chosen.frame,
            chosen=chosen,
            shown=version,
            example=found,
            result_of=result_of,
            columns=[(len(own), experiments.runs.details(own[:_MOST_REPETITIONS])) for own in runs],
        )

    return pages
