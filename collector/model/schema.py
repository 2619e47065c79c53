"""The span batch: the one Arrow layout in which spans are written to a store and read from it."""

import pyarrow as pa
from openinference.semconv.trace import OpenInferenceSpanKindValues
from openinference.semconv.trace import SpanAttributes as Key

SPAN_KINDS = tuple(kind.value for kind in OpenInferenceSpanKindValues)
STATUS_CODES = ("UNSET", "OK", "ERROR")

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

# Three parallel sequences. Keys are flat, as sent, and unique. `values.py` defines the text of a
# value and the letter that gives its type.
_ATTRIBUTES = [
    pa.field("attribute_keys", pa.list_(pa.string())),
    pa.field("attribute_values", pa.list_(pa.string())),
    pa.field("attribute_types", pa.string()),
    pa.field("dropped_attributes", pa.uint32()),
]

EVENT = pa.struct([pa.field("name", pa.string()), pa.field("time", pa.uint64()), *_ATTRIBUTES])

SPANS = pa.schema(
    [
        pa.field("project", pa.string()),
        # Ids are lowercase hex here. A store may keep them as numbers.
        pa.field("trace_id", pa.string()),
        pa.field("span_id", pa.string()),
        pa.field("parent_id", pa.string()),
        pa.field("name", pa.string()),
        pa.field("span_kind", pa.string()),  # one of SPAN_KINDS
        pa.field("start_time", pa.int64()),  # nanoseconds since 1970, as is every stored time
        pa.field("end_time", pa.int64()),
        pa.field("status_code", pa.string()),  # one of STATUS_CODES
        pa.field("status_message", pa.string()),  # empty when unset, never null
        # From the last exception event, else from the span's own `exception.*` attributes.
        pa.field("exception_type", pa.string()),
        pa.field("exception_message", pa.string()),
        # A failed span's message with its ids and numbers masked. Null on other spans.
        pa.field("error_pattern", pa.string()),
        *(pa.field(column, pa.string()) for column in TEXT_COLUMNS.values()),
        *(pa.field(column, pa.int64()) for column in TOKEN_COLUMNS.values()),
        *_ATTRIBUTES,
        pa.field("events", pa.list_(EVENT)),
        pa.field("dropped_events", pa.uint32()),
        pa.field("links", pa.string()),  # a JSON array, or null
        pa.field("dropped_links", pa.uint32()),
        pa.field("resource", pa.string()),  # a JSON object of flat attribute keys
        pa.field("scope", pa.string()),  # JSON: the scope, and what else the envelopes carry
        pa.field("otel_kind", pa.int32()),
        pa.field("trace_state", pa.string()),
        pa.field("flags", pa.uint32()),
        pa.field("size", pa.int64()),  # bytes as protobuf
    ]
)

IDENTITY = ("project", "trace_id", "span_id", "start_time")
"""A span that equals a stored one in these is a resend."""

STORED_SPANS = SPANS.append(pa.field("arrival", pa.int64()))
"""What a read returns. `arrival` is unique, grows with each write, and is near its time in ns."""
