"""One evaluator's verdict on a candidate."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from curation.contract.comparisons import EvaluatorResult, Verdict
from curation.contract.experiments import ScoreSummary
from curation.experiments.comparison import statistics
from curation.experiments.comparison.scores import (
    Flags,
    Ints,
    RunTable,
    Scale,
    Scores,
    evaluator_names,
    mean_of,
)


class PairedScores:
    """One evaluator on the examples that two experiments share."""

    def __init__(self, scale: Scale, pairing: "Pairing") -> None:
        self.scale = scale
        self._wholes = pairing.whole_baseline, pairing.whole_candidate
        self.baseline = Scores(pairing.baseline, scale)
        self.candidate = Scores(pairing.candidate, scale)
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
        unscored = self.candidate.table.per_example(self.candidate.unscored) > 0
        return unscored & self.baseline.scored_examples

    @cached_property
    def is_partial(self) -> bool:
        """Whether either experiment has a result that is in no pair."""
        pairs = int(self.paired.sum())
        return any(Scores(whole, self.scale).result_count > pairs for whole in self._wholes)

    def result(self, alpha: float, tests: int, within: Flags | None = None) -> EvaluatorResult:
        """`tests` is how many tests share `alpha`."""
        paired = self.paired if within is None else self.paired & within
        pairs, relabelled = int(paired.sum()), int(self.relabelled[paired].sum())
        improved, regressed = (
            int((self.gains[paired] > 0).sum()),
            int((self.gains[paired] < 0).sum()),
        )
        averaged = paired if pairs else None
        counted = EvaluatorResult(
            name=self.scale.name,
            kind=self.scale.kind,
            lower_is_better=self.scale.meaning.lower_is_better,
            crash_score=None if self.scale.kind == "label" else self.scale.worst,
            baseline=self.baseline.summary(within, averaged),
            candidate=self.candidate.summary(within, averaged),
            is_partial=self.is_partial,
            pairs=pairs,
            improved=improved,
            regressed=regressed,
            unchanged=pairs - improved - regressed - relabelled,
            relabelled=relabelled,
            verdict="not compared",
            difference=None,
            low=None,
            high=None,
            p_value=None,
            test=None,
            too_small=False,
            remark=None,
        )
        if not (pairs and self.testable):
            return {**counted, "remark": _why_not_compared(counted)}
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
        needed = statistics.changes_needed(alpha)
        changed = counted["improved"] + counted["regressed"]
        remark = None
        if len(deltas) < needed:
            remark = f"Too small to tell: a verdict takes {needed} examples, not {len(deltas)}."
        elif 0 < changed < needed:
            remark = f"Too few changes to tell: a verdict takes {needed}, not {changed}."
        return {
            **counted,
            "verdict": "better" if change > 0 else "worse" if change < 0 else "no clear difference",
            "difference": mean_of(deltas),
            "low": test.low if math.isfinite(test.low) else None,
            "high": test.high if math.isfinite(test.high) else None,
            "p_value": min(1.0, test.p_value * tests),
            "test": "exact" if exact else "permutation",
            "too_small": len(deltas) < needed,
            "remark": remark,
        }


def _why_not_compared(result: EvaluatorResult) -> str:
    if pairs := result["pairs"]:
        return f"It gives labels and no scores: {result['relabelled']} of {pairs} changed."
    if not result["candidate"]["scored"]:
        return "The candidate has no results."
    if not result["baseline"]["scored"]:
        return "The baseline has no results."
    return "No example has a result on both sides."


class Pairing:
    """A baseline and a candidate, on the examples that they share."""

    def __init__(
        self,
        baseline: RunTable,
        candidate: RunTable,
        example_ids: Ints,
        scales: Mapping[str, Scale],
    ) -> None:
        """An evaluator that has no scale is left out."""
        self.example_ids = example_ids
        self.whole_baseline, self.whole_candidate = baseline, candidate
        self.baseline, self.candidate = baseline.only(example_ids), candidate.only(example_ids)
        self.ran_in_both = self.baseline.ran & self.candidate.ran
        self.evaluators = {
            name: PairedScores(scales[name], self)
            for name in evaluator_names((baseline, candidate))
            if name in scales
        }

    @property
    def tests(self) -> int:
        return sum(scores.testable for scores in self.evaluators.values())

    def results(
        self, alpha: float, tests: int, within: Flags | None = None
    ) -> list[EvaluatorResult]:
        return [scores.result(alpha, tests, within) for scores in self.evaluators.values()]


def own_scores(
    pairings: Sequence[Pairing], scales: Mapping[str, Scale]
) -> list[dict[str, ScoreSummary]]:
    """Of the baseline and then each candidate, over all of its examples."""
    tables = [pairings[0].whole_baseline, *(pairing.whole_candidate for pairing in pairings)]
    return [{name: Scores(t, scale).summary() for name, scale in scales.items()} for t in tables]


def overall(results: list[EvaluatorResult]) -> Verdict:
    """A regression on one evaluator outweighs gains on the others."""
    verdicts = {result["verdict"] for result in results}
    order: tuple[Verdict, ...] = ("worse", "better", "no clear difference")
    return next((verdict for verdict in order if verdict in verdicts), "not compared")
