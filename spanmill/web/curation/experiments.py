"""A dataset's experiments, with their scores over time."""

from collections.abc import Mapping, Sequence

from fastapi import APIRouter, Request, Response

from curation.api.experiment_wire import experiment_node_id
from curation.contract.experiments import ScoreSummary
from curation.experiments.model import StoredExperiment
from curation.services import Services
from spanmill.web import formats
from spanmill.web.charts import Chart, Series
from spanmill.web.curation.frame import Frame, frame_of
from spanmill.web.curation.paging import Position, by_cursor
from spanmill.web.rendering import page_router, render

_PER_PAGE = 20
_MOST_EVALUATORS = 6
# Past this many runs the page comes first, and its script asks for the scores.
_RUNS_SCORED_AT_ONCE = 5_000

ScoresById = Mapping[int, Mapping[str, ScoreSummary]]


def router(services: Services) -> APIRouter:
    pages, experiments = page_router(), services.experiments

    @pages.get("/datasets/{dataset}/experiments")
    def list_experiments(
        request: Request, dataset: str, search: str = "", cursor: Position = 0, scored: bool = False
    ) -> Response:
        frame = frame_of(services.datasets, dataset)
        found = experiments.page(frame.dataset.id, cursor, _PER_PAGE + 1, search)
        shown = found[:_PER_PAGE]
        template = "experiments/results.html" if scored else "experiments/list.html"
        scored = scored or sum(e.successful_run_count for e in shown) <= _RUNS_SCORED_AT_ONCE
        summaries = experiments.comparisons.scores_side_by_side(shown if scored else [])
        scores = {e.id: summaries[n] if scored else {} for n, e in enumerate(shown)}
        names = list(dict.fromkeys(name for own in scores.values() for name in own))
        names = names[:_MOST_EVALUATORS]
        return render(
            request,
            template,
            frame=frame,
            search=search,
            experiments=shown,
            versions={e.id: services.datasets.version_by_id(e.version_id) for e in shown},
            scored=scored,
            scores=scores,
            evaluators=names,
            charts=[chart for name in names if (chart := _chart(frame, name, shown[::-1], scores))],
            pager=by_cursor(request, len(found) > len(shown) and shown[-1].id),
        )

    return pages


def _chart(
    frame: Frame, evaluator: str, experiments: Sequence[StoredExperiment], scores: ScoresById
) -> Chart | None:
    """None unless there are two means to draw a trend through."""
    summaries = (scores[e.id].get(evaluator) for e in experiments)
    means = [summary["mean"] if summary else None for summary in summaries]
    if len(means) - means.count(None) < 2:
        return None
    return Chart(
        evaluator,
        "lines",
        [e.label for e in experiments],
        [Series("Mean", means)],
        formats.score,
        [frame.url("compare", experimentId=experiment_node_id(e.id)) for e in experiments],
    )
