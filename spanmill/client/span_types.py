"""The replies of `Client.spans`. Times are ISO 8601 text, and costs are US dollars or None."""

from typing import Any, NotRequired

from typing_extensions import TypedDict

from collector.contract.reports import TokenUsage


class Result(TypedDict):
    label: str | None
    score: float | None
    explanation: str | None


class Annotation(TypedDict):
    id: str
    span_id: NotRequired[str]
    trace_id: NotRequired[str]
    session_id: NotRequired[str]
    name: str
    annotator_kind: str
    result: Result
    metadata: dict[str, Any]
    identifier: str
    created_at: str
    updated_at: str


class Annotated(TypedDict):
    count: int
    warnings: list[str]


class Timed(TypedDict):
    start_time: str
    end_time: str
    latency_ms: float


class Step(Timed):
    project: str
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


class TraceTotals(Timed, TokenUsage):
    trace_id: str
    span_count: int
    error_count: int


class Trace(TraceTotals):
    spans: list[Step]
    annotations: list[Annotation]


class Turn(TraceTotals):
    input: str | None
    output: str | None


class Session(Timed, TokenUsage):
    session_id: str
    traces: list[Turn]


class Imported(TypedDict):
    spans: int
    """Stored now, or found to be stored already."""
    rejected: int
    reasons: list[str]
    skipped: int
    """JSON documents without spans, such as the logs and metrics in a Collector's file."""
