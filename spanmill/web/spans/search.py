"""The Failures and Spans pages, and what their filter box and dialog ask the server."""

from collections import defaultdict
from typing import Any

from fastapi import APIRouter
from starlette.requests import Request
from starlette.responses import Response

from collector.analysis.failures import find_failures
from collector.api.wire import Json
from collector.contract.reports import FailureOrder
from collector.errors import FilterError, InvalidInputError, NotFoundError, TooLargeError
from collector.model.schema import SPAN_KINDS, STATUS_CODES
from collector.query.language.parse import FIELD_DESCRIPTIONS, FUNCTION_DESCRIPTIONS
from curation.contract.promotions import Promotion
from curation.services import Services
from spanmill.web.rendering import page_router, render
from spanmill.web.spans.rows import Sort, span_rows
from spanmill.web.spans.scope import PROJECT, AskedRange, ProjectName, TimeRange

_COMPLETED_KEYS = 5000


def router(services: Services) -> APIRouter:
    routes = page_router()
    finder = services.finder

    def check(project: str, where: str) -> dict[str, Any]:
        """A wrong filter is no error page: it stays in its box, underlined."""
        try:
            return {"problem": None, "warnings": finder.filter(project, where).warnings}
        except FilterError as error:
            problem = {"message": f"{error} {error.hint}", "start": error.start, "end": error.end}
        except (InvalidInputError, NotFoundError, TooLargeError) as error:
            problem = {"message": str(error), "start": 0, "end": len(where)}
        return {"problem": problem, "warnings": ()}

    def shared(project: str, where: str, time_range: TimeRange) -> dict[str, Any]:
        name = finder.project(project).name
        return {"project": name, "where": where, "time_range": time_range, **check(name, where)}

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
        values = shared(project, where, time_range)
        new_in_problem = check(project, new_in)["problem"]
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
        values = shared(project, where, time_range)
        if not values["problem"]:
            condition, _ = time_range.selection(project, where).resolve(finder)
            rows = span_rows(finder, project, condition, sort, before or after, bool(before))
            ids = [row["span_id"] for row in rows.items]
            annotations = defaultdict(list)
            for annotation in finder.store.annotations("span", ids):
                annotations[annotation.target_id].append(annotation)
            holders = services.datasets.links.holders(ids)
            values |= {"rows": rows, "annotations": annotations, "holders": holders}
        bounded = time_range.selection(project, where).as_filter()
        return render(request, "spans/spans.html", sort=sort, bounded_where=bounded, **values)

    @routes.get(f"{PROJECT}/count")
    def count(request: Request, project: ProjectName, where: str = "") -> Response:
        matched = finder.count(project, finder.filter(project, where).condition)
        return render(request, "spans/count.html", matched=matched)

    @routes.get(f"{PROJECT}/check")
    def check_filter(project: ProjectName, where: str = "") -> Response:
        return Json(check(project, where))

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
