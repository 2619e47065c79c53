"""The geometry of charts. The `chart` macro draws it, in a box of 100 by 100 that stretches."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Literal

from markupsafe import Markup

from spanmill.web import formats

_X_LABELS = 4
_DOTTED_POSITIONS = 12


@dataclass(frozen=True)
class Series:
    name: str
    values: Sequence[float | None]
    tone: str = "accent"
    """accent, danger, success, warning, teal, violet or muted."""


@dataclass(frozen=True)
class Chart:
    title: str
    kind: Literal["bars", "lines"]
    """Bars of later series are drawn in front of earlier ones, so list a whole before its part."""
    labels: Sequence[str]
    """One for each position along the x axis."""
    series: Sequence[Series]
    format: Callable[[float | None], str] = formats.compact
    links: Sequence[str] = ()
    """Where a click on each position leads."""
    headings: Sequence[str] = ()
    """For each position's tooltip, where its label says too little."""

    @property
    def y_ticks(self) -> list[float]:
        """Three round values, from the top down."""
        values = [v for s in self.series for v in s.values if v is not None and math.isfinite(v)]
        low, high = _round_up(-min([0, *values])), _round_up(max([0, *values]))
        if low:
            return [max(low, high), 0, -max(low, high)]
        top = high or (1 if self.format is formats.percent else 2)
        return [top, top / 2, 0]

    @property
    def x_ticks(self) -> list[tuple[float, str]]:
        step = math.ceil(len(self.labels) / _X_LABELS) or 1
        return [
            (self._x(n), self.labels[n]) for n in range((step - 1) // 3, len(self.labels), step)
        ]

    def path(self, series: Series) -> str:
        if self.kind == "bars":
            return _bars(self._heights(series.values), self._heights([0])[0] or 0)
        return "".join(f"M{'L'.join(run)}" for run in self._runs(series))

    def dots(self, series: Series) -> str:
        """Marks the values that no line reaches, and every value when there are few."""
        runs = self._runs(series) if self.kind == "lines" else []
        few = len(self.labels) <= _DOTTED_POSITIONS
        return "".join(f"M{point}h0" for run in runs if few or len(run) == 1 for point in run)

    def _runs(self, series: Series) -> list[list[str]]:
        runs = groupby(enumerate(self._heights(series.values)), lambda point: point[1] is None)
        return [[f"{self._x(n):.2f},{y:.2f}" for n, y in run] for gap, run in runs if not gap]

    def _heights(self, values: Sequence[float | None]) -> list[float | None]:
        top, _, bottom = self.y_ticks
        return [
            None
            if value is None or not math.isfinite(value)
            else 100 * (top - value) / (top - bottom)
            for value in values
        ]

    def _x(self, position: int) -> float:
        return 100 * (position + 0.5) / len(self.labels)


def sparkline(values: Sequence[float], label: str, tone: str = "accent") -> Markup:
    top = max(values, default=0) or 1
    # The least count still shows beside the greatest.
    heights = [100 - max(100 * value / top, 8) if value else None for value in values]
    return Markup(
        '<svg class="sparkline tone-{}" viewBox="0 0 100 100" preserveAspectRatio="none" '
        'role="img" aria-label="{}"><path d="{}"/></svg>'
    ).format(tone, label, _bars(heights, 100))


def _bars(heights: Sequence[float | None], base: float) -> str:
    slot = 100 / max(len(heights), 1)
    return "".join(
        f"M{(n + 0.12) * slot:.2f},{base:.2f}V{y:.2f}h{slot * 0.76:.2f}V{base:.2f}z"
        for n, y in enumerate(heights)
        if y is not None
    )


def _round_up(value: float) -> float:
    if value < 1e-300:
        return 0
    power = 10.0 ** math.floor(math.log10(value))
    return next(step * power for step in (1, 2, 3, 4, 6, 8, 10, 20) if step * power >= value)
