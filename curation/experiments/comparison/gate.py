"""Whether a candidate may go ahead. Where the evidence is broken or absent, it may not."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from collector.errors import InvalidInputError
from curation.experiments.comparison.scores import TASK_COMPLETED, Scale, Scores, Sheet
from curation.experiments.comparison.verdicts import EvaluatorResult, PairedScores, Pairing


@dataclass(frozen=True)
class GateRules:
    fail_on_regression: bool = False
    min_scores: Mapping[str, float] = field(default_factory=dict)
    max_scores: Mapping[str, float] = field(default_factory=dict)
    allow_unfinished: bool = False
    """Judge the results that there are, as for a test suite that skips some tests."""


@dataclass(frozen=True)
class Check:
    name: str
    passed: bool
    message: str


def checks(rules: GateRules, pairing: Pairing, results: list[EvaluatorResult]) -> list[Check]:
    found: list[Check] = []
    if rules.fail_on_regression:
        found += _evidence(rules, pairing)
        found += (_no_regression(rules, pairing.evaluators[r.name], r) for r in results)
    for bounds, direction in ((rules.min_scores, 1), (rules.max_scores, -1)):
        found += (_bound(rules, pairing, name, bound, direction) for name, bound in bounds.items())
    return found


def _evidence(rules: GateRules, pairing: Pairing) -> Iterator[Check]:
    if not rules.allow_unfinished:
        yield _finished("candidate", pairing.whole_candidate)
        yield _finished("baseline", pairing.baseline)
    shared = len(pairing.example_ids)
    judged = any(
        (scores.baseline.scored_examples & scores.paired).any()
        for name, scores in pairing.evaluators.items()
        if name != TASK_COMPLETED
    )
    if not shared:
        yield Check("comparable", False, "No example is the same in both experiments.")
    elif not judged:
        yield Check("comparable", False, "No evaluator has results in both experiments.")
    else:
        yield Check("comparable", True, f"Examples in common: {shared:,}.")


def _finished(role: str, sheet: Sheet) -> Check:
    done, expected = len(sheet.places), len(sheet.places) + sheet.missing_runs
    state = "unfinished" if sheet.missing_runs else "finished"
    message = f"The {role} is {state}: it has {done:,} of {expected:,} runs."
    return Check(f"{role} finished", not sheet.missing_runs, message)


def _no_regression(rules: GateRules, scores: PairedScores, result: EvaluatorResult) -> Check:
    problem = _problem(rules, scores, result)
    return Check(f"verdict on {result.name}", not problem, problem or _finding(result))


def _problem(rules: GateRules, scores: PairedScores, result: EvaluatorResult) -> str | None:
    old, new = result.baseline, result.candidate
    if result.verdict == "worse":
        return _finding(result)
    if scores.scale.meaning.pass_labels and not (old.mean or new.mean):
        return "No result in either experiment has a label that passes. Check its spelling."
    if (new.crashed or new.not_a_number) and not new.scored:
        return "The candidate has only crashes or NaN, and not one result."
    if old.scored and not new.scored:
        return "The baseline has results, and the candidate has none."
    if result.relabelled:
        return (
            f"The label changed on {result.relabelled:,} of {result.pairs:,} examples, and there "
            "is no score to judge that by. Say which labels pass, or ignore the evaluator."
        )
    if rules.allow_unfinished:
        return None
    if lacking := int(scores.lacking.sum()):
        return f"The candidate lacks a usable result on {lacking:,} of the baseline's examples."
    covered, wanted = scores.baseline.scored_examples.sum(), scores.candidate.scored_examples.sum()
    if _mostly_blind(scores):
        return f"The baseline has results on {covered:,} examples, and the candidate on {wanted:,}."
    return None


def _mostly_blind(scores: PairedScores) -> bool:
    """The baseline's evaluator left most examples without a result that could get worse."""
    if scores.scale.name not in scores.baseline.sheet.columns:
        return False
    sheet = scores.baseline.sheet
    answered = sheet.per_example(scores.baseline.scored | sheet.crashed) > 0
    wanted = scores.candidate.scored_examples
    return bool(2 * (answered & wanted).sum() < wanted.sum())


def _finding(result: EvaluatorResult) -> str:
    if result.difference is None:
        return f"Not compared. {result.remark}"
    return (
        f"{result.verdict.capitalize()}: {result.difference:+.3g} (p = {result.p_value:.2g}), with "
        f"{result.regressed:,} of {result.pairs:,} examples regressed and {result.improved:,} "
        f"improved. {result.remark or ''}"
    ).rstrip()


def _bound(rules: GateRules, pairing: Pairing, name: str, bound: float, direction: int) -> Check:
    """A floor or a ceiling on the mean over all of the candidate's examples."""
    title = f"{name} at {'least' if direction > 0 else 'most'} {bound:g}"
    sheet = pairing.whole_candidate
    if name not in pairing.evaluators or not sheet.column(name).recorded.any():
        return Check(title, False, "The candidate has no results.")
    scale = pairing.evaluators[name].scale
    _check_boundable(scale, direction)
    scores = Scores(sheet, scale)
    summary = scores.summary()
    if not summary.scored:
        return Check(title, False, "The candidate has no scores.")
    # Unless that is allowed, a run without a score counts like a crash.
    counts = sheet.per_example(~scores.unscored)
    expected = counts if rules.allow_unfinished else np.full_like(counts, sheet.repetitions)
    sums = sheet.per_example(np.nan_to_num(scores.of_runs)) + (expected - counts) * scale.worst
    mean = float((sums[expected > 0] / expected[expected > 0]).mean())
    failures = int(expected.sum()) - summary.scored
    passed = (mean - bound) * direction >= 0 or math.isclose(mean, bound, rel_tol=1e-12)
    message = f"The mean is {mean:.6g}."
    if failures:
        message += f" Runs that crashed or have no score ({failures:,}) count as {scale.worst:g}."
        if (scale.worst - bound) * direction >= 0:
            passed, message = False, f"Runs crashed or have no score ({failures:,})."
    return Check(title, passed, message)


def _check_boundable(scale: Scale, direction: int) -> None:
    if scale.kind == "label":
        raise InvalidInputError(f"{scale.name!r} gives no scores. Say which of its labels pass.")
    if scale.direction > direction:
        raise InvalidInputError(f"A ceiling needs {scale.name!r} to be marked lower-is-better.")
    if scale.direction < direction:
        raise InvalidInputError(f"Lower is better for {scale.name!r}: set a ceiling, not a floor.")
