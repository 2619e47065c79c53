"""The page on which a project's signals are listed, added and turned off."""

from fastapi import APIRouter, Request, Response

from curation.services import Services
from spanmill.web.rendering import page_router, render
from spanmill.web.spans.scope import PROJECT, ProjectName


def router(services: Services) -> APIRouter:
    routes = page_router()

    @routes.get(f"{PROJECT}/signals")
    def list_signals(request: Request, project: ProjectName) -> Response:
        services.finder.project(project)
        signals = services.signals.all(project)
        return render(request, "spans/signals.html", project=project, signals=signals)

    return routes
