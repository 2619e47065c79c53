"""Paired significance tests, each with its matching confidence interval.

Because the interval comes from the test, it leaves out zero exactly when the test is significant.
"""

import functools
import math
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]

_SEED = 0
_DRAW_BITS = range(13, 19)
_ROUNDING = 1e-12
_BYTE_BITS = (np.arange(256)[:, None] >> np.arange(8) & 1).astype(float)


@dataclass(frozen=True)
class PairedTest:
    low: float
    high: float
    """Limits of the mean difference. They are infinite when there are too few pairs."""
    p_value: float
    """Two-sided, and not corrected for other tests."""


def changes_needed(alpha: float) -> int:
    """The fewest changes, all one way, that either test can find significant."""
    return math.floor(-math.log2(alpha / 2)) + 1


def differences(baseline: Floats, candidate: Floats) -> Floats:
    """Without the crumbs that averaging leaves between equal scores."""
    equal = np.isclose(candidate, baseline, rtol=_ROUNDING, atol=0)
    return np.where(equal, 0.0, candidate - baseline)


@functools.lru_cache(maxsize=4096)
def exact_test(rose: int, fell: int, pairs: int, alpha: float) -> PairedTest:
    """McNemar's exact test, for pass/fail scores."""
    low, p_rise = _lower_limit(rose, fell, pairs, alpha / 2)
    high, p_fall = _lower_limit(fell, rose, pairs, alpha / 2)
    return PairedTest(low, 0.0 - high, min(1.0, 2 * min(p_rise, p_fall)))


def _lower_limit(rose: int, fell: int, pairs: int, tail: float) -> tuple[float, float]:
    """The lower limit of the difference, and the one-sided p-value for a rise.

    The difference is (share of pairs that changed) * (2 * share of changes that rose - 1). Each
    share has a Clopper-Pearson beta distribution, and the limit is a quantile of that product.
    At zero the first share drops out, which leaves the exact test.
    """
    from scipy import optimize, special

    changed = rose + fell
    p_value = float(special.betainc(rose, fell + 1, 0.5)) if rose else 1.0
    significant = p_value < tail
    normal_scores = np.linspace(-5, 5, 201)
    weights = np.exp(-(normal_scores**2) / 2)
    levels = special.ndtr(normal_scores) if rose else np.array([1 - tail])
    if significant:
        shares = special.betaincinv(changed, pairs - changed + 1, levels)
    elif changed < pairs:
        shares = special.betaincinv(changed + 1, pairs - changed, levels)
    else:
        shares = np.ones_like(levels)
    if not rose:
        return -float(shares[0]), p_value

    def excess(limit: float) -> float:
        if limit == 0:
            return p_value - tail
        below = special.betainc(rose, fell + 1, np.clip((1 + limit / shares) / 2, 0, 1))
        return float(np.average(below, weights=weights)) - tail

    if significant:
        return max(optimize.brentq(excess, 0, 1, xtol=1e-9), 1e-9), p_value
    return optimize.brentq(excess, -1, 0, xtol=1e-9), p_value


def permutation_test(deltas: Floats, alpha: float) -> PairedTest:
    """The sign-flip test of the mean difference.

    Flipping a subset's signs raises the mean exactly when the subset's own mean is below zero. So
    one set of subset means gives both the p-value and, as its quantiles, the interval.
    """
    tail = alpha / 2
    bits = int(np.clip(math.ceil(math.log2(32 / tail)), _DRAW_BITS[0], _DRAW_BITS[-1]))
    sums, sizes = _subsets(deltas, bits)
    sums[np.abs(sums) <= _ROUNDING * np.abs(deltas).sum()] = 0
    means = sums / np.maximum(sizes, 1)
    rank = math.ceil(tail * len(means)) - 1
    # The empty subset is the data as observed, which counts against significance on both sides.
    low = np.partition(np.where(sizes, means, -np.inf), rank)[rank]
    high = np.partition(np.where(sizes, means, np.inf), -1 - rank)[-1 - rank]
    p_value = 2 * min(np.mean(sums <= 0), np.mean(sums >= 0))
    return PairedTest(float(low), float(high), min(1.0, float(p_value)))


def _subsets(deltas: Floats, bits: int) -> tuple[Floats, NDArray[np.int64]]:
    """The sums and sizes of 2**bits subsets: all of them if that is enough, else a seeded sample.

    One random byte picks among eight values at once, and memory does not grow with the data.
    """
    random, draws = np.random.default_rng(_SEED), 2**bits
    changed = np.sort(deltas[deltas != 0])
    sums = np.zeros(draws)
    sizes = random.binomial(len(deltas) - len(changed), 0.5, draws)
    for start in range(0, len(changed), 8):
        values = changed[start : start + 8]
        if len(changed) <= bits:
            picks = (np.arange(draws) >> start).astype(np.uint8)
        else:
            picks = random.bit_generator.random_raw(draws // 8).view(np.uint8)
        picks &= 2 ** len(values) - 1
        picks[0] = 0
        sums += (_BYTE_BITS[:, : len(values)] @ values).take(picks)
        sizes += np.bitwise_count(picks)
    return sums, sizes
