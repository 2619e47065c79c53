"""The cells of a comparison: what each experiment made of one example."""

from collections.abc import Mapping
from dataclasses import dataclass

from curation.experiments.comparison.diff import Piece
from curation.experiments.comparison.examples import ExampleRow, Outcome, ScoreChange, Status
from curation.experiments.comparison.scores import TASK_COMPLETED
from curation.experiments.model import Evaluation, RunDetail
from spanmill.web import formats
from spanmill.web.curation.diffs import marked, readable


@dataclass(frozen=True)
class Mark:
    """One evaluator's result. A score is the mean over the repetitions."""

    name: str
    value: str
    note: str
    status: Status
    difference: float | None


@dataclass(frozen=True)
class Cell:
    run_count: int
    shown: RunDetail | None
    pieces: list[Piece]
    marks: list[Mark]
    status: Status = "unchanged"


def cells(row: ExampleRow, alone: bool) -> list[Cell]:
    """The baseline's comes first."""
    first = row.baseline[0] if row.baseline else None
    others = [_candidate_cell(first, outcome) for outcome in ([] if alone else row.candidates)]
    # What the baseline lost can be marked against only one candidate.
    against = others[0].shown if len(others) == 1 else None
    pieces = [piece for piece in _pieces(first, against, first) if piece.change != "added"]
    own_scores = {
        name: ScoreChange("unchanged", change.baseline, change.baseline, None)
        for outcome in row.candidates
        for name, change in outcome.scores.items()
    }
    return [Cell(len(row.baseline), first, pieces, _marks(first, own_scores)), *others]


def result_of(evaluation: Evaluation) -> str:
    if evaluation.error:
        return "crashed"
    if evaluation.score is None and evaluation.label:
        return evaluation.label
    return formats.score(evaluation.score)


def _candidate_cell(baseline: RunDetail | None, outcome: Outcome) -> Cell:
    """Of several repetitions it shows the first that differs from the baseline."""
    old = baseline.run.output if baseline else None
    differing = (detail for detail in outcome.runs if detail.run.output != old)
    shown = next(differing, outcome.runs[0] if outcome.runs else None)
    pieces = [piece for piece in _pieces(baseline, shown, shown) if piece.change != "removed"]
    return Cell(len(outcome.runs), shown, pieces, _marks(shown, outcome.scores), outcome.status)


def _pieces(old: RunDetail | None, new: RunDetail | None, own: RunDetail | None) -> list[Piece]:
    """With nothing to set it against, the cell's `own` output goes unmarked."""
    if old and new and not (old.run.error or new.run.error):
        return marked(readable(old.run.output), readable(new.run.output))
    text = readable(own.run.output) if own else ""
    return marked(text, text)


def _marks(shown: RunDetail | None, scores: Mapping[str, ScoreChange]) -> list[Mark]:
    evaluations = {each.name: each for each in shown.evaluations} if shown else {}
    marks = []
    for name, change in scores.items():
        evaluation = evaluations.get(name)
        is_relevant = evaluation or change.candidate is not None or change.status == "missing"
        if name == TASK_COMPLETED or not is_relevant:
            continue
        value = formats.score(change.candidate)
        if evaluation and (evaluation.error or change.candidate is None):
            value = result_of(evaluation)
        note = evaluation and (evaluation.error or evaluation.explanation)
        marks.append(Mark(name, value, note or "", change.status, change.difference))
    return marks
