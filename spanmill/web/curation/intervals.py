"""The geometry of a drawn confidence interval, in percent of a width whose middle is zero."""

from dataclasses import dataclass

from curation.contract.comparisons import EvaluatorResult

_REACH = 46


@dataclass(frozen=True)
class DrawnInterval:
    low: float
    estimate: float
    high: float


def interval(result: EvaluatorResult, peers: list[EvaluatorResult]) -> DrawnInterval | None:
    """Peers of the same name share a scale. A limit that is unknown runs to the edge."""
    if result["difference"] is None:
        return None
    alike = [peer for peer in peers if peer["name"] == result["name"]]
    extent = max(
        abs(x or 0) for peer in alike for x in (peer["low"], peer["difference"], peer["high"])
    )

    def place(value: float) -> float:
        return round(50 + _REACH * value / (extent or 1), 2)

    return DrawnInterval(
        0 if result["low"] is None else place(result["low"]),
        place(result["difference"]),
        100 if result["high"] is None else place(result["high"]),
    )
