"""Reports on a project: failure groups, totals over time, and stats by any value.

Times are ISO 8601 text, costs are US dollars, and a rate is a share from 0 to 1.
"""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field
from typing_extensions import TypedDict

from collector.contract.base import Expression, Name, Request
from collector.contract.projects import ProjectInfo

Trend = Literal["new", "rising", "steady", "falling", "stopped"]
FailureOrder = Literal["count", "growth"]
Slices = Annotated[int, Field(ge=2, le=500, description="The most slices to cut the time into.")]


class SpanRange(Request):
    """The spans of a project that a request is about."""

    where: Expression = Field("", description="A filter. Blank selects every span.")
    start_time: datetime | None = Field(None, description="Spans that start at this time or later.")
    end_time: datetime | None = Field(None, description="Spans that start before this time.")


class FailureSearch(SpanRange):
    new_in: Expression = Field(
        "", description="A filter, such as a release. Keeps the groups seen only in its traces."
    )
    sort: FailureOrder = Field("count", description="`growth` puts new and rising groups first.")
    limit: int = Field(50, ge=1, le=1000, description="The most groups to return.")
    slices: Slices = 24


class OverviewSearch(SpanRange):
    slices: Slices = 60


class StatsSearch(SpanRange):
    by: list[Expression] = Field(
        [], max_length=5, description="Values of the filter language, `hour` or `day`."
    )
    scores: list[Name] = Field(
        [], max_length=10, description="Names of span annotations, or other values, to average."
    )
    limit: int = Field(100, ge=1, le=10_000, description="The most rows to return.")


class TokenUsage(TypedDict):
    """What some model calls used. A call that a wrapper repeats counts once."""

    token_count_prompt: int
    token_count_completion: int
    token_count_total: int
    cost: float | None
    """Of the calls whose price is known. None when there is no such call."""


class FailureRates(TypedDict):
    traces: int
    failed_traces: int
    """Those with a signal."""
    failure_rate: float | None
    exception_rate: float | None
    """The share of traces with an exception."""


class Latencies(TypedDict):
    p50_ms: float | None
    p95_ms: float | None
    p99_ms: float | None


class SpanTotals(FailureRates, Latencies, TokenUsage):
    """The latencies are those of the spans without a parent: what a caller waited for."""

    spans: int
    errors: int
    """Spans with the status ERROR."""
    error_rate: float | None
    unpriced_calls: int
    """Calls that used tokens at an unknown price, and so are missing from the cost."""
    first_time: str | None
    last_time: str | None


class ProjectTotals(ProjectInfo, SpanTotals):
    warnings: list[str]


class TimeSlices(TypedDict):
    start_time: str
    slice_seconds: int
    slices: int


class Overview(TypedDict):
    totals: SpanTotals
    signals: dict[str, int]
    """How many traces have each signal, the commonest first."""
    timeline: TimeSlices
    series: list[SpanTotals]
    """For each slice of the timeline."""
    warnings: list[str]


class FailureSample(TypedDict):
    span_id: str
    trace_id: str
    message: str
    """The signal's evidence."""


class FailureGroup(TypedDict):
    """The spans at which one kind of failure began."""

    id: str
    """The same in every report."""
    signal: str
    name: str
    exception_type: str | None
    error_pattern: str
    count: int
    first_time: str
    """When it was first seen, also if that was before the time range."""
    last_time: str
    counts: list[int]
    """For each slice of the timeline."""
    trend: Trend
    growth: float | None
    """The recent rate over the earlier one. None for a new or steady group."""
    sample: FailureSample
    """The newest."""
    filter: str
    """Selects exactly the spans that were counted."""
    signature_filter: str
    """The same without the time range, for a standing rule."""


class Failures(FailureRates):
    groups: list[FailureGroup]
    timeline: TimeSlices
    truncated: bool
    warnings: list[str]


class MeanScore(TypedDict):
    mean: float | None
    count: int


class StatsRow(Latencies, TokenUsage):
    """The spans that share one value for each of `by`. The latencies are their own."""

    key: list[str | int | float | bool | None]
    spans: int
    traces: int
    failed_spans: int
    """Those with a signal."""
    failed_traces: int
    """Those with a signal on any span, in this row or not."""
    failure_rate: float
    """`failed_traces` over `traces`."""
    failure_interval: tuple[float, float]
    """Wilson's 95% confidence interval for `failure_rate`."""
    unpriced_calls: int
    scores: dict[str, MeanScore]
    filter: str
    """Selects the row's spans."""


class Stats(TypedDict):
    rows: list[StatsRow]
    """By time if `by` has `hour` or `day`, and then the largest first."""
    truncated: bool
    warnings: list[str]
