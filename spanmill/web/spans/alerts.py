"""A project's alerts, and the messages that one of them has sent."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from curation.alerts.service import Alerts
from spanmill.web.links import here
from spanmill.web.rendering import page_router, render
from spanmill.web.spans.scope import PROJECT, ProjectName

_MESSAGES_PER_PAGE = 20


def router(alerts: Alerts) -> APIRouter:
    pages = page_router()

    @pages.get(f"{PROJECT}/alerts")
    def list_alerts(
        request: Request,
        project: ProjectName,
        alert: str = "",
        cursor: Annotated[int | None, Query(ge=0, lt=2**63)] = None,
    ) -> Response:
        """The project need not exist, since an alert can wait for its first span."""
        own = [alerts.info(each) for each in alerts.all() if each.definition.project == project]
        chosen = next((each for each in own if each["name"] == alert), own[0] if own else None)
        messages, following = (
            alerts.history(chosen["name"], cursor, _MESSAGES_PER_PAGE) if chosen else ([], None)
        )
        return render(
            request,
            "spans/alerts.html",
            project=project,
            alerts=own,
            alert=chosen,
            messages=messages,
            first=here(request, cursor=None) if cursor else None,
            next=here(request, cursor=following) if following else None,
        )

    return pages
