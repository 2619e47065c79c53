"""Equal slices of time, for charts and trends."""

import time
from dataclasses import dataclass

from collector.analysis.selection import Selection, iso_time
from collector.contract.reports import TimeSlices
from collector.model.durations import DAY_NS, HOUR_NS, MINUTE_NS
from collector.query.language.parse import expr
from collector.query.language.tree import Node

_ROUND_WIDTHS = (
    *(seconds * 10**9 for seconds in (1, 2, 5, 10, 15, 30)),
    *(minutes * MINUTE_NS for minutes in (1, 2, 5, 10, 15, 30)),
    *(hours * HOUR_NS for hours in (1, 2, 3, 6, 12)),
    *(days * DAY_NS for days in (1, 2, 7, 14, 30, 90, 365, 3650, 36_500)),
)


@dataclass(frozen=True)
class Timeline:
    start: int
    width: int
    count: int

    @classmethod
    def over(cls, selection: Selection, first: int, last: int, most: int) -> "Timeline":
        """At most `most` slices of a round width.

        They cover the selection's time range, or else the data from `first` to `last`.
        """
        if selection.since is not None:
            first, last = max(0, selection.since), max(last, time.time_ns())
        if selection.until is not None:
            last = selection.until - 1
        last = max(first, last)
        fitting = (width for width in _ROUND_WIDTHS if last // width - first // width < most)
        width = next(fitting, _ROUND_WIDTHS[-1])
        return cls(first // width * width, width, last // width - first // width + 1)

    @property
    def starts(self) -> range:
        return range(self.start, self.start + self.width * self.count, self.width)

    def described(self) -> TimeSlices:
        seconds = self.width // 10**9
        return {"start_time": iso_time(self.start), "slice_seconds": seconds, "slices": self.count}

    def slice_start(self) -> Node:
        """Which of `starts` a span falls under."""
        return expr("bucket(start_time, width)", width=self.width)
