"""Makes the new version of stored spans that have got log records, or are being upgraded."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import pyarrow as pa

from collector.model.span import Span, spans_from
from collector.otlp.decode import DecodeFewerError, decode
from collector.otlp.encode import encode_event, encode_span
from collector.otlp.envelope import Envelope, Source
from collector.otlp.limits import MAX_LOG_BYTES, MAX_LOG_RECORDS
from collector.otlp.log_records import event_of, time_of, weight_of
from collector.otlp.messages import RawSpan


def as_events(events: Sequence[bytes]) -> bytes:
    serialized: bytes = RawSpan(events=events).SerializeToString()
    return serialized


def decoded_again(rows: pa.Table) -> pa.Table:
    """The spans with what today's conventions derive, in place of what was derived before."""
    return with_log_records(rows, defaultdict(list), Counter())


def with_log_records(
    rows: pa.Table, logs: dict[int, list[bytes]], dropped: Counter[int]
) -> pa.Table:
    """`logs` and `dropped`, the records that were past a limit, go by each span's arrival."""
    spans = spans_from(rows)
    versions = [_with_logs(span, logs[span.arrival], dropped[span.arrival]) for span in spans]
    try:
        sources = [Source(s.project, s.stored_resource, s.stored_scope, 1) for s in spans]
        serialized, counts, sizes = map(list, zip(*versions, strict=True))
        decoded = decode([Envelope(serialized, sources)], counts).spans
    except DecodeFewerError:
        halves = rows.slice(0, len(rows) // 2), rows.slice(len(rows) // 2)
        return pa.concat_tables(with_log_records(half, logs, dropped) for half in halves)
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
