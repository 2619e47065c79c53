"""Pages of spans, and single spans by id."""

from dataclasses import dataclass
from typing import Any

from collector.analysis.paging import Int64, Page, SpanId, TraceId, after, cursor_at
from collector.analysis.selection import Selection, hex_id
from collector.errors import ConflictError, NotFoundError
from collector.query.language import all_of, expr
from collector.query.select import Order, Query
from collector.query.tree import Node
from collector.store.finder import SpanFinder, newest_first, oldest_first
from collector.store.span import Span, spans_from


def span_page(
    finder: SpanFinder,
    selection: Selection,
    limit: int = 100,
    cursor: str | None = None,
    ascending: bool = False,
    also: Node | None = None,
) -> Page[Span]:
    """Whole spans by start time. A page of very large spans ends early, with a cursor."""
    condition, warnings = selection.resolve(finder)
    order_by = [*(oldest_first() if ascending else newest_first())]
    order_by.append(Order(expr("trace_id"), descending=not ascending))
    where = all_of(also, after(order_by, cursor, tuple[Int64, SpanId, TraceId]), condition)
    located = finder.locate(selection.project, where, order_by, limit + 1)
    chunks = filter(len, finder.fetch(selection.project, located.slice(0, limit)))
    spans = next(map(spans_from, chunks), [])
    if not spans or spans[-1].arrival == located["arrival"][-1].as_py():
        return Page(spans, None, warnings)
    last = spans[-1]
    return Page(spans, cursor_at(last.start_time, last.span_id, last.trace_id), warnings)


@dataclass(frozen=True)
class Usage:
    """What the model calls among some spans used. A call that a wrapper repeats counts once."""

    prompt_tokens: int
    completion_tokens: int
    total_tokens: int
    cost: float | None
    """In US dollars, of the calls whose price is known. None when there is no such call."""

    def __add__(self, other: "Usage") -> "Usage":
        costs = [cost for cost in (self.cost, other.cost) if cost is not None]
        return Usage(
            self.prompt_tokens + other.prompt_tokens,
            self.completion_tokens + other.completion_tokens,
            self.total_tokens + other.total_tokens,
            sum(costs) if costs else None,
        )


NO_USAGE = Usage(0, 0, 0, None)


def usage_columns() -> dict[str, Node]:
    """The aggregates that `take_usage` reads."""
    return {name: expr(f"sum(counted_{name})") for name in Usage.__dataclass_fields__}


def take_usage(row: dict[str, Any]) -> Usage:
    """Remove the `usage_columns` from a row of results."""
    *tokens, cost = (row.pop(name) for name in Usage.__dataclass_fields__)
    prompt, completion, total = (int(count or 0) for count in tokens)
    return Usage(prompt, completion, total, cost)


def columns(*names: str, **named: str) -> dict[str, Node]:
    """Result columns from our own constant expressions."""
    return {name: expr(text) for name, text in ({n: n for n in names} | named).items()}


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
    finder.store.delete(sole_project(finder, f"span {span_id!r}", where, project), where)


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
