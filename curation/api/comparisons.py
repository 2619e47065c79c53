"""Routes for comparing experiments."""

from typing import Annotated, Any

from fastapi import APIRouter
from pydantic import BaseModel, Field, FiniteFloat

from collector.api.wire import NEEDS_READ, Json, one
from collector.errors import InvalidInputError
from curation.api.dataset_wire import example_json
from curation.api.experiment_references import resolve
from curation.api.experiment_wire import (
    detail_json,
    experiment_json,
    experiment_node_id,
)
from curation.experiments.comparison.examples import ExampleRow, Show
from curation.experiments.comparison.gate import GateRules
from curation.experiments.comparison.model import CandidateReport, Setup
from curation.experiments.comparison.service import MAX_CANDIDATES
from curation.experiments.service import Experiments


class _Compared(BaseModel, extra="forbid"):
    baseline: str
    candidates: Annotated[list[str], Field(min_length=1, max_length=MAX_CANDIDATES)]
    dataset: str | None = None
    lower_is_better: list[str] = []
    pass_labels: dict[str, list[str]] = {}
    ignore: list[str] = []


class ComparisonBody(_Compared):
    alpha: float = 0.05
    by: str | None = None
    fail_on_regression: bool = False
    min_scores: dict[str, FiniteFloat] = {}
    max_scores: dict[str, FiniteFloat] = {}
    allow_unfinished: bool = False


class ComparedExamplesBody(_Compared):
    show: Show = "all"
    cursor: Annotated[int, Field(ge=0, lt=2**31)] = 0
    limit: Annotated[int, Field(ge=1, le=1000)] = 50


def router(experiments: Experiments) -> APIRouter:
    router = APIRouter(prefix="/v1", tags=["experiments"])

    def setup(body: _Compared) -> Setup:
        baseline, *candidates = resolve(
            experiments, [body.baseline, *body.candidates], body.dataset
        )
        # A baseline tag that was moved too early would otherwise pass any gate.
        for text, candidate in zip(body.candidates, candidates, strict=True):
            if candidate.id == baseline.id and text != body.baseline:
                raise InvalidInputError(f"{body.baseline!r} and {text!r} are the same experiment.")
        return Setup(baseline, candidates, body.lower_is_better, body.pass_labels, body.ignore)

    @router.post("/comparisons", openapi_extra=NEEDS_READ)
    def compare(body: ComparisonBody) -> Json:
        """A verdict on each candidate, and the gate's checks if any are asked for."""
        rules = GateRules(
            body.fail_on_regression, body.min_scores, body.max_scores, body.allow_unfinished
        )
        comparison = experiments.comparisons.compare(setup(body), body.alpha, body.by, rules)
        candidates = [_candidate_json(report) for report in comparison.candidates]
        baseline = experiment_json(comparison.baseline)
        return one(vars(comparison) | {"baseline": baseline, "candidates": candidates})

    @router.post("/comparisons/examples", openapi_extra=NEEDS_READ)
    def compare_examples(body: ComparedExamplesBody) -> Json:
        """The examples of a comparison, worst regressions first."""
        start, end = body.cursor, body.cursor + body.limit
        found = experiments.comparisons.examples(setup(body), body.show, start, body.limit)
        following = str(end) if end < found.total else None
        rows = [_row_json(row) for row in found.rows]
        return Json({"data": rows, "next_cursor": following, "total": found.total})

    return router


def _candidate_json(report: CandidateReport) -> dict[str, Any]:
    return vars(report) | {
        "experiment": experiment_json(report.experiment),
        "flaky": [vars(f) | {"example": example_json(f.example)} for f in report.flaky],
    }


def _row_json(row: ExampleRow) -> dict[str, Any]:
    return {
        "example": example_json(row.example),
        "baseline": list(map(detail_json, row.baseline)),
        "candidates": [
            vars(outcome)
            | {"experiment_id": experiment_node_id(outcome.experiment_id)}
            | {"runs": list(map(detail_json, outcome.runs))}
            for outcome in row.candidates
        ],
    }
