"""The Failures and Spans pages, and what their filter box and dialog ask the server."""

from collections import defaultdict

from fastapi import APIRouter
from starlette.requests import Request
from starlette.responses import Response

from collector.analysis.failures import find_failures
from collector.api.wire import Json
from collector.contract.reports import FailureOrder
from collector.model.schema import SPAN_KINDS, STATUS_CODES
from collector.query.language.parse import FIELD_DESCRIPTIONS, FUNCTION_DESCRIPTIONS
from curation.contract.promotions import Promotion
from curation.services import Services
from spanmill.web.rendering import page_router, render
from spanmill.web.spans.filter_box import check, check_while_typing, filter_values, redirect_for
from spanmill.web.spans.rows import Sort, span_rows
from spanmill.web.spans.scope import PROJECT, AskedRange, ProjectName
from spanmill.web.spans.span_signals import signals_by

_COMPLETED_KEYS = 5000


def router(services: Services) -> APIRouter:
    routes = page_router()
    finder = services.finder

    @routes.get(f"{PROJECT}/failures")
    def failures(
        request: Request,
        project: ProjectName,
        asked: AskedRange,
        where: str = "",
        sort: FailureOrder = "count",
        new_in: str = "",
    ) -> Response:
        time_range = asked.resolve(finder, project)
        values = filter_values(finder, project, where, time_range)
        if values["problem"] and (elsewhere := redirect_for(request, finder, project, where)):
            return elsewhere
        new_in_problem = check(finder, project, new_in)["problem"]
        if not (values["problem"] or new_in_problem):
            chosen = time_range.selection(project, where)
            values["failures"] = find_failures(finder, chosen, 100, sort=sort, new_in=new_in)
        values |= {"sort": sort, "new_in": new_in, "new_in_problem": new_in_problem}
        return render(request, "spans/failures.html", **values)

    @routes.get(f"{PROJECT}/spans")
    def spans(
        request: Request,
        project: ProjectName,
        asked: AskedRange,
        where: str = "",
        sort: Sort = "newest",
        after: str = "",
        before: str = "",
    ) -> Response:
        time_range = asked.resolve(finder, project)
        values = filter_values(finder, project, where, time_range)
        if values["problem"] and (elsewhere := redirect_for(request, finder, project, where)):
            return elsewhere
        if not values["problem"]:
            condition, _ = time_range.selection(project, where).resolve(finder)
            rows = span_rows(finder, project, condition, sort, before or after, bool(before))
            ids = [row["span_id"] for row in rows.items]
            annotations = defaultdict(list)
            for annotation in finder.annotations(project, "span", ids):
                annotations[annotation.target_id].append(annotation)
            holders = services.datasets.links.holders(ids)
            trace_ids = {row["trace_id"] for row in rows.items}
            values["signals"] = signals_by("span_id", services, project, trace_ids)
            values |= {"rows": rows, "annotations": annotations, "holders": holders}
        bounded = time_range.selection(project, where).as_filter()
        return render(request, "spans/spans.html", sort=sort, bounded_where=bounded, **values)

    @routes.get(f"{PROJECT}/count")
    def count(request: Request, project: ProjectName, where: str = "") -> Response:
        matched = finder.count(project, finder.filter(project, where).condition)
        return render(request, "spans/count.html", matched=matched)

    @routes.get(f"{PROJECT}/check")
    def check_filter(project: ProjectName, where: str = "") -> Response:
        return Json(check_while_typing(finder, project, where))

    @routes.get(f"{PROJECT}/names")
    def names(project: ProjectName) -> Response:
        catalog = finder.catalog(project)
        shortest = sorted(catalog.attribute_keys, key=lambda key: (len(key), key))
        return Json(
            {
                "fields": FIELD_DESCRIPTIONS,
                "functions": FUNCTION_DESCRIPTIONS,
                "attributes": shortest[:_COMPLETED_KEYS],
                "resource": sorted(catalog.resource_keys),
                "annotations": sorted(catalog.annotation_names),
                "datasets": [dataset.name for dataset in services.datasets.page(limit=1000)],
                "values": {
                    "span_kind": SPAN_KINDS,
                    "status_code": STATUS_CODES,
                    "llm.model_name": sorted({key.split("|", 1)[-1] for key in catalog.models}),
                },
            }
        )

    @routes.post("/promotion-preview")
    def preview(request: Request, promotion: Promotion) -> Response:
        report = services.promoter.preview(promotion)
        return render(request, "spans/preview.html", report=report, dataset=promotion.dataset)

    return routes
