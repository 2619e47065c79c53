"""A page of the span table: narrow rows, found by keyset so that new spans shift no page."""

from dataclasses import dataclass
from typing import Any, Literal

from collector.analysis.paging import Int64, SpanId, TraceId, after, cursor_at
from collector.analysis.selection import columns
from collector.query.language.parse import all_of, expr
from collector.query.language.tree import Node
from collector.query.select import Order
from collector.store.finder import SpanFinder

Sort = Literal["newest", "slowest"]

PAGE_SIZE = 50
_LONGEST_TEXT = 50_000
"""Enough that a framework's state is usually whole, and its last message can be shown."""
_SORT_KEYS: dict[Sort, str] = {"newest": "start_time", "slowest": "end_time - start_time"}


@dataclass(frozen=True)
class Rows:
    items: list[dict[str, Any]]
    previous_cursor: str | None
    next_cursor: str | None


def span_rows(
    finder: SpanFinder, project: str, where: Node | None, sort: Sort, cursor: str, backwards: bool
) -> Rows:
    keys = columns(key=_SORT_KEYS[sort]) | columns("span_id", "trace_id")
    order_by = [Order(key, descending=not backwards) for key in keys.values()]
    where = all_of(after(order_by, cursor, tuple[Int64, SpanId, TraceId]), where)
    located = finder.locate(project, where, order_by, PAGE_SIZE + 1)
    chunks = finder.fetch(project, located.slice(0, PAGE_SIZE), keys | _shown(), whole_rows=False)
    items = [row for chunk in chunks for row in chunk.to_pylist()]
    if not items:
        return Rows([], None, None)

    def place(row: dict[str, Any]) -> str:
        return cursor_at(int(row["key"]), row["span_id"], row["trace_id"])

    behind = place(items[0]) if cursor else None
    ahead = place(items[-1]) if located.num_rows > PAGE_SIZE else None
    return Rows(items[::-1], ahead, behind) if backwards else Rows(items, behind, ahead)


def _shown() -> dict[str, Node]:
    """A model call's messages are the best short form. Other spans may list only their first."""
    message = "str(llm.input_messages[-1].message.content)"
    texts = {
        "input": f"coalesce(question, when(span_kind == 'LLM', {message}), input_value, {message})",
        "output": "coalesce(answer, str(llm.output_messages[0].message.content),"
        " str(retrieval.documents[0].document.content), output_value)",
        "tool": "str(llm.output_messages[0].message.tool_calls[0].tool_call.function.name)",
        "error": "coalesce(exception_message, status_message)",
        "name": "name",
    }
    cut = {name: expr(f"left({text}, {_LONGEST_TEXT})") for name, text in texts.items()}
    return cut | columns(
        "span_kind", "status_code", "exception_type", "start_time", "latency_ms", "used_tokens"
    )
