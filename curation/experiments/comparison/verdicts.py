"""One evaluator's verdict on a candidate."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np

from curation.experiments.comparison import statistics
from curation.experiments.comparison.scores import (
    Flags,
    Ints,
    Kind,
    Scale,
    Scores,
    ScoreSummary,
    Sheet,
    evaluator_names,
    mean_of,
)
from curation.experiments.model import Meaning

Verdict: TypeAlias = Literal["better", "worse", "no clear difference", "not compared"]


@dataclass(frozen=True)
class EvaluatorResult:
    name: str
    kind: Kind
    lower_is_better: bool
    baseline: ScoreSummary
    candidate: ScoreSummary
    pairs: int
    """Examples with a result on both sides. The fields below are about these."""
    improved: int
    regressed: int
    unchanged: int
    relabelled: int
    """Examples whose label changed, for an evaluator that gives no scores."""
    verdict: Verdict = "not compared"
    difference: float | None = None
    """Candidate minus baseline."""
    low: float | None = None
    high: float | None = None
    """None when there are too few pairs to set a limit."""
    p_value: float | None = None
    """Corrected like the interval, so it is under `alpha` exactly when that leaves out zero."""
    test: Literal["exact", "permutation"] | None = None
    too_small: bool = False
    """Even if every example had changed the same way, that would not be significant."""
    remark: str | None = None


class PairedScores:
    """One evaluator on two sheets with the same examples."""

    def __init__(self, scale: Scale, baseline: Sheet, candidate: Sheet) -> None:
        self.scale = scale
        self.baseline, self.candidate = Scores(baseline, scale), Scores(candidate, scale)
        self.deltas = statistics.differences(self.baseline.of_examples, self.candidate.of_examples)
        self.gains = np.nan_to_num(self.deltas) * scale.direction / scale.width
        self.paired = ~np.isnan(self.deltas)
        self.testable = bool(self.paired.any())
        self.relabelled = np.zeros_like(self.paired)
        if scale.kind == "label":
            sets = list(zip(self.baseline.label_sets, self.candidate.label_sets, strict=True))
            self.paired = np.array([bool(old and new) for old, new in sets], bool)
            self.relabelled = self.paired & np.array([old != new for old, new in sets], bool)

    @cached_property
    def lacking(self) -> Flags:
        """Examples where the baseline has a result, and some run of the candidate has none."""
        sheet, runs = self.candidate.sheet, self.candidate.unscored
        if self.scale.kind == "label":  # No worst score can stand in for this evaluator's crash.
            runs = ~self.candidate.scored & ~sheet.crashed
        return (sheet.per_example(runs) > 0) & self.baseline.scored_examples

    def result(self, alpha: float, tests: int, within: Flags | None = None) -> EvaluatorResult:
        """`tests` is how many tests share `alpha`."""
        paired = self.paired if within is None else self.paired & within
        pairs, relabelled = int(paired.sum()), int(self.relabelled[paired].sum())
        improved, regressed = (
            int((self.gains[paired] > 0).sum()),
            int((self.gains[paired] < 0).sum()),
        )
        counted = EvaluatorResult(
            self.scale.name,
            self.scale.kind,
            self.scale.meaning.lower_is_better,
            self.baseline.summary(within),
            self.candidate.summary(within),
            pairs,
            improved,
            regressed,
            pairs - improved - regressed - relabelled,
            relabelled,
        )
        if not (pairs and self.testable):
            return replace(counted, remark=_why_not_compared(counted))
        return self._tested(counted, paired, alpha / tests, tests)

    def _tested(
        self, counted: EvaluatorResult, paired: Flags, alpha: float, tests: int
    ) -> EvaluatorResult:
        deltas = self.deltas[paired]
        exact = self.scale.kind == "pass/fail" and bool(np.isin(deltas, (-1, 0, 1)).all())
        if exact:
            rose, fell = int((deltas > 0).sum()), int((deltas < 0).sum())
            test = statistics.exact_test(rose, fell, len(deltas), alpha)
        else:
            test = statistics.permutation_test(deltas, alpha)
        change = ((test.low > 0) - (test.high < 0)) * self.scale.direction
        needed, changed = statistics.changes_needed(alpha), counted.improved + counted.regressed
        remark = None
        if len(deltas) < needed:
            remark = f"Too small to tell: a verdict takes {needed} examples, not {len(deltas)}."
        elif 0 < changed < needed:
            remark = f"Too few changes to tell: a verdict takes {needed}, not {changed}."
        return replace(
            counted,
            verdict="better" if change > 0 else "worse" if change < 0 else "no clear difference",
            difference=mean_of(deltas),
            low=test.low if math.isfinite(test.low) else None,
            high=test.high if math.isfinite(test.high) else None,
            p_value=min(1.0, test.p_value * tests),
            test="exact" if exact else "permutation",
            too_small=len(deltas) < needed,
            remark=remark,
        )


def _why_not_compared(result: EvaluatorResult) -> str:
    if result.pairs:
        return f"It gives labels and no scores: {result.relabelled} of {result.pairs} changed."
    if not result.candidate.scored:
        return "The candidate has no results."
    if not result.baseline.scored:
        return "The baseline has no results."
    return "No example has a result on both sides."


class Pairing:
    """A baseline and a candidate, on the examples that they share."""

    def __init__(
        self,
        baseline: Sheet,
        candidate: Sheet,
        example_ids: Ints,
        meanings: Mapping[str, Meaning],
        ignored: frozenset[str] = frozenset(),
    ) -> None:
        self.example_ids = example_ids
        self.whole_baseline, self.whole_candidate = baseline, candidate
        self.baseline, self.candidate = baseline.only(example_ids), candidate.only(example_ids)
        self.evaluators = {
            name: PairedScores(
                Scale.of(name, meanings.get(name, Meaning()), (baseline, candidate)),
                self.baseline,
                self.candidate,
            )
            for name in evaluator_names((baseline, candidate))
            if name not in ignored
        }

    @property
    def tests(self) -> int:
        return sum(scores.testable for scores in self.evaluators.values())

    def results(
        self, alpha: float, tests: int, within: Flags | None = None
    ) -> list[EvaluatorResult]:
        return [scores.result(alpha, tests, within) for scores in self.evaluators.values()]


def overall(results: list[EvaluatorResult]) -> Verdict:
    """A regression on one evaluator outweighs gains on the others."""
    verdicts = {result.verdict for result in results}
    order: tuple[Verdict, ...] = ("worse", "better", "no clear difference")
    return next((verdict for verdict in order if verdict in verdicts), "not compared")
