"""Pages of spans, and single spans by id."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from collector.analysis.paging import Int64, ResultPage, SpanId, TraceId, after, cursor_at
from collector.analysis.selection import Selection, columns, hex_id
from collector.errors import NotFoundError, TooLargeError
from collector.model.span import Span, spans_from
from collector.query.language.parse import all_of, expr
from collector.query.language.tree import Node
from collector.query.select import Order, Query
from collector.store.finder import SpanFinder, arrivals_in_chunks, newest_first

SpanOrder = Literal["start_time", "id"]
"""`id` is Phoenix's name for the order of arrival."""
_PAGE_KEYS = {
    "start_time": (("start_time", "span_id", "trace_id"), tuple[Int64, SpanId, TraceId]),
    "id": (("arrival",), tuple[Int64]),
}


@dataclass
class SpanOutline:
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
    stored = (name for name in SpanOutline.__dataclass_fields__ if name != "cost")
    return columns(*stored, cost="total_cost", total_tokens="used_tokens")


def span_page(
    finder: SpanFinder,
    selection: Selection,
    limit: int = 100,
    cursor: str | None = None,
    ascending: bool = False,
    also: Node | None = None,
    sort: SpanOrder = "start_time",
    are_few: bool = False,
) -> ResultPage[Span]:
    """Whole spans in order. A page of very large spans ends early, with a cursor.

    If the caller knows that the matches `are_few`, as those of a trace are, one query does.
    """
    condition, warnings = selection.resolve(finder)
    keys, shape = _PAGE_KEYS[sort]
    order_by = [Order(expr(key), descending=not ascending) for key in keys]
    where = all_of(also, after(order_by, cursor, shape), condition)
    rows, located = None, None
    if are_few and condition is None:
        with suppress(TooLargeError):
            # Sorting a few wide rows costs a store more than finding them.
            found = finder.select(Query(selection.project, where, whole_rows=True, limit=limit + 1))
            if len(found) <= limit:
                direction = "ascending" if ascending else "descending"
                located = found.sort_by([(key, direction) for key in keys])
                rows = located[: sum(map(len, arrivals_in_chunks(located)[:1]))]
    if located is None:
        located = finder.locate(selection.project, where, order_by, limit + 1)
        rows = next(filter(len, finder.fetch(selection.project, located[:limit])), None)
    if not rows:
        return ResultPage([], None, warnings)
    is_last = rows["arrival"][-1] == located["arrival"][-1]
    next_cursor = None if is_last else cursor_at(*(rows[key][-1].as_py() for key in keys))
    return ResultPage(spans_from(rows), next_cursor, warnings)


def get_span(finder: SpanFinder, span_id: str, project: str | None = None) -> Span:
    """If several spans have this id, the newest."""
    if project is not None:
        finder.project(project)
    where = expr("span_id == wanted", wanted=hex_id("span", span_id, NotFoundError))
    for span in finder.spans(project, where, newest_first(), limit=1):
        return span
    raise NotFoundError(f"There is no span {span_id!r}.")
