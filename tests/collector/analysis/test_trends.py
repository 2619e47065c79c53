"""Trends on simulated traffic, in which the truth is known."""

from collections import Counter

import numpy as np
import pytest

from collector.analysis.trends import PERIOD_AGES, Traffic, trend_of

MINUTES = 3 * 1440
AGES = np.arange(MINUTES)
PERIOD = np.searchsorted(np.array(PERIOD_AGES) // (60 * 10**9), AGES, side="right")
# Busy days, empty nights, and ten times the traffic in the last two hours.
TRAFFIC = np.where(AGES % 1440 > 900, 0, 5) * np.where(AGES < 120, 10, 1)


def verdicts(rate, runs=200):
    random = np.random.default_rng(7)

    def by_period(counts):
        return np.bincount(PERIOD, counts, len(PERIOD_AGES) + 1).astype(int).tolist()

    found = Counter()
    for _ in range(runs):
        traces = random.poisson(TRAFFIC)
        failed = by_period(random.binomial(traces, rate))
        found[trend_of(failed, Traffic.of(by_period(traces), failed, by_period(TRAFFIC)))[0]] += 1
    return {trend: count / runs for trend, count in found.items()}


@pytest.mark.parametrize(
    ("rate", "trend"),
    [
        (0.001, "steady"),
        (0.02, "steady"),
        (0.3, "steady"),
        (np.where(AGES < 60, 0.04, 0.01), "rising"),
        (np.where(AGES < 600, 0.005, 0.03), "falling"),
        (np.where(AGES < 28 * 60, 0, 0.01), "stopped"),
        (np.where(AGES < 45, 0.01, 0), "new"),
        (np.where((AGES > 400) & (AGES < 500), 0.5, 0.01), "falling"),
    ],
    ids=["rare", "flat", "common", "rising", "falling", "stopped", "new", "a spike that is over"],
)
def test_the_trend_follows_the_rate_and_not_the_traffic(rate, trend):
    found = verdicts(rate)
    assert found.get(trend, 0) >= 0.95, found


def test_an_outage_that_has_ended_is_not_rising_though_little_traffic_followed():
    traces = [1, 0, 2, 2, 4, 24, 85, 150, 120, 0, 0, 0, 0]
    failed = [0, 0, 0, 0, 0, 1, 28, 2, 2, 0, 0, 0, 0]
    assert trend_of(failed, Traffic.of(traces, failed, traces))[0] == "falling"
