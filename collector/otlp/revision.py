"""Makes the new version of stored spans that have got log records, or are being upgraded."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import pyarrow as pa

from collector.model.schema import SPANS, STORE_TIMES
from collector.model.span import Span, spans_from
from collector.otlp.decode import DecodeFewerError, decode
from collector.otlp.encode import encode_event, encode_span
from collector.otlp.envelope import Envelope, Source
from collector.otlp.limits import MAX_LOG_BYTES, MAX_LOG_RECORDS
from collector.otlp.log_records import event_of, time_of, weight_of
from collector.otlp.messages import RawSpan


@dataclass
class AddedLogs:
    span: Span
    events: list[bytes] = field(default_factory=list)
    dropped: int = 0
    """The records that were past a limit."""


def as_events(events: Sequence[bytes]) -> bytes:
    serialized: bytes = RawSpan(events=events).SerializeToString()
    return serialized


def spans_to_revise(rows: pa.Table) -> list[Span]:
    """A revision needs none of the times that a store adds, so the rows may lack them."""
    for name in set(STORE_TIMES) - set(rows.column_names):
        rows = rows.append_column(name, pa.repeat(0, len(rows)))
    return spans_from(rows)


def decoded_again(rows: pa.Table) -> pa.Table:
    """The spans with what today's conventions derive, in place of what was derived before."""
    return with_log_records(list(map(AddedLogs, spans_to_revise(rows))))


def with_log_records(changes: list[AddedLogs]) -> pa.Table:
    if not changes:
        return SPANS.empty_table()
    spans = [change.span for change in changes]
    versions = [_with_logs(change.span, change.events, change.dropped) for change in changes]
    try:
        sources = [Source(s.project, s.stored_resource, s.stored_scope, 1) for s in spans]
        serialized, counts, sizes = map(list, zip(*versions, strict=True))
        decoded = decode([Envelope(serialized, sources)], counts).spans
    except DecodeFewerError:
        halves = changes[: len(changes) // 2], changes[len(changes) // 2 :]
        return pa.concat_tables(map(with_log_records, halves))
    return decoded.set_column(decoded.schema.get_field_index("size"), "size", [sizes])


def _with_logs(span: Span, logs: list[bytes], dropped: int) -> tuple[bytes, int, int]:
    """The span with the records that it lacks, how many it then has, and its size."""
    events = list(map(encode_event, span.events))
    first_record = len(events) - span.log_records
    own, joined = events[:first_record], events[first_record:]
    had, room = Counter(joined), MAX_LOG_BYTES - sum(map(weight_of, joined))
    added: list[bytes] = []
    for record in logs:
        if joined and had[written := encode_event(event_of(record))]:
            had[written] -= 1  # a resend
        elif len(joined) + len(added) < MAX_LOG_RECORDS and weight_of(record) <= room:
            added.append(record)
            room -= weight_of(record)
        else:
            dropped += 1
    records = sorted(joined + added, key=time_of)
    serialized = encode_span(span, own + records, span.dropped_events + dropped)
    return serialized, len(records), span.size + len(as_events(added))
