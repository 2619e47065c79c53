"""Listing and managing projects."""

from fastapi import APIRouter
from starlette.responses import Response

from collector.analysis import projects as listing
from collector.analysis.paging import cursor_at, cursor_keys
from collector.api.addressing import PROJECT_PATH, PageSize, project_id, project_name
from collector.api.wire import Json, one, page
from collector.contract.base import One, Page
from collector.contract.projects import NewProject, ProjectChange, ProjectInfo
from collector.edits import projects
from collector.store.finder import SpanFinder
from collector.store.interface import Project


def project_info(project: Project) -> ProjectInfo:
    return {
        "id": project_id(project.name),
        "name": project.name,
        "description": project.description,
    }


def router(finder: SpanFinder) -> APIRouter:
    routes = APIRouter(tags=["projects"])

    @routes.get("/v1/projects")
    def list_projects(
        name_contains: str = "",
        include_experiment_projects: bool = False,
        include_dataset_evaluator_projects: bool = False,
        limit: PageSize = 1000,
        cursor: str = "",
    ) -> Json[Page[list[ProjectInfo]]]:
        """No project belongs to a dataset's evaluators, so asking for those adds none."""
        named = listing.list_projects(finder, name_contains, include_experiment_projects)
        [last] = cursor_keys(cursor, tuple[str]) if cursor else [""]
        found = [p for p in named if p.name > last]
        next_cursor = cursor_at(found[limit - 1].name) if found[limit:] else None
        return page(list(map(project_info, found[:limit])), next_cursor)

    @routes.post("/v1/projects")
    def create_project(body: NewProject) -> Json[One[ProjectInfo]]:
        return one(project_info(projects.create_project(finder, body.name, body.description)))

    @routes.get(PROJECT_PATH)
    def get_project(project: str) -> Json[One[ProjectInfo]]:
        return one(project_info(finder.project(project_name(finder, project))))

    @routes.put(PROJECT_PATH)
    def describe_project(project: str, body: ProjectChange) -> Json[One[ProjectInfo]]:
        name = project_name(finder, project)
        return one(project_info(projects.describe_project(finder, name, body.description)))

    @routes.delete(PROJECT_PATH, status_code=204)
    def delete_project(project: str) -> Response:
        projects.delete_project(finder, project_name(finder, project))
        return Response(status_code=204)

    return routes
