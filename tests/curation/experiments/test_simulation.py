"""How often the gate fails a candidate that is no worse, and one that is. `-s` shows the rates."""

import numpy as np
import pytest

from curation.experiments.comparison.gate import checks
from curation.experiments.comparison.scores import EvaluatorColumn, RunTable, scales_of
from curation.experiments.comparison.verdicts import Pairing

ALPHA = 0.05
STATED_LEVEL = ALPHA / 2


def pass_fail(random, ease):
    return (random.random(len(ease)) < ease).astype(float)


def graded(random, ease):
    return ease + random.normal(0, 0.15, len(ease))


def skewed(random, ease):
    return ease + 0.1 * random.lognormal(0, 1, len(ease))


def table(random, ease, drop, evaluators, repetitions, crash_rate):
    """The drop is in the first evaluator only."""
    places = np.repeat(np.arange(len(ease)), repetitions)
    columns = {f"e{n}": EvaluatorColumn.blank(len(places)) for n in range(len(evaluators))}
    for column, evaluator in zip(columns.values(), evaluators, strict=True):
        column.scores[:], column.recorded[:] = evaluator(random, ease[places] - drop), True
        drop = 0
    crashed, nothing = random.random(len(places)) < crash_rate, np.zeros(len(places))
    return RunTable(np.arange(len(ease)), repetitions, places, crashed, nothing, nothing, columns)


def alarms(trials, examples, drop, evaluators, repetitions=1, crash_rate=0):
    random, count = np.random.default_rng(0), 0
    for _ in range(trials):
        ease = 0.2 + 0.8 * random.beta(3, 1, examples)  # Examples differ; the mean is 0.8.
        old, new = (table(random, ease, d, evaluators, repetitions, crash_rate) for d in (0, drop))
        pairing = Pairing(old, new, old.example_ids, scales_of([old, new], {}))
        results = pairing.results(ALPHA, pairing.tests)
        for result in results:
            clear = result["low"] > 0 or result["high"] < 0
            assert (
                clear == (result["p_value"] < ALPHA) == (result["verdict"] in ("better", "worse"))
            )
        gate = checks({"fail_on_regression": True}, pairing, results)
        count += not all(check["passed"] for check in gate)
    return count


NO_CHANGE = {
    "pass/fail, 200 examples": (200, 0, [pass_fail]),
    "pass/fail, 50 examples, 3 repetitions": (50, 0, [pass_fail], 3),
    "skewed scores, 30 examples": (30, 0, [skewed]),
    "3 evaluators and 5% crashes, 50 examples": (50, 0, [pass_fail, graded, skewed], 1, 0.05),
}
DROPS = {
    "pass/fail, 50 examples, drop 0.2": ((50, 0.2, [pass_fail]), 0.4),
    "pass/fail, 50 examples, 3 repetitions, drop 0.2": ((50, 0.2, [pass_fail], 3), 0.9),
    "pass/fail, 200 examples, drop 0.1": ((200, 0.1, [pass_fail]), 0.5),
    "pass/fail, 500 examples, drop 0.1": ((500, 0.1, [pass_fail]), 0.9),
    "graded, 50 examples, drop 0.1": ((50, 0.1, [graded]), 0.8),
    "graded among 3 evaluators, 50 examples, drop 0.1": (
        (50, 0.1, [graded, pass_fail, skewed]),
        0.7,
    ),
}


@pytest.mark.parametrize("case", NO_CHANGE)
def test_false_alarms_stay_at_or_under_the_stated_level(case):
    rate = alarms(1000, *NO_CHANGE[case]) / 1000
    print(f"\nFalse alarms, {case}: {rate:.1%}")
    assert rate <= STATED_LEVEL


@pytest.mark.parametrize("case", DROPS)
def test_power(case):
    setting, least = DROPS[case]
    power = alarms(200, *setting) / 200
    print(f"\nPower, {case}: {power:.0%}")
    assert power >= least
