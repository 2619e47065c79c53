"""The Start page, and a project's charts."""

from collections.abc import Callable
from datetime import datetime

from fastapi import APIRouter
from starlette.requests import Request
from starlette.responses import Response

from collector.analysis.overview import last_span_times, project_overview
from collector.analysis.projects import is_of_experiment
from collector.analysis.selection import Selection, literal
from collector.analysis.stats import span_stats
from collector.api.addressing import Repeated
from collector.api.wire import Json, epoch_ns
from collector.contract.reports import Overview, SpanTotals
from collector.model.durations import DAY_NS
from collector.otlp.tally import Tally
from collector.query.language.catalog import Catalog
from collector.store.finder import SpanFinder
from collector.store.interface import DEFAULT_PROJECT
from spanmill.web import formats
from spanmill.web.charts import Chart, Series
from spanmill.web.links import project_url
from spanmill.web.rendering import page_router, render
from spanmill.web.spans.filter_box import filter_values, redirect_for
from spanmill.web.spans.scope import PROJECT, AskedRange, ProjectName, TimeRange


def router(finder: SpanFinder, tally: Tally) -> APIRouter:
    routes = page_router()

    @routes.get("/")
    def start(request: Request, asked: AskedRange) -> Response:
        last_times = last_span_times(finder)
        if not last_times:
            return render(request, "spans/welcome.html", problems=tally.problems())
        projects = [
            project
            for project in finder.projects()
            if project.name in last_times or project.name != DEFAULT_PROJECT
        ]
        projects.sort(key=lambda project: -last_times.get(project.name, 0))
        of_experiments = [p for p in projects if is_of_experiment(p)]
        return render(
            request,
            "spans/start.html",
            projects=[p for p in projects if not is_of_experiment(p)],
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
    def overview(
        request: Request,
        project: ProjectName,
        asked: AskedRange,
        where: str = "",
        by: str = "",
        then: str = "",
        score: str = "",
    ) -> Response:
        values = filter_values(finder, project, where, asked.resolve(finder, project))
        if values["problem"] and (elsewhere := redirect_for(request, finder, project, where)):
            return elsewhere
        catalog = finder.catalog(project)
        return render(
            request,
            "spans/overview.html",
            by=by,
            then=then,
            score=score,
            suggestions=_split_suggestions(catalog),
            annotation_names=sorted(catalog.annotation_names),
            **values,
        )

    @routes.get(f"{PROJECT}/charts")
    def charts(
        request: Request, project: ProjectName, asked: AskedRange, where: str = ""
    ) -> Response:
        time_range = asked.resolve(finder, project)
        found = project_overview(finder, time_range.selection(project, where), 48)
        untimed = Selection(project, where)
        return render(
            request,
            "spans/charts.html",
            project=project,
            where=where,
            charts=_charts(untimed, found),
            signal_filters={
                name: untimed.as_filter(f"{literal(name)} in signals") for name in found["signals"]
            },
            time_range=time_range,
            **found,
        )

    @routes.get(f"{PROJECT}/stats")
    def stats(
        request: Request,
        project: ProjectName,
        asked: AskedRange,
        by: Repeated,
        score: Repeated,
        where: str = "",
    ) -> Response:
        time_range = asked.resolve(finder, project)
        chosen = time_range.selection(project, where)
        return render(
            request,
            "spans/stats.html",
            project=project,
            by=by,
            scores=score,
            time_range=time_range,
            range_suffix=f" and {time_range.selection(project).as_filter()}",
            **span_stats(finder, chosen, by, score),
        )

    return routes


def _split_suggestions(catalog: Catalog) -> list[str]:
    """The usual values to split by, and then the project's other plain attributes."""
    plain = [key for key in catalog.attribute_keys if all(map(str.isidentifier, key.split(".")))]
    resource = [f"resource[{key!r}]" for key in sorted(catalog.resource_keys)]
    usual = ["llm.model_name", "name", "span_kind", "signals", "hour", "day"]
    return list(dict.fromkeys([*usual, *resource, *sorted(plain)]))[:200]


def _charts(selection: Selection, overview: Overview) -> dict[str, Chart]:
    timeline = overview["timeline"]
    first, width = (
        epoch_ns(datetime.fromisoformat(timeline["start_time"])),
        timeline["slice_seconds"] * 10**9,
    )
    starts = range(first, first + width * timeline["slices"], width)
    labels = [
        formats.time(start, "day" if width * len(starts) > 3 * DAY_NS else "clock")
        for start in starts
    ]
    headings = [formats.time(start, "minute") for start in starts]
    slices = [TimeRange(None, start, start + width).query for start in starts]

    def series(name: str, tone: str, read: Callable[[SpanTotals], float | None]) -> Series:
        return Series(name, list(map(read, overview["series"])), tone)

    def links(page: str, *conditions: str, **query: str) -> list[str]:
        query["where"] = selection.as_filter(*conditions)
        return [project_url(selection.project, page, **query, **window) for window in slices]

    volume = [
        series("Spans", "accent", lambda totals: totals["spans"]),
        series("Errors", "danger", lambda totals: totals["errors"]),
    ]
    raised = formats.percent(overview["totals"]["exception_rate"])
    errors = [
        series("Signal", "danger", lambda totals: totals["failure_rate"]),
        series(f"Exception {raised}", "warning", lambda totals: totals["exception_rate"]),
    ]
    latency = [
        series("p50", "teal", lambda totals: totals["p50_ms"]),
        series("p95", "accent", lambda totals: totals["p95_ms"]),
        series("p99", "warning", lambda totals: totals["p99_ms"]),
    ]
    cost = [series("Cost", "teal", lambda totals: totals["cost"])]
    spans, slowest = links("spans"), links("spans", "parent_id is None", sort="slowest")
    return {
        "volume": Chart("Volume", "bars", labels, volume, formats.compact, spans, headings),
        "errors": Chart(
            "Failing", "lines", labels, errors, formats.percent, links("failures"), headings
        ),
        "latency": Chart("Latency", "lines", labels, latency, formats.duration, slowest, headings),
        "cost": Chart("Cost", "bars", labels, cost, formats.money, spans, headings),
    }
