"""The figures of a judge's agreement with people, each with its 95% interval."""

import numpy as np

from collector.analysis.stats import wilson_interval
from curation.contract.judges import Estimate
from curation.experiments.comparison.statistics import Floats

_DRAWS = 20_000


def share(hits: int, total: int) -> Estimate | None:
    if not total:
        return None
    low, high = wilson_interval(hits, total)
    return Estimate(value=hits / total, low=low, high=high)


def kappa(both: int, only_first: int, only_second: int, neither: int) -> Estimate | None:
    """Cohen's kappa of two raters who say yes or no. None if all their answers are the same.

    The interval is that of the Dirichlet posterior under Jeffreys' prior. Unlike a bootstrap's, it
    keeps a width when a few cases all agree.
    """
    counts = np.array([both, only_first, only_second, neither], float)
    if counts.sum() in (both, neither):
        return None
    value = float(_kappa(counts / counts.sum()))
    draws = np.random.default_rng(0).dirichlet(counts + 0.5, _DRAWS)
    low, high = np.quantile(_kappa(draws.T), (0.025, 0.975)).tolist()
    return Estimate(value=value, low=min(low, value), high=max(high, value))


def _kappa(shares: Floats) -> Floats:
    both, only_first, only_second, neither = shares
    first, second = both + only_first, both + only_second
    by_chance = first * second + (1 - first) * (1 - second)
    return np.asarray((both + neither - by_chance) / (1 - by_chance))
