"""The cells of a comparison's table: each is one experiment's result for one example."""

from dataclasses import dataclass
from typing import Any

from curation.contract.comparisons import TASK_COMPLETED, CallChange, DiffPiece, Status
from curation.evaluators.trajectories import answer_of, is_trajectory, trajectory_in
from curation.experiments.comparison.model import ExampleRow, ExampleRuns
from curation.experiments.comparison.trajectories import call_changes
from curation.experiments.model import NO_EXPECTED_OUTPUT, EvaluatedRun, StoredEvaluation
from spanmill.web import formats
from spanmill.web.curation.diffs import marked, readable


@dataclass(frozen=True)
class ScoreBadge:
    """One evaluator's result. A score is the mean over the repetitions."""

    name: str
    value: str
    note: str
    status: Status
    difference: float | None


@dataclass(frozen=True)
class ResultCell:
    runs: ExampleRuns
    pieces: list[DiffPiece]
    badges: list[ScoreBadge]
    tool_calls: list[CallChange]


def cells(row: ExampleRow, alone: bool) -> list[ResultCell]:
    """The baseline's comes first. An experiment alone has its calls set against the expected."""
    baseline, candidates = row.baseline.shown, [] if alone else row.candidates
    # What the baseline lost can be marked against only one candidate.
    against = candidates[0].shown if len(candidates) == 1 else None
    pieces = [piece for piece in _pieces(baseline, against, baseline) if piece["change"] != "added"]
    calls = []
    if baseline and not baseline.run.error:
        output, expected = baseline.run.output, row.example.output
        calls = call_changes(expected if alone and is_trajectory(expected) else output, output)
    own = ResultCell(row.baseline, pieces, _badges(row.baseline), calls)
    return [own, *(_candidate_cell(baseline, runs) for runs in candidates)]


def expected_text(output: Any) -> Any:
    """A trajectory as the names of its calls and then its answer."""
    if not is_trajectory(output):
        return output
    names = [step["name"] for step in trajectory_in(output) or ()]
    return " → ".join([*names, readable(answer_of(output))])


def result_of(evaluation: StoredEvaluation) -> str:
    if evaluation.error:
        return "not scored" if evaluation.error == NO_EXPECTED_OUTPUT else "crashed"
    if evaluation.score is None and evaluation.label:
        return evaluation.label
    return formats.score(evaluation.score)


def _candidate_cell(baseline: EvaluatedRun | None, runs: ExampleRuns) -> ResultCell:
    shown = runs.shown
    pieces = [piece for piece in _pieces(baseline, shown, shown) if piece["change"] != "removed"]
    output = shown and shown.run.output
    calls = runs.change["tool_calls"] or call_changes(output, output)
    return ResultCell(runs, pieces, _badges(runs), calls)


def _pieces(
    old: EvaluatedRun | None, new: EvaluatedRun | None, own: EvaluatedRun | None
) -> list[DiffPiece]:
    """With nothing to set it against, the cell's `own` output goes unmarked."""
    if old and new and not (old.run.error or new.run.error):
        return marked(_text(old.run.output), _text(new.run.output))
    text = _text(own.run.output) if own else ""
    return marked(text, text)


def _text(output: Any) -> str:
    """A trajectory's calls are listed on their own, which leaves its answer."""
    return readable(answer_of(output) if is_trajectory(output) else output)


def _badges(runs: ExampleRuns) -> list[ScoreBadge]:
    evaluations = {each.name: each for each in runs.shown.evaluations} if runs.shown else {}
    badges = []
    for name, change in runs.change["scores"].items():
        evaluation, score = evaluations.get(name), change["candidate"]
        is_relevant = evaluation or score is not None or change["status"] == "missing"
        if name == TASK_COMPLETED or not is_relevant:
            continue
        value = result_of(evaluation) if evaluation and score is None else formats.score(score)
        note = evaluation and (evaluation.error or evaluation.explanation)
        status: Status = "missing" if value == "crashed" else change["status"]
        badges.append(ScoreBadge(name, value, note or "", status, change["difference"]))
    return badges
