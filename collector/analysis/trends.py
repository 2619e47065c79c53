"""Tells whether a failure is new, rising, steady, falling or has stopped.

The history is cut into periods that grow longer with age, newest first. A trend compares the
failures in the newest few periods with those before, for the traffic that each had. So the time
range of a report changes nothing, and neither does a quiet night or an unfinished hour.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from collector.contract.reports import Trend
from collector.model.durations import MINUTE_NS

PERIOD_AGES = tuple(
    minutes * MINUTE_NS for minutes in (1, 5, 15, 30, 60, 180, 360, 720, 1440, 2880, 5760, 10_080)
)
"""Where each period ends, before the newest span. One more period holds all that is older."""

# Signals are found a moment after their spans, so a shorter lull proves nothing.
_SHORTEST_LULL = PERIOD_AGES.index(15 * MINUTE_NS) + 1
# An absence counts when this many were due: chance alone gives that less than once in a hundred.
_EXPECTED_IF_PRESENT = 5
_LEAST_HISTORY_TRACES = 10
_LEAST_RATIO = 1.5
# In standard deviations. It is high because every group is tested at every period.
_LEAST_SURPRISE = 3.5
# Only the few periods after a rise are tested for its end, so less evidence will do.
_LEAST_SURPRISE_AFTER_A_RISE = 2.5


@dataclass(frozen=True)
class Traffic:
    """For each period, newest first."""

    traces: Sequence[float]
    control: Sequence[float]
    """A second measure, which must agree that there was a change.

    It is the traces without a failure, since a surge of one failure would else seem to dilute
    the others. Where hardly any trace is sound, it is the time.
    """

    @classmethod
    def of(cls, traces: Sequence[int], failed: Sequence[int], spans_ns: Sequence[int]) -> "Traffic":
        sound = [max(0, total - bad) for total, bad in zip(traces, failed, strict=True)]
        return cls(traces, sound if sum(sound) * 10 >= sum(traces) else spans_ns)


def trend_of(failed: Sequence[int], traffic: Traffic) -> tuple[Trend, float | None]:
    """The trend and the growth, from the traces that had the failure in each period."""
    seen = [period for period, count in enumerate(failed) if count]
    newest, oldest, total = seen[0], seen[-1] + 1, sum(failed)

    def due(absent: slice) -> float:
        """How many would have fallen in these periods, at the rate of those with the failure."""
        measures = (traffic.traces, traffic.control)
        return min(total * sum(m[absent]) / max(sum(m[newest:oldest]), 1) for m in measures)

    if newest >= _SHORTEST_LULL and due(slice(newest)) >= _EXPECTED_IF_PRESENT:
        return "stopped", 0.0
    history = sum(traffic.traces[oldest:])
    has_history = history >= max(_LEAST_HISTORY_TRACES, sum(traffic.traces) / 3)
    if has_history or due(slice(oldest, None)) >= _EXPECTED_IF_PRESENT:
        return "new", None
    growth = _latest_change(failed, traffic)
    if growth is None:
        return "steady", None
    return "rising" if growth > 1 else "falling", growth


def _latest_change(
    failed: Sequence[int], traffic: Traffic, least_surprise: float = _LEAST_SURPRISE
) -> float | None:
    """Splits the history where it changed most clearly, then looks for a later change."""
    changes = []
    for cut in range(1, len(failed)):
        surprise, ratio = _compare(failed, traffic.traces, cut)
        control_surprise, control_ratio = _compare(failed, traffic.control, cut)
        rose = min(ratio, control_ratio) >= _LEAST_RATIO
        fell = max(ratio, control_ratio) <= 1 / _LEAST_RATIO and cut >= _SHORTEST_LULL
        if (rose or fell) and min(surprise, control_surprise) >= least_surprise:
            changes.append((surprise, cut, ratio))
    if not changes:
        return None
    _, cut, ratio = max(changes)
    needed = _LEAST_SURPRISE_AFTER_A_RISE if ratio > 1 else _LEAST_SURPRISE
    later = _latest_change(failed[:cut], traffic, needed)
    return later if later is not None and (later > 1) != (ratio > 1) else ratio


def _compare(failed: Sequence[int], traffic: Sequence[float], cut: int) -> tuple[float, float]:
    """A G-test of equal rates on both sides of the cut, as a z-score, and the rates' ratio."""
    counts = sum(failed[:cut]), sum(failed[cut:])
    if not any(counts) or not any(traffic[: len(failed)]):
        return 0, 1
    # The halves keep a side without traffic, or without failures, from dividing by zero.
    sizes = sum(traffic[:cut]) or 0.5, sum(traffic[cut : len(failed)]) or 0.5
    rate = sum(counts) / sum(sizes)
    g = 2 * sum(n * math.log(n / (rate * size)) for n, size in zip(counts, sizes, strict=True) if n)
    return math.sqrt(max(g, 0)), (counts[0] / sizes[0]) / ((counts[1] or 0.5) / sizes[1])
