"""Pages of spans, and single spans by id."""

from dataclasses import dataclass

import pyarrow as pa

from collector.analysis.paging import Int64, Page, SpanId, TraceId, after, cursor_at
from collector.analysis.selection import Selection, columns, hex_id
from collector.errors import ConflictError, NotFoundError
from collector.model.span import Span, spans_from
from collector.query.language.parse import all_of, expr
from collector.query.language.tree import Node
from collector.query.select import Order, Query
from collector.store.finder import SpanFinder, newest_first

_PAGE_KEYS = ("start_time", "span_id", "trace_id")


@dataclass
class Outline:
    """A span without its wide parts."""

    project: str
    trace_id: str
    span_id: str
    parent_id: str | None
    name: str
    span_kind: str
    start_time: int
    end_time: int
    status_code: str
    status_message: str
    exception_type: str | None
    session_id: str | None
    model_name: str | None
    total_tokens: int | None
    cost: float | None


def outline_columns() -> dict[str, Node]:
    stored = (name for name in Outline.__dataclass_fields__ if name != "cost")
    return columns(*stored, cost="total_cost", total_tokens="used_tokens")


def span_page(
    finder: SpanFinder,
    selection: Selection,
    limit: int = 100,
    cursor: str | None = None,
    ascending: bool = False,
    also: Node | None = None,
) -> Page[Span]:
    """Whole spans by start time. A page of very large spans ends early, with a cursor."""
    located, warnings = _locate_page(finder, selection, limit, cursor, ascending, also)
    chunks = filter(len, finder.fetch(selection.project, located.slice(0, limit)))
    if (rows := next(chunks, None)) is None:
        return Page([], None, warnings)
    return Page(spans_from(rows), _cursor_after(rows, located), warnings)


def _locate_page(
    finder: SpanFinder,
    selection: Selection,
    limit: int,
    cursor: str | None,
    ascending: bool,
    also: Node | None,
) -> tuple[pa.Table, tuple[str, ...]]:
    """One span more than the page holds, if there is one."""
    condition, warnings = selection.resolve(finder)
    order_by = [Order(expr(key), descending=not ascending) for key in _PAGE_KEYS]
    where = all_of(also, after(order_by, cursor, tuple[Int64, SpanId, TraceId]), condition)
    return finder.locate(selection.project, where, order_by, limit + 1), warnings


def _cursor_after(rows: pa.Table, located: pa.Table) -> str | None:
    if rows["arrival"][-1] == located["arrival"][-1]:
        return None
    return cursor_at(*(rows[key][-1].as_py() for key in _PAGE_KEYS))


def get_span(finder: SpanFinder, span_id: str, project: str | None = None) -> Span:
    """If several spans have this id, the newest."""
    if project is not None:
        finder.project(project)
    where = expr("span_id == wanted", wanted=hex_id("span", span_id, NotFoundError))
    for span in finder.spans(project, where, newest_first(), limit=1):
        return span
    raise NotFoundError(f"There is no span {span_id!r}.")


def delete_span(finder: SpanFinder, span_id: str, project: str | None = None) -> None:
    """Its children stay, as orphans."""
    where = expr("span_id == wanted", wanted=hex_id("span", span_id, NotFoundError))
    finder.delete(sole_project(finder, f"span {span_id!r}", where, project), where)


def sole_project(finder: SpanFinder, what: str, where: Node, project: str | None) -> str:
    """The one project that has such spans, so that a delete by id never reaches into another."""
    query = Query(project, where, columns("project"), group_by=["project"])
    found = finder.store.select(query)
    names: list[str] = sorted(found["project"].to_pylist())
    if not names:
        raise NotFoundError(f"There is no {what}.")
    if len(names) > 1:
        raise ConflictError(f"The {what} is in the projects {names}. Name one with `project`.")
    return names[0]
