"""Spans, one by one and as tables. Times are ISO 8601 text."""

from typing import Any, NotRequired

from pydantic import Field
from typing_extensions import TypedDict

from collector.contract.reports import SpanRange


class TableQuery(SpanRange):
    select: list[str] | dict[str, str] = Field(
        [], description="Values in the filter language, or labels for them. If empty, everything."
    )
    limit: int | None = Field(None, ge=0, lt=2**62)
    oldest_first: bool = False
    like: str | None = Field(
        None, max_length=10_000, description="Rank by how near the question is to this text."
    )


class SpanContext(TypedDict):
    trace_id: str
    span_id: str


class SpanEvent(TypedDict):
    name: str
    timestamp: str
    attributes: dict[str, Any]
    time_unix_nano: NotRequired[int]
    dropped_attributes: NotRequired[int]


class ListedSpan(TypedDict):
    id: str
    name: str
    context: SpanContext
    span_kind: str
    parent_id: str | None
    start_time: str
    end_time: str
    status_code: str
    status_message: str
    attributes: dict[str, Any]
    events: list[SpanEvent]


class SpanDetails(ListedSpan):
    """A span with all that was sent."""

    project: str
    otel_kind: int
    trace_state: str
    flags: int
    dropped_attributes: int
    dropped_events: int
    dropped_links: int
    derived_attributes: list[str]
    """The keys that were translated from another convention's, and not sent."""
    start_time_unix_nano: int
    end_time_unix_nano: int
    resource: dict[str, Any]
    scope: dict[str, Any]
    links: list[dict[str, Any]]


class SpanPage(TypedDict):
    data: list[ListedSpan | SpanDetails]
    next_cursor: str | None
    warnings: list[str]
