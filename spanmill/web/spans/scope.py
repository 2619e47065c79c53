"""What a page's address asks about: a project, a filter and a time range."""

import time
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Literal

from fastapi import Depends, Query

from collector.analysis.selection import Selection, columns
from collector.api.wire import epoch_ns, iso_time
from collector.model.durations import DAY_NS, HOUR_NS
from collector.query import select
from collector.store.finder import SpanFinder

PROJECT = "/projects/{project:path}"

Preset = Literal["1h", "24h", "7d", "30d", "all"]
_LENGTHS: dict[Preset, int] = {
    "1h": HOUR_NS,
    "24h": DAY_NS,
    "7d": 7 * DAY_NS,
    "30d": 30 * DAY_NS,
}
_DEFAULTS: tuple[Preset, ...] = ("1h", "24h", "7d")


@dataclass(frozen=True)
class TimeRange:
    preset: Preset | None
    """None between two chosen times."""
    since: int | None = None
    until: int | None = None

    @property
    def query(self) -> dict[str, str | None]:
        """What carries it to another page."""
        if self.preset:
            return {"range": self.preset}
        bounds = {"from": self.since, "to": self.until}
        return {name: iso_time(bound) for name, bound in bounds.items() if bound is not None}

    def selection(self, project: str, where: str = "") -> Selection:
        return Selection(project, where, self.since, self.until)


@dataclass
class _AskedRange:
    range: Preset | None = None
    since: Annotated[datetime | None, Query(alias="from")] = None
    until: Annotated[datetime | None, Query(alias="to")] = None

    def resolve(self, finder: SpanFinder, project: str | None) -> TimeRange:
        if self.since or self.until:
            since, until = (epoch_ns(at) if at else None for at in (self.since, self.until))
            return TimeRange(None, since, until)
        # A whole second, so that the range can be spelled exactly in a filter.
        now = int(time.time()) * 10**9
        preset = self.range or _fitting_preset(finder, project, now)
        return TimeRange(preset, now - _LENGTHS[preset] if preset in _LENGTHS else None)


def _fitting_preset(finder: SpanFinder, project: str | None, now: int) -> Preset:
    """The shortest that holds every span, up to a week. All time, if that week is empty."""
    wanted = columns(first="min(start_time)", last="max(start_time)")
    first, last = finder.select(select.Query(project, None, wanted)).to_pylist()[0].values()
    if last is None or last < now - _LENGTHS["7d"]:
        return "all"
    return next((preset for preset in _DEFAULTS if first >= now - _LENGTHS[preset]), "7d")


def _project_name(project: str, named: str = "") -> str:
    """`named` carries the few names that a path cannot. See `links.project_url`."""
    return named or project


AskedRange = Annotated[_AskedRange, Depends()]
ProjectName = Annotated[str, Depends(_project_name)]
