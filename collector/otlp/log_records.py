"""Turns OTLP log records into the span events that they are stored as.

https://opentelemetry.io/docs/specs/otel/logs/data-model/
"""

import hashlib
from collections import Counter
from typing import Any

import pyarrow as pa
from google.protobuf.message import DecodeError
from opentelemetry.proto.logs.v1.logs_pb2 import SeverityNumber

from collector.model.columns import schema_of
from collector.model.span import Event
from collector.otlp.envelope import Envelope
from collector.otlp.limits import MAX_ITEMS, MAX_LOG_BYTES
from collector.otlp.messages import RawEvent, RawLogRecord, not_otlp, text
from collector.otlp.nested import attributes_of
from collector.store.keyed_tables import WaitingLog

# An event has no field for these two, so they become attributes.
_BODY, _SEVERITY = b"event.body", b"log.severity"
_UNNAMED = b"log"
_SEVERITIES = {
    number: name.removeprefix("SEVERITY_NUMBER_").encode()
    for name, number in SeverityNumber.items()
    if number
}
_ROWS = schema_of(WaitingLog)


def log_rows(envelope: Envelope) -> pa.Table:
    """`WaitingLog` rows for the records that name a span. A resent record gets the same id."""
    rows, repeats = [], Counter[bytes]()
    projects = (source.project for source in envelope.sources for _ in range(source.spans))
    for project, serialized in zip(projects, envelope.spans, strict=True):
        try:
            record = RawLogRecord.FromString(serialized)
        except DecodeError as error:
            raise not_otlp(error) from error
        if _is_id(record.trace_id, 16) and _is_id(record.span_id, 8):
            # Where times are whole milliseconds, two messages of a chat can be the very same.
            repeats[serialized] += 1
            digest = hashlib.sha256(b"%d %b" % (repeats[serialized], serialized)).digest()
            ids, event = (record.trace_id.hex(), record.span_id.hex()), _as_event(record)
            rows.append((int.from_bytes(digest[:8]) >> 1, project, *ids, event, weight_of(event)))
    if not rows:
        return _ROWS.empty_table()
    return pa.table(list(map(list, zip(*rows, strict=True))), schema=_ROWS)


def event_of(serialized: bytes) -> Event:
    event = RawEvent.FromString(serialized)
    attributes = attributes_of(event.attributes)
    return Event(text(event.name), event.time_unix_nano, attributes, event.dropped_attributes_count)


def weight_of(serialized: bytes) -> int:
    """Its size for `MAX_LOG_BYTES`, which thereby also bounds the number of a span's attributes."""
    attributes = len(RawEvent.FromString(serialized).attributes)
    return max(len(serialized), attributes * (MAX_LOG_BYTES // MAX_ITEMS))


def time_of(serialized: bytes) -> int:
    return int(RawEvent.FromString(serialized).time_unix_nano)


def _is_id(sent: bytes, length: int) -> bool:
    return len(sent) == length and any(sent)


def _as_event(record: Any) -> bytes:
    # Before OTLP had a field for an event's name, it was this attribute.
    named = (pair.value.string_value for pair in record.attributes if pair.key == b"event.name")
    event = RawEvent(
        name=record.event_name or next(named, None) or _UNNAMED,
        time_unix_nano=record.time_unix_nano or record.observed_time_unix_nano,
        dropped_attributes_count=record.dropped_attributes_count,
    )
    if record.body.WhichOneof("value"):
        event.attributes.add(key=_BODY, value=record.body)
    if severity := record.severity_text or _SEVERITIES.get(record.severity_number):
        event.attributes.add(key=_SEVERITY, value={"string_value": severity})
    event.attributes.extend(record.attributes)
    serialized: bytes = event.SerializeToString()
    return serialized
