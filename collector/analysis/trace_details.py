"""Look-ups for the page of one trace."""

from dataclasses import dataclass

from collector.analysis.selection import columns, hex_id
from collector.errors import NotFoundError
from collector.model.span import Span, spans_from
from collector.query.language.parse import expr
from collector.query.select import Query
from collector.store.finder import SpanFinder, oldest_first


@dataclass(frozen=True)
class WholeSpan:
    """A whole span, with the values that the store works out when it is read."""

    span: Span
    cost: float | None
    question: str | None
    answer: str | None


def span_details(finder: SpanFinder, project: str, trace_id: str, span_id: str) -> WholeSpan:
    where = expr(
        "trace_id == trace_wanted and span_id == span_wanted",
        trace_wanted=hex_id("trace", trace_id, NotFoundError),
        span_wanted=hex_id("span", span_id, NotFoundError),
    )
    located = finder.locate(project, where, oldest_first(), limit=1)
    derived = columns("question", "answer", cost="total_cost")
    for rows in filter(len, finder.fetch(project, located, derived)):
        return WholeSpan(spans_from(rows)[0], **rows.select(list(derived)).to_pylist()[0])
    raise NotFoundError(f"This trace has no span {span_id!r}.")


def project_of_trace(finder: SpanFinder, trace_id: str, project: str | None = None) -> str:
    """The project of the trace's first span. With `project`, it only checks that it is there."""
    where = expr("trace_id == wanted", wanted=hex_id("trace", trace_id, NotFoundError))
    query = Query(project, where, columns("project"), order_by=oldest_first(), limit=1)
    for name in finder.select(query)["project"].to_pylist():
        return str(name)
    raise NotFoundError(
        f"There is no trace {trace_id!r}. It has not arrived yet, or it was deleted."
    )
