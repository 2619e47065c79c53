"""The Start page, and a project's charts."""

import re
from collections.abc import Callable

from fastapi import APIRouter
from starlette.requests import Request
from starlette.responses import Response

from collector.analysis.overview import Overview, Totals, project_overview
from collector.analysis.selection import columns
from collector.api.wire import Json
from collector.otlp.tally import Tally
from collector.query.select import Query
from collector.store.finder import SpanFinder
from collector.store.interface import DEFAULT_PROJECT
from spanmill.web import formats
from spanmill.web.charts import Chart, Series
from spanmill.web.links import project_url
from spanmill.web.rendering import page_router, render
from spanmill.web.spans.scope import PROJECT, AskedRange, ProjectName, TimeRange

_DAY = 86_400 * 10**9
_EXPERIMENT_PROJECT = re.compile("Experiment-[0-9a-f]{24}")


def router(finder: SpanFinder, tally: Tally) -> APIRouter:
    routes = page_router()

    @routes.get("/")
    def start(request: Request, asked: AskedRange) -> Response:
        wanted = columns("project", last="max(start_time)")
        rows = finder.store.select(Query(None, None, wanted, group_by=["project"])).to_pylist()
        last_times = {row["project"]: row["last"] for row in rows}
        if not last_times:
            return render(request, "spans/welcome.html", problems=tally.problems())
        projects = [
            project
            for project in finder.store.projects()
            if project.name in last_times or project.name != DEFAULT_PROJECT
        ]
        projects.sort(key=lambda project: -last_times.get(project.name, 0))
        of_experiments = [p for p in projects if _EXPERIMENT_PROJECT.fullmatch(p.name)]
        return render(
            request,
            "spans/start.html",
            projects=[p for p in projects if not _EXPERIMENT_PROJECT.fullmatch(p.name)],
            of_experiments=of_experiments,
            last_times=last_times,
            time_range=asked.resolve(finder, None),
            problems=tally.problems(),
        )

    @routes.get("/arrivals")
    def arrivals() -> Response:
        """Changes when the empty Start page has something new to show."""
        has_spans = finder.locate(None, limit=1).num_rows > 0
        return Json({"spans": has_spans, "problems": len(tally.problems())})

    @routes.get(f"{PROJECT}/overview")
    def overview(request: Request, project: ProjectName, asked: AskedRange) -> Response:
        return render(
            request,
            "spans/overview.html",
            project=finder.project(project).name,
            time_range=asked.resolve(finder, project),
        )

    @routes.get(f"{PROJECT}/charts")
    def charts(request: Request, project: ProjectName, asked: AskedRange) -> Response:
        found = project_overview(finder, asked.resolve(finder, project).selection(project), 48)
        drawn = _charts(project, found)
        return render(
            request, "spans/charts.html", project=project, totals=found.totals, charts=drawn
        )

    return routes


def _charts(project: str, overview: Overview) -> dict[str, Chart]:
    timeline = overview.timeline
    days = timeline.width * timeline.count / _DAY
    labels = [formats.time(start, "day" if days > 3 else "clock") for start in timeline.starts]
    headings = [formats.time(start, "minute") for start in timeline.starts]
    slices = [TimeRange(None, start, start + timeline.width).query for start in timeline.starts]

    def series(name: str, tone: str, read: Callable[[Totals], float | None]) -> Series:
        return Series(name, list(map(read, overview.series)), tone)

    def links(page: str, **query: str) -> list[str]:
        return [project_url(project, page, **query, **window) for window in slices]

    volume = [
        series("Spans", "accent", lambda totals: totals.spans),
        series("Failed", "danger", lambda totals: totals.errors),
    ]
    errors = [series("Failed spans", "danger", lambda totals: totals.error_rate)]
    latency = [
        series("p50", "teal", lambda totals: totals.p50_ms),
        series("p95", "accent", lambda totals: totals.p95_ms),
        series("p99", "warning", lambda totals: totals.p99_ms),
    ]
    cost = [series("Cost", "teal", lambda totals: totals.usage.cost)]
    spans, slowest = links("spans"), links("spans", where="parent_id is None", sort="slowest")
    return {
        "volume": Chart("Volume", "bars", labels, volume, formats.compact, spans, headings),
        "errors": Chart(
            "Error rate", "lines", labels, errors, formats.percent, links("failures"), headings
        ),
        "latency": Chart("Latency", "lines", labels, latency, formats.duration, slowest, headings),
        "cost": Chart("Cost", "bars", labels, cost, formats.money, spans, headings),
    }
