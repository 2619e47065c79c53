"""The CI gate, which decides whether a candidate passes. Missing or broken results fail it."""

import math
from collections.abc import Iterator

import numpy as np

from collector.errors import InvalidInputError
from curation.contract.comparisons import (
    TASK_COMPLETED,
    ComparisonOptions,
    EvaluatorResult,
    GateCheck,
)
from curation.experiments.comparison.scores import RunTable, Scale, Scores
from curation.experiments.comparison.verdicts import PairedScores, Pairing


def checks(
    rules: ComparisonOptions, pairing: Pairing, results: list[EvaluatorResult]
) -> list[GateCheck]:
    found: list[GateCheck] = []
    if rules.get("fail_on_regression"):
        found += _evidence(rules, pairing)
        found += (_no_regression(rules, pairing.evaluators[r["name"]], r) for r in results)
    for bounds, direction in ((rules.get("min_scores", {}), 1), (rules.get("max_scores", {}), -1)):
        found += (_bound(rules, pairing, name, bound, direction) for name, bound in bounds.items())
    return found


def _check(name: str, passed: bool, message: str) -> GateCheck:
    return {"name": name, "passed": passed, "message": message}


def _evidence(rules: ComparisonOptions, pairing: Pairing) -> Iterator[GateCheck]:
    if not rules.get("allow_unfinished"):
        yield _finished("candidate", pairing.whole_candidate)
        yield _finished("baseline", pairing.baseline)
    shared = len(pairing.example_ids)
    judged = any(
        (scores.baseline.scored_examples & scores.paired).any()
        for name, scores in pairing.evaluators.items()
        if name != TASK_COMPLETED
    )
    if not shared:
        yield _check("comparable", False, "No example is the same in both experiments.")
    elif not judged:
        yield _check("comparable", False, "No evaluator has results in both experiments.")
    else:
        yield _check("comparable", True, f"Examples in common: {shared:,}.")


def _finished(role: str, table: RunTable) -> GateCheck:
    done, expected = len(table.example_index), len(table.example_index) + table.missing_runs
    state = "unfinished" if table.missing_runs else "finished"
    message = f"The {role} is {state}: it has {done:,} of {expected:,} runs."
    return _check(f"{role} finished", not table.missing_runs, message)


def _no_regression(
    rules: ComparisonOptions, scores: PairedScores, result: EvaluatorResult
) -> GateCheck:
    problem = _problem(rules, scores, result)
    return _check(f"verdict on {result['name']}", not problem, problem or _finding(result))


def _problem(rules: ComparisonOptions, scores: PairedScores, result: EvaluatorResult) -> str | None:
    old, new = result["baseline"], result["candidate"]
    if result["verdict"] == "worse":
        return _finding(result)
    errors = {"candidate": new["evaluator_errors"], "baseline": old["evaluator_errors"]}
    if any(errors.values()) and not (rules.get("allow_unfinished") and result["pairs"]):
        return _lack_of_evidence(errors)
    if scores.scale.meaning.pass_labels and not (old["mean"] or new["mean"]):
        return "No result in either experiment has a label that passes. Check its spelling."
    if (new["crashed"] or new["not_a_number"]) and not new["scored"]:
        return "The candidate has only crashes or NaN, and not one result."
    if old["scored"] and not new["scored"]:
        return "The baseline has results, and the candidate has none."
    if result["relabelled"]:
        return (
            f"The label changed on {result['relabelled']:,} of {result['pairs']:,} examples, and "
            "there is no score to judge that by. Say which labels pass, or ignore the evaluator."
        )
    if rules.get("allow_unfinished"):
        return None
    if lacking := int(scores.lacking.sum()):
        return f"The candidate lacks a usable result on {lacking:,} of the baseline's examples."
    covered, wanted = scores.baseline.scored_examples.sum(), scores.candidate.scored_examples.sum()
    if _baseline_mostly_unscored(scores):
        return f"The baseline has results on {covered:,} examples, and the candidate on {wanted:,}."
    return None


def _lack_of_evidence(errors: dict[str, int]) -> str:
    runs = " and ".join(
        f"{count:,} of the {side}'s runs" for side, count in errors.items() if count
    )
    return (
        f"Not enough evidence: the evaluator crashed on {runs}, so those scores are missing. "
        "Evaluate them again."
    )


def _baseline_mostly_unscored(scores: PairedScores) -> bool:
    """The baseline's evaluator left most examples without a result that could get worse."""
    if scores.scale.name not in scores.baseline.table.columns:
        return False
    table = scores.baseline.table
    answered = table.per_example(scores.baseline.scored | table.crashed) > 0
    wanted = scores.candidate.scored_examples
    return bool(2 * (answered & wanted).sum() < wanted.sum())


def _finding(result: EvaluatorResult) -> str:
    if result["difference"] is None:
        return f"Not compared. {result['remark']}"
    return (
        f"{result['verdict'].capitalize()}: {result['difference']:+.3g} "
        f"(p = {result['p_value']:.2g}), with {result['regressed']:,} of {result['pairs']:,} "
        f"examples regressed and {result['improved']:,} improved. {result['remark'] or ''}"
    ).rstrip()


def _bound(
    rules: ComparisonOptions, pairing: Pairing, name: str, bound: float, direction: int
) -> GateCheck:
    """A floor or a ceiling on the mean over all of the candidate's examples."""
    title = f"{name} at {'least' if direction > 0 else 'most'} {bound:g}"
    table = pairing.whole_candidate
    if name not in pairing.evaluators or not table.column(name).recorded.any():
        return _check(title, False, "The candidate has no results.")
    scale = pairing.evaluators[name].scale
    _check_boundable(scale, direction)
    scores = Scores(table, scale)
    summary = scores.summary()
    errors = summary["evaluator_errors"]
    if errors and not (rules.get("allow_unfinished") and summary["scored"]):
        return _check(title, False, _lack_of_evidence({"candidate": errors}))
    if not summary["scored"]:
        return _check(title, False, "The candidate has no scores.")
    # Unless that is allowed, a run that is missing or unscored counts like a crashed task.
    counts = table.per_example(~scores.unscored)
    expected = counts if rules.get("allow_unfinished") else np.full_like(counts, table.repetitions)
    sums = table.per_example(np.nan_to_num(scores.of_runs)) + (expected - counts) * scale.worst
    mean = float((sums[expected > 0] / expected[expected > 0]).mean())
    failures = int(expected.sum()) - summary["scored"]
    passed = (mean - bound) * direction >= 0 or math.isclose(mean, bound, rel_tol=1e-12)
    message = f"The mean is {mean:.6g}."
    if failures:
        message += f" Runs that crashed or have no score ({failures:,}) count as {scale.worst:g}."
        if (scale.worst - bound) * direction >= 0:
            passed, message = False, f"Runs crashed or have no score ({failures:,})."
    return _check(title, passed, message)


def _check_boundable(scale: Scale, direction: int) -> None:
    if scale.kind == "label":
        raise InvalidInputError(f"{scale.name!r} gives no scores. Say which of its labels pass.")
    if scale.direction > direction:
        raise InvalidInputError(f"A ceiling needs {scale.name!r} to be marked lower-is-better.")
    if scale.direction < direction:
        raise InvalidInputError(f"Lower is better for {scale.name!r}: set a ceiling, not a floor.")
