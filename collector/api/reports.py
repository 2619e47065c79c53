"""Failure groups, and totals for projects."""

from datetime import datetime
from typing import Annotated, Any

from fastapi import APIRouter, Query

from collector.analysis.failures import FailureGroup, find_failures
from collector.analysis.overview import Totals, project_overview, project_totals
from collector.analysis.timeline import Timeline
from collector.api.addressing import PROJECT_PATH, optional_ns, selection
from collector.api.projects import project_json
from collector.api.traces import usage_json
from collector.api.wire import Json, iso_time, one, page
from collector.store.finder import SpanFinder

Slices = Annotated[int, Query(ge=2, le=500)]


def router(finder: SpanFinder) -> APIRouter:
    routes = APIRouter(tags=["reports"])

    @routes.get(f"{PROJECT_PATH}/failures")
    def failures(
        project: str,
        where: str = "",
        start_time: datetime | None = None,
        end_time: datetime | None = None,
        limit: Annotated[int, Query(ge=1, le=1000)] = 50,
        slices: Slices = 24,
    ) -> Json:
        """Failed spans grouped by name, exception type and masked message, the largest first."""
        chosen = selection(finder, project, where, start_time, end_time)
        found = find_failures(finder, chosen, limit, slices)
        groups = list(map(_group, found.groups))
        return one(vars(found) | {"groups": groups, "timeline": _timeline(found.timeline)})

    @routes.get(f"{PROJECT_PATH}/overview")
    def overview(
        project: str,
        where: str = "",
        start_time: datetime | None = None,
        end_time: datetime | None = None,
        slices: Slices = 60,
    ) -> Json:
        """Volume, errors, latency and cost, in all and for each slice of time."""
        chosen = selection(finder, project, where, start_time, end_time)
        found = project_overview(finder, chosen, slices)
        return one(
            {
                "totals": _totals(found.totals),
                "timeline": _timeline(found.timeline),
                "series": list(map(_totals, found.series)),
                "warnings": found.warnings,
            }
        )

    @routes.get("/v1/project_totals")
    def totals(start_time: datetime | None = None, end_time: datetime | None = None) -> Json:
        found = project_totals(finder, optional_ns(start_time), optional_ns(end_time))
        return page([project_json(project) | _totals(sums) for project, sums in found.items()])

    return routes


def _timeline(timeline: Timeline) -> dict[str, Any]:
    return {
        "start_time": iso_time(timeline.start),
        "slice_seconds": timeline.width // 10**9,
        "slices": timeline.count,
    }


def _group(group: FailureGroup) -> dict[str, Any]:
    return vars(group) | _first_and_last(group)


def _totals(totals: Totals) -> dict[str, Any]:
    plain = {name: value for name, value in vars(totals).items() if name != "usage"}
    return (
        plain
        | _first_and_last(totals)
        | usage_json(totals.usage)
        | {"error_rate": totals.error_rate}
    )


def _first_and_last(item: FailureGroup | Totals) -> dict[str, str | None]:
    times = {"first_time": item.first_time, "last_time": item.last_time}
    return {name: None if time is None else iso_time(time) for name, time in times.items()}
