"""A comparison example by example: which to show first, and what to show of each."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from curation.datasets.model import Example
from curation.experiments.comparison.diff import Piece, as_text, diff
from curation.experiments.comparison.scores import Flags, Ints
from curation.experiments.comparison.statistics import Floats
from curation.experiments.comparison.verdicts import PairedScores, Pairing
from curation.experiments.model import RunDetail

Show: TypeAlias = Literal["all", "regressed", "improved", "changed", "failed", "crashed", "flaky"]
Status: TypeAlias = Literal[
    "regressed", "missing", "relabelled", "improved", "unchanged", "left out"
]
Side: TypeAlias = Literal["baseline", "candidate"]

_GRAVEST_FIRST: tuple[Status, ...] = ("regressed", "missing", "relabelled", "improved")
_MOST_FLAKY = 100


@dataclass(frozen=True)
class ScoreChange:
    status: Status
    baseline: float | None
    candidate: float | None
    difference: float | None


@dataclass(frozen=True)
class Outcome:
    """How one candidate did on one example."""

    experiment_id: int
    status: Status
    runs: list[RunDetail]
    scores: dict[str, ScoreChange]
    diff: list[Piece]
    """From the baseline's first output to the first of the candidate's that differs from it."""


@dataclass(frozen=True)
class ExampleRow:
    example: Example
    baseline: list[RunDetail]
    candidates: list[Outcome]


@dataclass(frozen=True)
class ExamplePage:
    rows: list[ExampleRow]
    total: int


@dataclass(frozen=True)
class Flaky:
    example: Example
    side: Side
    evaluator: str
    results: list[float | str]


def ranked(example_ids: Ints, pairings: Sequence[Pairing], show: Show) -> Ints:
    """Of the baseline's examples, those to show: the greatest losses first, and unchanged last."""
    losses, gains = np.zeros((2, len(example_ids)))
    odd, shown = np.zeros((2, len(example_ids)), bool)
    for pairing in pairings:
        places = np.searchsorted(example_ids, pairing.example_ids)
        lost, gained, unjudged = _changes(pairing)
        losses[places] += lost
        gains[places] += gained
        odd[places] |= unjudged
        match show:
            case "regressed" | "improved":
                shown[places] |= (lost if show == "regressed" else gained) > 0
            case "changed":
                shown[places] |= (lost > 0) | (gained > 0) | unjudged
            case "failed":
                shown[places] |= _failed(pairing)
            case "crashed" | "flaky":
                shown[places] |= _troubled(pairing, show)
            case "all":
                shown[places] = True
    order = np.lexsort((-gains, ~odd, -losses))
    return example_ids[order[shown[order]]]


def _changes(pairing: Pairing) -> tuple[Floats, Floats, Flags]:
    lost, gained = np.zeros((2, len(pairing.example_ids)))
    unjudged = np.bincount(pairing.candidate.places, minlength=len(lost)) == 0
    for scores in pairing.evaluators.values():
        lost -= np.minimum(scores.gains, 0)
        gained += np.maximum(scores.gains, 0)
        unjudged |= scores.lacking | scores.relabelled
    return lost, gained, unjudged


def _failed(pairing: Pairing) -> Flags:
    """Where some run of the candidate crashed, or failed a pass/fail evaluator."""
    found = np.zeros(len(pairing.example_ids), bool)
    for scores in pairing.evaluators.values():
        side, scale = scores.candidate, scores.scale
        failed = (side.of_runs == scale.worst) & (scale.kind == "pass/fail")
        found |= side.sheet.per_example(side.crashed | failed) > 0
    return found


def _troubled(pairing: Pairing, trouble: Literal["crashed", "flaky"]) -> Flags:
    found = np.zeros(len(pairing.example_ids), bool)
    for scores in pairing.evaluators.values():
        for side in (scores.baseline, scores.candidate):
            found |= side.flaky if trouble == "flaky" else side.sheet.per_example(side.crashed) > 0
    return found


def flaky_examples(
    pairing: Pairing, fetch: Callable[[list[int]], Mapping[int, Example]]
) -> tuple[int, list[Flaky]]:
    """How many there are, and the first of them."""
    if pairing.baseline.repetitions == pairing.candidate.repetitions == 1:
        return 0, []
    places = np.flatnonzero(_troubled(pairing, "flaky"))
    first = dict(zip(pairing.example_ids[places].tolist(), places[:_MOST_FLAKY], strict=False))
    roles: tuple[Side, Side] = ("candidate", "baseline")
    return len(places), [
        Flaky(example, role, name, side.results_at(first[id_]))
        for id_, example in fetch(list(first)).items()
        for name, scores in pairing.evaluators.items()
        for role, side in zip(roles, (scores.candidate, scores.baseline), strict=True)
        if side.flaky[first[id_]]
    ]


def outcome(
    experiment_id: int,
    pairing: Pairing,
    example_id: int,
    baseline: list[RunDetail],
    runs: list[RunDetail],
) -> Outcome:
    place = int(np.searchsorted(pairing.example_ids, example_id))
    if example_id not in pairing.example_ids[place : place + 1]:
        return Outcome(experiment_id, "left out", [], {}, [])
    scores = {name: _score_change(paired, place) for name, paired in pairing.evaluators.items()}
    statuses = {change.status for change in scores.values()} if runs else {"missing"}
    status: Status = next((status for status in _GRAVEST_FIRST if status in statuses), "unchanged")
    pieces = []
    if baseline and runs:
        old, *texts = (as_text(detail.run.output) for detail in (baseline[0], *runs))
        pieces = diff(old, next((text for text in texts if text != old), old))
    return Outcome(experiment_id, status, runs, scores, pieces)


def _score_change(scores: PairedScores, place: int) -> ScoreChange:
    holds: dict[Status, bool] = {
        "regressed": scores.gains[place] < 0,
        "missing": scores.lacking[place],
        "relabelled": scores.relabelled[place],
        "improved": scores.gains[place] > 0,
        "unchanged": scores.paired[place],
    }
    status: Status = next((status for status, applies in holds.items() if applies), "left out")
    columns = scores.baseline.of_examples, scores.candidate.of_examples, scores.deltas
    old, new, difference = (None if np.isnan(c[place]) else float(c[place]) for c in columns)
    return ScoreChange(status, old, new, difference)
