"""Traces and sessions. Times are ISO 8601 text."""

from typing import NotRequired

from typing_extensions import TypedDict

from collector.contract.annotations import AnnotationReply
from collector.contract.base import Request
from collector.contract.reports import TokenUsage


class SessionList(Request):
    session_identifiers: list[str]


class Timed(TypedDict):
    id: str
    start_time: str
    end_time: str
    latency_ms: float


class TraceStep(Timed):
    """A span without its content, and its place in the trace's tree."""

    project: str
    trace_id: str
    span_id: str
    parent_id: str | None
    name: str
    span_kind: str
    status_code: str
    status_message: str
    exception_type: str | None
    session_id: str | None
    model_name: str | None
    total_tokens: int | None
    cost: float | None
    depth: int
    children: int
    orphan: bool
    """It names a parent but is at the top: the parent is missing, or is its own descendant."""


class TraceTotals(Timed, TokenUsage):
    trace_id: str
    span_count: int
    error_count: int


class ListedTrace(TraceTotals):
    project_id: str
    spans: NotRequired[list[TraceStep]]


class Trace(TraceTotals):
    spans: list[TraceStep]
    """In the order of their tree."""
    annotations: list[AnnotationReply]


class SessionTurn(TraceTotals, total=False):
    """The texts are there if `turns` was asked for."""

    input: str | None
    output: str | None
    question: str | None
    answer: str | None


class Conversation(Timed, TokenUsage):
    """A session: the traces in which some span has the same `session.id`."""

    session_id: str
    project_id: str
    traces: list[SessionTurn]
    """Oldest first."""
