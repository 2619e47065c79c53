import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from curation.experiments.comparison.statistics import (
    changes_needed,
    differences,
    exact_test,
    permutation_test,
)

alphas = st.sampled_from([0.2, 0.05, 0.05 / 3, 0.001])


@given(st.integers(0, 60), st.integers(0, 60), st.integers(0, 300), alphas)
def test_exact_test_is_mcnemars_and_agrees_with_its_interval(rose, fell, same, alpha):
    pairs = max(1, rose + fell + same)
    test = exact_test(rose, fell, pairs, alpha)
    expected = stats.binomtest(rose, rose + fell).pvalue if rose + fell else 1
    assert test.p_value == pytest.approx(expected)
    assert -1 <= test.low <= (rose - fell) / pairs <= test.high <= 1
    assert (test.low > 0 or test.high < 0) == (test.p_value < alpha)


@given(st.lists(st.integers(-30, 20).map(lambda n: n / 10), min_size=1, max_size=60), alphas)
def test_permutation_test_agrees_with_its_interval(deltas, alpha):
    test = permutation_test(np.array(deltas), alpha)
    assert test.low - 1e-9 <= np.mean(deltas) <= test.high + 1e-9
    assert (test.low > 0 or test.high < 0) == (test.p_value < alpha)


@pytest.mark.parametrize(("size", "tolerance"), [(7, 1e-12), (12, 1e-12), (80, 0.03)])
def test_permutation_p_value_matches_scipy(size, tolerance):
    deltas = np.random.default_rng(size).normal(0.2, 1, size)
    expected = stats.permutation_test((deltas,), np.mean, permutation_type="samples", rng=1).pvalue
    assert permutation_test(deltas, 0.05).p_value == pytest.approx(expected, abs=tolerance)


def test_permutation_interval_nears_students_on_normal_data():
    deltas = np.random.default_rng(3).normal(0.1, 1, 10_000)
    test = permutation_test(deltas, 0.05)
    assert (test.low, test.high) == pytest.approx(
        stats.ttest_1samp(deltas, 0).confidence_interval(), abs=0.001
    )
    assert permutation_test(deltas[::-1], 0.05) == test


@pytest.mark.parametrize("alpha", [0.05, 0.05 / 4, 0.0625])
def test_changes_needed_is_where_both_tests_turn(alpha):
    needed = changes_needed(alpha)
    for changes, significant in ((needed - 1, False), (needed, True)):
        assert (exact_test(0, changes, 50, alpha).high < 0) == significant
        assert (permutation_test(np.full(changes, -0.3), alpha).high < 0) == significant
    assert permutation_test(np.full(needed - 1, -0.3), alpha).high == math.inf


@pytest.mark.parametrize(("pairs", "rise", "fall"), [(30, 0.02, 0.2), (200, 0.05, 0.1)])
def test_exact_interval_covers_the_true_difference(pairs, rise, fall):
    draws = np.random.default_rng(0).multinomial(pairs, [rise, fall, 1 - rise - fall], 400)
    tests = [exact_test(rose, fell, pairs, 0.05) for rose, fell, _ in draws.tolist()]
    assert np.mean([test.low <= rise - fall <= test.high for test in tests]) >= 0.95


def test_rounding_is_not_a_change():
    assert differences(np.array([0.1 + 0.2, 1e-20]), np.array([0.3, 2e-20])).tolist() == [0, 1e-20]
