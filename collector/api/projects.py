"""Projects, and the version that Phoenix's client asks for."""

from typing import Any

from fastapi import APIRouter
from pydantic import BaseModel
from starlette.responses import PlainTextResponse, Response

from collector.analysis import projects
from collector.analysis.paging import cursor_at, cursor_keys
from collector.api.addressing import PROJECT_PATH, PageSize, project_id, project_name
from collector.api.wire import Json, one, page
from collector.store.finder import SpanFinder
from collector.store.interface import Project

PHOENIX_VERSION = "20.26.1"
"""The Phoenix API that is matched. Its client turns features off for lower versions."""


class ProjectChange(BaseModel):
    description: str | None = None


class NewProject(ProjectChange):
    name: str


def project_json(project: Project) -> dict[str, Any]:
    return {
        "id": project_id(project.name),
        "name": project.name,
        "description": project.description,
    }


def router(finder: SpanFinder) -> APIRouter:
    routes = APIRouter(tags=["projects"])

    @routes.get("/arize_phoenix_version", response_class=PlainTextResponse)
    async def phoenix_version() -> str:
        return PHOENIX_VERSION

    @routes.get("/v1/projects")
    def list_projects(name_contains: str = "", limit: PageSize = 1000, cursor: str = "") -> Json:
        [last] = cursor_keys(cursor, tuple[str]) if cursor else [""]
        found = [p for p in projects.list_projects(finder, name_contains) if p.name > last]
        next_cursor = cursor_at(found[limit - 1].name) if found[limit:] else None
        return page(list(map(project_json, found[:limit])), next_cursor)

    @routes.post("/v1/projects")
    def create_project(body: NewProject) -> Json:
        return one(project_json(projects.create_project(finder, body.name, body.description)))

    @routes.get(PROJECT_PATH)
    def get_project(project: str) -> Json:
        return one(project_json(finder.project(project_name(finder, project))))

    @routes.put(PROJECT_PATH)
    def describe_project(project: str, body: ProjectChange) -> Json:
        name = project_name(finder, project)
        return one(project_json(projects.describe_project(finder, name, body.description)))

    @routes.delete(PROJECT_PATH, status_code=204)
    def delete_project(project: str) -> Response:
        projects.delete_project(finder, project_name(finder, project))
        return Response(status_code=204)

    return routes
