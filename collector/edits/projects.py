"""Making, describing and removing projects."""

from collector.errors import ConflictError, ForbiddenError, InvalidInputError
from collector.store.finder import SpanFinder
from collector.store.interface import DEFAULT_PROJECT, MAX_PROJECT_NAME, Project


def create_project(finder: SpanFinder, name: str, description: str | None = None) -> Project:
    if not name.strip():
        raise InvalidInputError("A project needs a name.")
    if len(name) > MAX_PROJECT_NAME:
        raise InvalidInputError(f"A project's name can have up to {MAX_PROJECT_NAME} characters.")
    if any(project.name == name for project in finder.projects()):
        raise ConflictError(f"There is a project {name!r} already.")
    return _saved(finder, Project(name, description))


def describe_project(finder: SpanFinder, name: str, description: str | None) -> Project:
    return _saved(finder, Project(finder.project(name).name, description))


def _saved(finder: SpanFinder, project: Project) -> Project:
    # Raises for half of a character, for which the stores have no clear error.
    f"{project.name}{project.description}".encode()
    finder.save_project(project)
    return project


def delete_project(finder: SpanFinder, name: str) -> None:
    """Its spans and their annotations go too. Examples made from them stay."""
    if finder.project(name).name == DEFAULT_PROJECT:
        raise ForbiddenError(f"The project {name!r} cannot be deleted.")
    finder.delete_project(name)
