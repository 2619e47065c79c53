"""How requests name projects, spans and time ranges."""

from datetime import datetime
from typing import Annotated

import msgspec
from fastapi import Query

from collector.analysis.selection import Selection
from collector.api.wire import epoch_ns, node_id, node_key, node_number
from collector.contract.reports import SpanRange
from collector.store.finder import SpanFinder
from collector.store.interface import Project

PROJECT_PATH = "/v1/projects/{project:path}"

PageSize = Annotated[int, Query(ge=1, le=10_000)]
Repeated = Annotated[list[str], Query(default_factory=list)]


def project_id(name: str) -> str:
    return node_id("Project", Project(name).id)


def project_name(finder: SpanFinder, name_or_id: str) -> str:
    """Whether there is such a project is for the service to say."""
    if (number := node_number("Project", name_or_id)) is not None:
        for project in finder.projects():
            if project.id == number:
                return project.name
    return name_or_id


def plain_id(kind: str, text: str) -> str:
    """A span or trace is named by its hex id, or by the `id` that a list gave."""
    return node_key(kind, text) or text


def session_named(text: str, project: str | None = None) -> tuple[str, str | None]:
    """The session id and project in a `session.id` value, or in the `id` that a list gave."""
    try:
        return msgspec.json.decode(node_key("ProjectSession", text) or "", type=tuple[str, str])
    except msgspec.DecodeError:
        return text, project


def optional_ns(moment: datetime | None) -> int | None:
    return None if moment is None else epoch_ns(moment)


def selection_of(finder: SpanFinder, project: str, asked: SpanRange) -> Selection:
    return selection(finder, project, asked.where, asked.start_time, asked.end_time)


def selection(
    finder: SpanFinder, project: str, where: str, start: datetime | None, end: datetime | None
) -> Selection:
    return Selection(project_name(finder, project), where, optional_ns(start), optional_ns(end))
