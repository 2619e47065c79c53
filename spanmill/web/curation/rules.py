"""The rules that fill a dataset, and what one of them has added."""

from fastapi import APIRouter, Request, Response

from curation.services import Services
from spanmill.web.curation.frame import frame_of
from spanmill.web.curation.paging import Position, by_cursor
from spanmill.web.rendering import page_router, render

_RUNS_PER_PAGE = 30


def router(services: Services) -> APIRouter:
    pages, rules = page_router(), services.rules

    @pages.get("/datasets/{dataset}/rules")
    def list_rules(
        request: Request, dataset: str, rule: str = "", cursor: Position = 0
    ) -> Response:
        frame = frame_of(services.datasets, dataset)
        own = rules.all(frame.dataset.id)
        # A name that is not here shows no rule, so that no button acts on another one.
        chosen = next((one for one in own if one.name == rule or not rule), None)
        runs = rules.history(chosen.name, cursor or None, _RUNS_PER_PAGE + 1) if chosen else []
        shown = runs[:_RUNS_PER_PAGE]
        return render(
            request,
            "datasets/rules.html",
            frame=frame,
            rules=own,
            rule=chosen,
            asked_for=rule,
            warnings={one.id: rules.warnings(one) for one in own},
            lag=rules.lag(chosen) if chosen else 0,
            runs=shown,
            pager=by_cursor(request, len(runs) > len(shown) and shown[-1].id),
        )

    return pages
