"""Serialized spans to a span batch, a column at a time."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from google.protobuf.message import DecodeError
from numpy.typing import NDArray
from openinference.semconv.trace import SpanAttributes
from opentelemetry.semconv.attributes.exception_attributes import EXCEPTION_MESSAGE, EXCEPTION_TYPE

from collector import conventions
from collector.json_size import has_more_marks
from collector.model.arrays import (
    Indexes,
    decoded_utf8,
    hex_ids,
    map_distinct,
    offsets_of,
    owners_of,
)
from collector.model.chat.turn_columns import turn_columns
from collector.model.derived import (
    HTTP_STATUS_ATTRIBUTES,
    PRICE_ATTRIBUTES,
    error_patterns,
    price_keys,
)
from collector.model.schema import (
    EVENT,
    SPAN_KINDS,
    SPANS,
    STATUS_CODES,
    TEXT_COLUMNS,
    TOKEN_COLUMNS,
)
from collector.model.span import Event, event_from
from collector.model.values import Value
from collector.otlp.attributes import NO_TEXT, Attributes
from collector.otlp.envelope import Envelope
from collector.otlp.limits import MAX_TRANSLATED_MARKS
from collector.otlp.messages import RawEvent, RawSpan, not_otlp, to_arrow
from collector.otlp.nested import encode_links

log = logging.getLogger(__name__)

_AT_ONCE = 50_000
"""Events and links, each of which takes a hundred times its least size on the wire."""
_EXCEPTION_KEYS = (EXCEPTION_TYPE, EXCEPTION_MESSAGE)
_is_foreign = lru_cache(maxsize=2**16)(conventions.is_foreign)


class DecodeFewerError(Exception):
    """Asks the caller to decode a smaller batch.

    These spans together would take too much memory, or hold up others for too long.
    """


@dataclass(frozen=True)
class Decoded:
    spans: pa.Table
    rejected: dict[str, NDArray[np.bool_]]
    """By key of `tally.REJECTIONS`, which of the given spans were left out for it."""


@dataclass(frozen=True)
class _Events:
    column: pa.Array
    attributes: Attributes | None
    owners: Indexes


def decode(envelopes: Sequence[Envelope], log_records: Sequence[int] = ()) -> Decoded:
    """Raises `InvalidInputError` if any span is not protobuf.

    `log_records` says for each span how many of its events were log records, if any were.
    """
    serialized = [span for envelope in envelopes for span in envelope.spans]
    if not serialized:
        return Decoded(SPANS.empty_table(), {})
    wire = to_arrow(RawSpan, serialized)
    if len(serialized) > 1 and len(wire["events"].values) + len(wire["links"].values) > _AT_ONCE:
        raise DecodeFewerError
    trace_ids, has_trace_id = hex_ids(wire["trace_id"], 16)
    span_ids, has_span_id = hex_ids(wire["span_id"], 8)
    starts = wire["start_time_unix_nano"].view(pa.int64())
    ends = wire["end_time_unix_nano"].view(pa.int64())
    names = decoded_utf8(wire["name"])
    events = _events(wire["events"])
    attributes = _with_conventions(
        Attributes.from_wire(wire["attributes"]), names, events, serialized
    )
    columns = {
        **_source_columns(envelopes),
        "trace_id": trace_ids,
        "span_id": span_ids,
        # Some SDKs write zeros or the trace id here for a root.
        "parent_id": hex_ids(wire["parent_span_id"], 8)[0],
        "name": names,
        "start_time": starts,
        "end_time": ends,
        **_attribute_columns(attributes),
        **_failure_columns(wire["status"], attributes, events),
        "dropped_attributes": wire["dropped_attributes_count"],
        "events": events.column,
        "dropped_events": wire["dropped_events_count"],
        "log_records": pa.array(log_records or np.zeros(len(serialized), np.int64), pa.int64()),
        "links": _links(wire["links"]),
        "dropped_links": wire["dropped_links_count"],
        "otel_kind": wire["kind"],
        "trace_state": decoded_utf8(wire["trace_state"]),
        "flags": wire["flags"],
        "size": pa.array(np.fromiter(map(len, serialized), np.int64, len(serialized))),
    }
    columns |= turn_columns(columns)
    spans = pa.Table.from_arrays([columns[name] for name in SPANS.names], schema=SPANS)
    has_ids = has_trace_id & has_span_id
    valid = has_ids & (starts.to_numpy() >= 0) & (ends.to_numpy() >= 0)
    if valid.all():
        return Decoded(spans, {})
    rejected = {"trace_id": ~has_trace_id, "span_id": has_trace_id & ~has_span_id}
    return Decoded(spans.filter(valid), rejected | {"time": has_ids & ~valid})


def _source_columns(envelopes: Sequence[Envelope]) -> dict[str, pa.Array]:
    sources = [source for envelope in envelopes for source in envelope.sources]
    of_span = pa.array(np.repeat(np.arange(len(sources)), [source.spans for source in sources]))
    return {
        name: pa.array([getattr(source, name) for source in sources], pa.string()).take(of_span)
        for name in ("project", "resource", "scope")
    }


def _events(raw: pa.Array) -> _Events:
    owners, offsets = owners_of(raw), pa.array(offsets_of(raw).copy())
    if not len(owners):
        return _Events(pa.ListArray.from_arrays(offsets, pa.nulls(0, EVENT)), None, owners)
    wire = to_arrow(RawEvent, raw.flatten().to_pylist())
    attributes = Attributes.from_wire(wire["attributes"])
    fields = [
        decoded_utf8(wire["name"]),
        wire["time_unix_nano"],
        *attributes.columns().values(),
        wire["dropped_attributes_count"],
    ]
    events = pa.StructArray.from_arrays(fields, fields=list(EVENT))
    return _Events(pa.ListArray.from_arrays(offsets, events), attributes, owners)


def _links(raw: pa.Array) -> pa.Array:
    if not offsets_of(raw)[-1]:
        return pa.nulls(len(raw), pa.string())
    linking = np.diff(offsets_of(raw)) > 0
    try:
        texts = [None, *map(encode_links, raw.filter(linking).to_pylist())]
    except DecodeError as error:
        raise not_otlp(error) from error
    return pa.array(texts, pa.string()).take(np.cumsum(linking) * linking)


def _with_conventions(
    attributes: Attributes, names: pa.Array, events: _Events, serialized: list[bytes]
) -> Attributes:
    """Only spans in a foreign convention leave the columnar path."""
    rows = attributes.rows_with([_is_foreign(key) for key in attributes.keys])
    if events.attributes:
        foreign = events.attributes.rows_with([_is_foreign(key) for key in events.attributes.keys])
        rows = np.concatenate([rows, events.owners[foreign]])
    if not len(rows):
        return attributes
    rows = np.unique(rows)
    if max(map(len, serialized)) > MAX_TRANSLATED_MARKS:
        rows = rows[[not has_more_marks(serialized[row], MAX_TRANSLATED_MARKS) for row in rows]]
    derived = map(
        _derive,
        names.take(rows).to_pylist(),
        attributes.as_dicts(rows),
        ([event_from(event) for event in own] for own in events.column.take(rows).to_pylist()),
    )
    return attributes.with_derived(rows, list(derived))


def _derive(name: str, sent: dict[str, Value], events: list[Event]) -> dict[str, Value]:
    try:
        derived = conventions.derive(name, sent, events)
    except Exception as error:
        # The span is worth more than its translation. The message might quote its content.
        log.error("A convention failed on a span (%s); it is stored as sent.", type(error).__name__)
        return {}
    if derived.keys().isdisjoint(sent):
        return derived
    return {key: value for key, value in derived.items() if key not in sent}


def _attribute_columns(attributes: Attributes) -> dict[str, pa.Array]:
    keys = [SpanAttributes.OPENINFERENCE_SPAN_KIND, *TEXT_COLUMNS, *PRICE_ATTRIBUTES]
    rows = attributes.rows
    texts = attributes.texts.take(attributes.slots_of([*keys, *TOKEN_COLUMNS]).ravel())
    of = {key: texts.slice(n * rows, rows) for n, key in enumerate(keys)}
    tokens = texts.slice(len(keys) * rows)
    # Twelve digits are more than any real count, and few enough that no sum overflows.
    is_count = pc.match_substring_regex(tokens, r"^[0-9]{1,12}$")
    counts = pc.if_else(is_count, tokens, pa.nulls(len(tokens), pa.string())).cast(pa.int64())
    models = of[SpanAttributes.LLM_MODEL_NAME]
    return {
        "span_kind": map_distinct(of[SpanAttributes.OPENINFERENCE_SPAN_KIND], _span_kind),
        "price_key": price_keys(models, *(of[key] for key in PRICE_ATTRIBUTES)),
        **{name: of[key] for key, name in TEXT_COLUMNS.items()},
        **{name: counts.slice(n * rows, rows) for n, name in enumerate(TOKEN_COLUMNS.values())},
        **attributes.columns(kept_elsewhere=TEXT_COLUMNS),
    }


def _span_kind(sent: str | None) -> str:
    kind = (sent or "").upper()
    return kind if kind in SPAN_KINDS else "UNKNOWN"


def _failure_columns(status: pa.Array, own: Attributes, events: _Events) -> dict[str, pa.Array]:
    raw_messages, raw_codes = status.flatten()
    messages = decoded_utf8(raw_messages).fill_null("")
    sent_codes = raw_codes.fill_null(0).to_numpy()
    numbers = np.where((sent_codes >= 0) & (sent_codes < len(STATUS_CODES)), sent_codes, 0)
    details = own.texts.take(own.slots_of(_EXCEPTION_KEYS).ravel())
    if events.attributes:
        is_exception = pc.equal(events.column.values.field("name"), "exception")
        raised = np.flatnonzero(is_exception.to_numpy(zero_copy_only=False))
        last = raised[np.diff(events.owners[raised], append=-1) != 0]
        slots = np.full((len(_EXCEPTION_KEYS), own.rows), NO_TEXT)
        slots[:, events.owners[last]] = events.attributes.slots_of(_EXCEPTION_KEYS)[:, last]
        details = pc.coalesce(events.attributes.texts.take(slots.ravel()), details)
    http_statuses = map(own.texts.take, own.slots_of(HTTP_STATUS_ATTRIBUTES))
    exception_messages = details.slice(own.rows)
    codes = pa.array(STATUS_CODES, pa.string()).take(numbers)
    return {
        "status_code": codes,
        "status_message": messages,
        "exception_type": details.slice(0, own.rows),
        "exception_message": exception_messages,
        "error_pattern": error_patterns(codes, messages, exception_messages, *http_statuses),
    }
