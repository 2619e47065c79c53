"""A comparison example by example: which to show first, and what to show of each."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from curation.contract.comparisons import (
    TASK_COMPLETED,
    ExampleChange,
    FlakyScores,
    ScoreChange,
    Show,
    Side,
    Status,
)
from curation.datasets.model import Example
from curation.evaluators.trajectories import answer_of, is_trajectory
from curation.experiments.comparison.diff import comparable_text, diff
from curation.experiments.comparison.model import ExampleRuns
from curation.experiments.comparison.scores import Flags, Ints, Scale, Scores
from curation.experiments.comparison.statistics import Floats
from curation.experiments.comparison.trajectories import call_changes
from curation.experiments.comparison.verdicts import PairedScores, Pairing
from curation.experiments.model import NO_EXPECTED_OUTPUT, EvaluatedRun

_WORST_FIRST: tuple[Status, ...] = ("regressed", "missing", "relabelled", "improved")
_MOST_FLAKY = 100


def ranked(example_ids: Ints, pairings: Sequence[Pairing], show: Show) -> Ints:
    """Of the baseline's examples, those to show: the greatest losses first, and unchanged last."""
    losses, gains = np.zeros((2, len(example_ids)))
    unclear, shown = np.zeros((2, len(example_ids)), bool)
    for pairing in pairings:
        places = np.searchsorted(example_ids, pairing.example_ids)
        lost, gained, unjudged = _changes(pairing)
        losses[places] += lost
        gains[places] += gained
        unclear[places] |= unjudged
        match show:
            case "regressed" | "improved":
                shown[places] |= (lost if show == "regressed" else gained) > 0
            case "changed":
                shown[places] |= (lost > 0) | (gained > 0) | unjudged
            case "failed" | "crashed" | "flaky":
                shown[places] |= _examples_that(pairing, show)
            case "all":
                shown[places] = True
    order = np.lexsort((-gains, ~unclear, -losses))
    return example_ids[order[shown[order]]]


def _changes(pairing: Pairing) -> tuple[Floats, Floats, Flags]:
    lost, gained = np.zeros((2, len(pairing.example_ids)))
    unjudged = ~pairing.candidate.ran
    for scores in pairing.evaluators.values():
        lost -= np.minimum(scores.gains, 0)
        gained += np.maximum(scores.gains, 0)
        unjudged |= scores.lacking | scores.relabelled
    return lost, gained, unjudged


def _examples_that(pairing: Pairing, trouble: Show) -> Flags:
    """`failed` is about the candidate. `crashed`, by task or evaluator, and `flaky` about both."""
    found = np.zeros(len(pairing.example_ids), bool)
    for scores in pairing.evaluators.values():
        for side in (scores.baseline, scores.candidate):
            if trouble == "flaky":
                found |= side.flaky
            elif trouble == "crashed":
                found |= side.table.per_example(side.crashed | side.errors) > 0
            elif side is scores.candidate:
                found |= side.table.per_example(side.failed) > 0
    return found


def flaky_examples(
    pairing: Pairing, fetch: Callable[[list[int]], Mapping[int, Example]]
) -> tuple[int, list[tuple[Example, FlakyScores]]]:
    """How many there are, and the first of them."""
    if pairing.baseline.repetitions == pairing.candidate.repetitions == 1:
        return 0, []
    places = np.flatnonzero(_examples_that(pairing, "flaky"))
    first = dict(zip(pairing.example_ids[places].tolist(), places[:_MOST_FLAKY], strict=False))
    roles: tuple[Side, Side] = ("candidate", "baseline")
    return len(places), [
        (example, FlakyScores(side=role, evaluator=name, results=side.results_at(first[id_])))
        for id_, example in fetch(list(first)).items()
        for name, scores in pairing.evaluators.items()
        for role, side in zip(roles, (scores.candidate, scores.baseline), strict=True)
        if side.flaky[first[id_]]
    ]


def baseline_runs(
    scores: Mapping[str, Scores], place: int, runs: list[EvaluatedRun], show: Show
) -> ExampleRuns:
    """`scores` are of the whole baseline, and `place` is the example's index in it."""
    means = {name: _number(own.of_examples[place]) for name, own in scores.items()}
    changes = {
        name: ScoreChange(status="unchanged", baseline=mean, candidate=mean, difference=None)
        for name, mean in means.items()
    }
    scales = [own.scale for own in scores.values()]
    return _example_runs(runs, scales, "unchanged", changes, show, against=None)


def candidate_runs(
    pairing: Pairing, example_id: int, runs: list[EvaluatedRun], show: Show, baseline: ExampleRuns
) -> ExampleRuns:
    place = int(np.searchsorted(pairing.example_ids, example_id))
    if example_id not in pairing.example_ids[place : place + 1]:
        return _example_runs([], [], "left out", {}, show, against=None)
    changes = {name: _score_change(paired, place) for name, paired in pairing.evaluators.items()}
    statuses = {change["status"] for change in changes.values()} if runs else {"missing"}
    status: Status = next((status for status in _WORST_FIRST if status in statuses), "unchanged")
    scales = [paired.scale for paired in pairing.evaluators.values()]
    return _example_runs(runs, scales, status, changes, show, baseline.shown)


def _example_runs(
    runs: list[EvaluatedRun],
    scales: list[Scale],
    status: Status,
    scores: dict[str, ScoreChange],
    show: Show,
    against: EvaluatedRun | None,
) -> ExampleRuns:
    """Of several repetitions it shows the one that went wrong, so that none hides behind a pass."""
    crashed = [each for each in runs if each.run.error]
    failed = [each for each in runs if not each.run.error and _fails(each, scales)]
    unscored = [
        each
        for each in runs
        if any(e.error not in (None, NO_EXPECTED_OUTPUT) for e in each.evaluations)
    ]
    differing = [each for each in runs if against and each.run.output != against.run.output]
    wrong = [*unscored, *failed] if show == "crashed" else [*failed, *unscored]
    shown = next(iter([*crashed, *wrong, *differing, *runs]), None)
    change = ExampleChange(
        status=status,
        scores=scores,
        shown_repetition=shown.run.repetition if shown else None,
        diff=[],
        tool_calls=[],
    )
    if against and shown:
        old, new = against.run.output, shown.run.output
        if not (against.run.error or shown.run.error):
            change["tool_calls"] = call_changes(old, new)
        if is_trajectory(old) and is_trajectory(new):
            old, new = answer_of(old), answer_of(new)
        change["diff"] = diff(comparable_text(old), comparable_text(new))
    return ExampleRuns(runs, crashed, failed, shown, change)


def _fails(run: EvaluatedRun, scales: list[Scale]) -> bool:
    by_name = {e.name: e for e in run.evaluations if not e.error and e.name != TASK_COMPLETED}
    return any(
        scale.is_failure(result.score, result.label)
        for scale in scales
        if (result := by_name.get(scale.name))
    )


def _score_change(scores: PairedScores, place: int) -> ScoreChange:
    holds: dict[Status, bool] = {
        "regressed": scores.gains[place] < 0,
        "missing": scores.lacking[place],
        "relabelled": scores.relabelled[place],
        "improved": scores.gains[place] > 0,
        "unchanged": scores.paired[place],
    }
    return ScoreChange(
        status=next((status for status, applies in holds.items() if applies), "left out"),
        baseline=_number(scores.baseline.of_examples[place]),
        candidate=_number(scores.candidate.of_examples[place]),
        difference=_number(scores.deltas[place]),
    )


def _number(score: float) -> float | None:
    return None if np.isnan(score) else float(score)
