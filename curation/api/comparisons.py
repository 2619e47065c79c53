"""Routes for comparing experiments."""

from fastapi import APIRouter

from collector.api.wire import NEEDS_READ, Json, one
from collector.contract.base import One
from collector.errors import InvalidInputError
from curation.api.dataset_wire import example_json
from curation.api.experiment_references import resolve
from curation.api.experiment_wire import detail_json, experiment_json, experiment_node_id
from curation.contract.comparisons import (
    CandidateReport,
    ComparedExample,
    ComparedExamples,
    ComparedExamplesRequest,
    Comparison,
    ComparisonRequest,
    ExperimentsToCompare,
)
from curation.experiments.comparison.model import CandidateResult, ComparisonSetup, ExampleRow
from curation.experiments.service import Experiments


def router(experiments: Experiments) -> APIRouter:
    router = APIRouter(prefix="/v1", tags=["experiments"])

    def setup_of(body: ExperimentsToCompare) -> ComparisonSetup:
        given = body["baseline"]
        baseline, *candidates = resolve(
            experiments, [given, *body["candidates"]], body.get("dataset")
        )
        # A baseline tag that was moved too early would otherwise pass any gate.
        for text, candidate in zip(body["candidates"], candidates, strict=True):
            if candidate.id == baseline.id and text != given:
                raise InvalidInputError(f"{given!r} and {text!r} are the same experiment.")
        return ComparisonSetup(baseline, candidates, body)

    @router.post("/comparisons", openapi_extra=NEEDS_READ)
    def compare(body: ComparisonRequest) -> Json[One[Comparison]]:
        """A verdict on each candidate, and the gate's checks if any are asked for."""
        setup = setup_of(body)
        result = experiments.comparisons.compare(setup, body)
        candidates = list(map(_report_json, result.candidates))
        baseline = experiment_json(setup.baseline)
        return one({**result.summary, "baseline": baseline, "candidates": candidates})

    @router.post("/comparisons/examples", openapi_extra=NEEDS_READ)
    def compare_examples(body: ComparedExamplesRequest) -> Json[ComparedExamples]:
        """The examples of a comparison, worst regressions first."""
        setup, start, limit = setup_of(body), body.get("cursor", 0), body.get("limit", 50)
        rows, total = experiments.comparisons.examples(setup, body.get("show", "all"), start, limit)
        following = str(start + limit) if start + limit < total else None
        data = [_row_json(setup, row) for row in rows]
        return Json({"data": data, "next_cursor": following, "total": total})

    return router


def _report_json(result: CandidateResult) -> CandidateReport:
    return {
        **result.findings,
        "experiment": experiment_json(result.experiment),
        "flaky": [{**scores, "example": example_json(example)} for example, scores in result.flaky],
    }


def _row_json(setup: ComparisonSetup, row: ExampleRow) -> ComparedExample:
    return {
        "example": example_json(row.example),
        "baseline": list(map(detail_json, row.baseline.runs)),
        "baseline_shown_repetition": row.baseline.change["shown_repetition"],
        "candidates": [
            {
                **own.change,
                "experiment_id": experiment_node_id(experiment.id),
                "runs": list(map(detail_json, own.runs)),
            }
            for experiment, own in zip(setup.candidates, row.candidates, strict=True)
        ],
    }
