"""Failure groups, totals and stats."""

from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Query

from collector.analysis.failures import find_failures
from collector.analysis.overview import project_overview, project_totals
from collector.analysis.stats import span_stats
from collector.api.addressing import PROJECT_PATH, optional_ns, selection_of
from collector.api.projects import project_info
from collector.api.wire import Json, one, page
from collector.contract.base import One, Page
from collector.contract.reports import (
    Failures,
    FailureSearch,
    Overview,
    OverviewSearch,
    ProjectTotals,
    Stats,
    StatsSearch,
)
from collector.store.finder import SpanFinder


def router(finder: SpanFinder) -> APIRouter:
    routes = APIRouter(tags=["reports"])

    @routes.get(f"{PROJECT_PATH}/failures")
    def failures(project: str, search: Annotated[FailureSearch, Query()]) -> Json[One[Failures]]:
        """Signals grouped by span name and cause. Each failure counts once, where it began."""
        chosen = selection_of(finder, project, search)
        found = find_failures(
            finder, chosen, search.limit, search.slices, search.sort, search.new_in
        )
        return one(found)

    @routes.get(f"{PROJECT_PATH}/overview")
    def overview(project: str, search: Annotated[OverviewSearch, Query()]) -> Json[One[Overview]]:
        """Volume, failures, latency and cost, in all and for each slice of time."""
        return one(project_overview(finder, selection_of(finder, project, search), search.slices))

    @routes.get(f"{PROJECT_PATH}/stats")
    def stats(project: str, search: Annotated[StatsSearch, Query()]) -> Json[One[Stats]]:
        """The matching spans grouped by any values, with failures, latency, cost and scores."""
        chosen = selection_of(finder, project, search)
        return one(span_stats(finder, chosen, search.by, search.scores, search.limit))

    @routes.get("/v1/project_totals")
    def totals(
        start_time: datetime | None = None, end_time: datetime | None = None
    ) -> Json[Page[list[ProjectTotals]]]:
        found = project_totals(finder, optional_ns(start_time), optional_ns(end_time))
        return page(
            [
                {**project_info(project), **sums, "warnings": warnings}
                for project, sums, warnings in found
            ]
        )

    return routes
