"""Tables of what is worked out about spans after they are stored.

Both stores create the tables listed here, back them up, and delete a row together with its span.
"""

from typing import ClassVar, Literal

import msgspec

from collector.model.columns import Category, SpanId, TraceId
from collector.model.schema import IDENTITY

SpanKey = tuple[str, str, int]
"""A span within its project: its trace id, span id and start time."""

JUDGE_IDENTIFIER = "spanmill-judge"
"""The `identifier` of the annotations that judges write, which spare no trace from retention."""


class SideRow(msgspec.Struct):
    """Names the span that a row is about."""

    key: ClassVar[tuple[str, ...]] = IDENTITY
    """A row replaces any that equals it in these. Add columns to have several rows for a span."""

    project: Category
    trace_id: TraceId
    span_id: SpanId
    start_time: int

    @property
    def span_key(self) -> SpanKey:
        return self.trace_id, self.span_id, self.start_time


class Signal(SideRow):
    """A mark on a span that went wrong."""

    key: ClassVar[tuple[str, ...]] = (*IDENTITY, "name")

    name: Category
    evidence: str = ""
    """What shows it, in a line. It may quote this span, and no other."""
    pattern: str = ""
    """What its repeats have in common. Failures are grouped by it, and alerts send it."""
    origin: bool = True
    """Whether the failure began at this span, and did not come up from one beneath it."""
    related_trace_id: str | None = None
    related_span_id: str | None = None
    """Such as the answer that a frustrated user had been given."""
    state: Literal["active", "cleared", "dismissed"] = "active"
    """A cleared signal keeps its row, so that followers learn of the change."""


class TrialVerdict(SideRow):
    """What a judge said of a span when it was checked. Unlike a live verdict, it marks nothing."""

    key: ClassVar[tuple[str, ...]] = (*IDENTITY, "judge")

    judge: Category
    revision: str
    label: Literal["pass", "fail"]
    explanation: str


SIDE_TABLES: dict[str, type[SideRow]] = {"trial_verdicts": TrialVerdict, "signals": Signal}
"""A store adds `updated_at` to each, on the scale of a span's `arrival`."""
