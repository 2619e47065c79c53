"""Tables of what is worked out about spans after they are stored.

Both stores create the tables listed here, back them up, and delete a row together with its span.
"""

from typing import ClassVar

import msgspec

from collector.model.columns import Category, SpanId, TraceId
from collector.model.schema import IDENTITY


class SideRow(msgspec.Struct):
    """Names the span that a row is about."""

    key: ClassVar[tuple[str, ...]] = IDENTITY
    """A row replaces any that equals it in these. Add columns to have several rows for a span."""

    project: Category
    trace_id: TraceId
    span_id: SpanId
    start_time: int


class SignalRow(SideRow):
    signals: list[Category]


SIDE_TABLES: dict[str, type[SideRow]] = {"span_signals": SignalRow}
