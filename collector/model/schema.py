"""The columns of a span. The Arrow schema and both stores' tables are generated from `SpanRow`."""

from typing import TypedDict

import msgspec
import pyarrow as pa
from openinference.semconv.trace import OpenInferenceSpanKindValues
from openinference.semconv.trace import SpanAttributes as Key

from collector.model.columns import (
    Category,
    Int32,
    LongText,
    SpanId,
    TraceId,
    UInt32,
    UInt64,
    schema_of,
)

SPAN_KINDS = tuple(kind.value for kind in OpenInferenceSpanKindValues)
STATUS_CODES = ("UNSET", "OK", "ERROR")

SAME_AS_OUTPUT = ""
"""Stands for an answer that is the span's whole output, which is then not stored twice."""

TEXT_COLUMNS = {
    Key.INPUT_VALUE: "input_value",
    Key.OUTPUT_VALUE: "output_value",
    Key.METADATA: "metadata",
    Key.SESSION_ID: "session_id",
    Key.LLM_MODEL_NAME: "model_name",
}
"""Attributes whose text lives in a column. Their slot in `attribute_values` is left empty."""

TOKEN_COLUMNS = {
    Key.LLM_TOKEN_COUNT_PROMPT: "prompt_tokens",
    Key.LLM_TOKEN_COUNT_COMPLETION: "completion_tokens",
    Key.LLM_TOKEN_COUNT_TOTAL: "total_tokens",
    Key.LLM_TOKEN_COUNT_PROMPT_DETAILS_CACHE_READ: "cache_read_tokens",
    Key.LLM_TOKEN_COUNT_PROMPT_DETAILS_CACHE_WRITE: "cache_write_tokens",
}
"""Attributes copied into a column when they read as whole numbers. The sent value is kept too."""


class StoredEvent(TypedDict):
    name: str
    time: UInt64
    attribute_keys: list[str]
    attribute_values: list[str | None]
    attribute_types: str
    dropped_attributes: UInt32


class SpanRow(msgspec.Struct, dict=True):
    """One stored span. Every time is in nanoseconds since 1970."""

    project: Category
    trace_id: TraceId
    span_id: SpanId
    parent_id: SpanId | None
    name: str
    span_kind: Category
    """One of SPAN_KINDS."""
    start_time: int
    end_time: int
    status_code: Category
    """One of STATUS_CODES."""
    status_message: str
    exception_type: str | None
    """From the last exception event, or else from the span's own `exception.*` attributes."""
    exception_message: str | None
    error_pattern: str | None
    """A failed span's message with its ids and numbers masked."""
    input_value: LongText | None
    output_value: LongText | None
    question_text: LongText | None
    """What the user asked in this span's turn. See `chat/turn.py`."""
    answer_text: LongText | None
    """What the user was told, or SAME_AS_OUTPUT."""
    metadata: str | None
    session_id: str | None
    model_name: str | None
    price_key: str | None
    """`provider|model`, of a model call or an embedding, by which its price is looked up."""
    prompt_tokens: int | None
    completion_tokens: int | None
    total_tokens: int | None
    cache_read_tokens: int | None
    cache_write_tokens: int | None
    attribute_keys: list[Category]
    """Flat, as sent, and unique. The values and the types are in the same order."""
    attribute_values: list[str | None]
    attribute_types: str
    """One letter for each value, as `values.py` defines them."""
    dropped_attributes: UInt32
    stored_events: list[StoredEvent] = msgspec.field(name="events")
    dropped_events: UInt32
    log_records: int
    """How many of the events, at their end, were sent as OTLP logs."""
    stored_links: str | None = msgspec.field(name="links")
    """A JSON array."""
    dropped_links: UInt32
    stored_resource: Category = msgspec.field(name="resource")
    """A JSON object of flat attribute keys."""
    stored_scope: Category = msgspec.field(name="scope")
    """JSON: the instrumentation scope, and what else the request says about its source."""
    otel_kind: Int32
    trace_state: str
    flags: UInt32
    size: int
    """In bytes, as protobuf."""
    arrival: int
    """When it was stored. It is unique, grows with each write and never changes."""
    updated_at: int
    """Its arrival, or when a log record was last added to it."""


STORE_TIMES = ("arrival", "updated_at")
"""The columns that a store fills in itself."""

STORED_SPANS = schema_of(SpanRow)
"""What a read of whole spans returns."""

SPANS = pa.schema(column for column in STORED_SPANS if column.name not in STORE_TIMES)
"""What a store is given to write."""

EVENT = pa.struct(schema_of(StoredEvent))

IDENTITY = ("project", "trace_id", "span_id", "start_time")
"""A span that equals a stored one in these is a resend."""
