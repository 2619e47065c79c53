"""Deletes spans, traces and sessions by id."""

from collections import defaultdict
from contextlib import suppress

from collector.analysis.selection import columns, hex_id
from collector.analysis.sessions import session_members
from collector.errors import ConflictError, NotFoundError
from collector.query.language.parse import expr
from collector.query.language.tree import Node
from collector.query.select import Query
from collector.store.finder import SpanFinder


def delete_span(finder: SpanFinder, span_id: str, project: str | None = None) -> None:
    """Its children stay, as orphans."""
    where = expr("span_id == wanted", wanted=hex_id("span", span_id, NotFoundError))
    finder.delete(_sole_project(finder, f"span {span_id!r}", where, project), where)


def delete_trace(finder: SpanFinder, trace_id: str, project: str | None = None) -> None:
    where = expr("trace_id == wanted", wanted=hex_id("trace", trace_id, NotFoundError))
    finder.delete(_sole_project(finder, f"trace {trace_id!r}", where, project), where)


def delete_sessions(finder: SpanFinder, wanted: list[tuple[str, str | None]]) -> int:
    """Remove every trace of these sessions, each given as its id and perhaps its project.

    Unknown ones are skipped. Returns how many spans went.
    """
    by_project = defaultdict(list)
    for session_id, project in wanted:
        where = expr("session_id == wanted", wanted=session_id)
        with suppress(NotFoundError):
            home = _sole_project(finder, f"session {session_id!r}", where, project)
            by_project[home].append(session_id)
    removed = 0
    for home, ids in by_project.items():
        trace_ids = [member["trace_id"] for member in session_members(finder, home, ids)]
        removed += finder.delete(home, expr("trace_id in ids", ids=trace_ids))
    return removed


def _sole_project(finder: SpanFinder, what: str, where: Node, project: str | None) -> str:
    """The one project that has such spans, so that a delete by id never reaches into another."""
    found = finder.select(Query(project, where, columns("project"), group_by=["project"]))
    names: list[str] = sorted(found["project"].to_pylist())
    if not names:
        raise NotFoundError(f"There is no {what}.")
    if len(names) > 1:
        raise ConflictError(f"The {what} is in the projects {names}. Name one with `project`.")
    return names[0]
