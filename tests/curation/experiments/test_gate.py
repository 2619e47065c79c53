"""The gate must not pass on bad evidence."""

import math

import pytest

from spanmill import RequestError
from tests.support.experiments import ABSENT, CRASH

GOOD = [1] * 8


@pytest.fixture
def failures(new_suite, client):
    """The messages of the failed checks, for two experiments on eight examples."""
    suite = new_suite(8)

    def judge(old, new, **rules):
        made = suite.experiment(**old), suite.experiment(**new)
        comparison = client.experiments.compare(*made, **rules)
        failed = [c["message"] for c in comparison["candidates"][0]["checks"] if not c["passed"]]
        assert comparison["passed"] == (not failed)
        return " ".join(failed)

    return judge


HALF_RUN = {"outputs": ["ok"] * 4 + [ABSENT] * 4, "a": GOOD}
REFUSED = {
    "regression": ({"a": GOOD}, {"a": [0] * 8}, "Worse: -1"),
    "unfinished candidate": ({"a": GOOD}, HALF_RUN, "candidate is unfinished: it has 4 of 8"),
    "unfinished baseline": (HALF_RUN, {"a": GOOD}, "baseline is unfinished"),
    "dropped evaluator": ({"a": GOOD, "b": GOOD}, {"a": GOOD}, "the candidate has none"),
    "unfinished evaluation": ({"a": GOOD}, {"a": [1] + [ABSENT] * 7}, "lacks a usable result on 7"),
    "NaN": ({"a": GOOD}, {"a": [1] + [math.nan] * 7}, "lacks a usable result on 7"),
    "blind baseline": ({"a": [1] + [ABSENT] * 7}, {"a": [1] + [0] * 7}, "results on 1 examples"),
    "judge broken in both": ({"a": GOOD, "b": [CRASH] * 8},) * 2 + ("Not enough evidence",),
    "judge broken once": ({"a": GOOD}, {"a": [CRASH, *GOOD[1:]]}, "on 1 of the candidate's runs"),
    "judge broken before": (
        {"a": GOOD, "b": [CRASH] * 8},
        {"a": GOOD, "b": GOOD},
        "8 of the baseline's runs",
    ),
    "changed label": ({"a": ["good"] * 8}, {"a": ["bad"] + ["good"] * 7}, "label changed on 1"),
    "crashed labeller": ({"a": ["good"] * 8}, {"a": ["good"] + [CRASH] * 7}, "crashed on 7"),
    "NaN in both": ({"a": GOOD, "b": [math.nan] * 8},) * 2 + ("not one result",),
    "no evaluators": ({}, {}, "No evaluator has results in both"),
    "crashes that a poor score hides": (
        {"a": [0] * 8},
        {"a": [0] * 8, "outputs": ["ok"] + [CRASH] * 7},
        "Worse: -0.875",
    ),
}
ACCEPTED = {
    "noise": ({"a": [0, *GOOD[1:]]}, {"a": [1, 0, 0, *GOOD[3:]]}),
    "improvement": ({"a": [0] * 8}, {"a": GOOD}),
    "new evaluator": ({"a": GOOD}, {"a": GOOD, "b": [0] * 8}),
    "same labels": ({"a": ["good"] * 8},) * 2,
    "evaluator for some examples": ({"a": GOOD, "b": [1] + [ABSENT] * 7},) * 2,
    "fixed crash": (
        {"outputs": [CRASH] + ["ok"] * 7, "a": GOOD, "b": [ABSENT] * 7 + [1]},
        {"a": GOOD, "b": [ABSENT] * 7 + [1]},
    ),
}


@pytest.mark.parametrize(("old", "new", "reason"), REFUSED.values(), ids=REFUSED)
def test_refused(failures, old, new, reason):
    assert reason in failures(old, new, fail_on_regression=True)


@pytest.mark.parametrize(("old", "new"), ACCEPTED.values(), ids=ACCEPTED)
def test_accepted(failures, old, new):
    assert failures(old, new, fail_on_regression=True) == ""


def test_gaps_and_dropped_evaluators_can_be_allowed(failures):
    rules = {"fail_on_regression": True, "allow_unfinished": True, "min_scores": {"a": 1}}
    assert failures({"a": GOOD, "b": GOOD}, HALF_RUN, ignore=["b"], **rules) == ""


def test_a_mistyped_pass_label_does_not_hide_a_regression(failures):
    rules = {"fail_on_regression": True, "pass_labels": {"a": ["Good"]}}
    assert "label that passes" in failures({"a": ["good"] * 8}, {"a": ["bad"] * 8}, **rules)


def test_no_common_examples(new_suite, client):
    suite = new_suite(2)
    old = suite.experiment(a=[1, 1])
    suite.upload([{"n": 7}])
    comparison = client.experiments.compare(old, suite.experiment(a=[1]), fail_on_regression=True)
    failed = [c["message"] for c in comparison["candidates"][0]["checks"] if not c["passed"]]
    assert (comparison["passed"], failed) == (
        False,
        ["No example is the same in both experiments."],
    )


@pytest.mark.parametrize(
    ("new", "reason"),
    [
        ({"a": [0.7] * 8}, ""),
        ({"a": [0.69] * 8}, "The mean is 0.69."),
        ({"a": [1] * 4 + [math.nan, math.nan, ABSENT, ABSENT]}, "The mean is 0.5."),
        ({"a": [1] * 7 + [CRASH]}, "Not enough evidence"),
        (HALF_RUN, "The mean is 0.5."),
        ({"b": GOOD}, "The candidate has no results."),
    ],
)
def test_floor(failures, new, reason):
    failed = failures({"a": GOOD}, new, min_scores={"a": 0.7})
    assert failed.startswith(reason) and bool(failed) == bool(reason)


@pytest.mark.parametrize(
    ("scores", "passes"), [([100, 300] * 4, True), ([600] * 8, False), ([100] + [CRASH] * 7, False)]
)
def test_ceiling(failures, scores, passes):
    rules = {"max_scores": {"ms": 500}, "lower_is_better": ["ms"]}
    assert (failures({"ms": [200] * 8}, {"ms": scores}, **rules) == "") == passes


@pytest.mark.parametrize(
    ("rules", "reason"),
    [
        ({"min_scores": {"corect": 0.5}}, "Did you mean 'correct'"),
        ({"lower_is_better": ["corect"]}, "Did you mean 'correct'"),
        ({"min_scores": {"tone": 0.5}}, "gives no scores"),
        ({"min_scores": {"correct": 0.5}, "lower_is_better": ["correct"]}, "set a ceiling"),
        ({"max_scores": {"correct": 0.5}}, "marked lower-is-better"),
        ({"fail_on_regression": True, "alpha": 0}, "Alpha must be"),
    ],
)
def test_rules_that_make_no_sense_are_errors(failures, rules, reason):
    results = {"correct": GOOD, "tone": ["calm"] * 8}
    with pytest.raises(RequestError, match=reason):
        failures(results, results, **rules)
