"""Jaeger's JSON, as its UI downloads it and its query API returns it.

The tags that stand for OTLP's fields are those of OpenTelemetry's "Transformation to non-OTLP
Formats".
"""

import base64
from typing import Any

from opentelemetry.proto.trace.v1.trace_pb2 import ResourceSpans, Span, Status

from collector.model.otlp_values import key_values
from spanmill.transfer.formats.base import (
    SPAN_ID_BYTES,
    TRACE_ID_BYTES,
    Converted,
    Record,
    id_bytes,
    resource_spans,
    status_of,
)

NAME = "Jaeger"


def recognises(record: Record) -> bool:
    return "traceID" in record and "spans" in record


def read(trace: Record) -> Converted:
    processes = trace.get("processes") or {}
    return Converted(
        [
            _resource(span, span.get("process") or processes.get(span.get("processID"), {}))
            for span in trace["spans"] or ()
        ]
    )


def _resource(sent: Record, process: Record) -> ResourceSpans:
    tags = _tags(sent.get("tags"))
    scope = {
        part: tags.pop(f"otel.scope.{part}", tags.pop(f"otel.library.{part}", ""))
        for part in ("name", "version")
    }
    about = {"service.name": process.get("serviceName")} | _tags(process.get("tags"))
    return resource_spans([_span(sent, tags)], about, scope)


def _span(sent: Record, tags: Record) -> Span:
    start = int(sent["startTime"]) * 1000
    kind = f"SPAN_KIND_{str(tags.pop('span.kind', '')).upper()}"
    span = Span(
        trace_id=id_bytes(sent["traceID"], TRACE_ID_BYTES),
        span_id=id_bytes(sent["spanID"], SPAN_ID_BYTES),
        name=sent.get("operationName") or "",
        kind=dict(Span.SpanKind.items()).get(kind, Span.SPAN_KIND_UNSPECIFIED),
        start_time_unix_nano=start,
        end_time_unix_nano=start + int(sent.get("duration") or 0) * 1000,
        trace_state=tags.pop("w3c.tracestate", None),
        status=_status(tags),
        attributes=key_values(tags),
    )
    # As in Jaeger, a span that only follows another of its trace is shown beneath it.
    for other in sorted(sent.get("references") or (), key=lambda r: r["refType"] != "CHILD_OF"):
        trace_id = id_bytes(other["traceID"], TRACE_ID_BYTES)
        span_id = id_bytes(other["spanID"], SPAN_ID_BYTES)
        if trace_id == span.trace_id and not span.parent_span_id:
            span.parent_span_id = span_id
        else:
            span.links.add(trace_id=trace_id, span_id=span_id)
    for log in sent.get("logs") or ():
        fields = _tags(log.get("fields"))
        span.events.add(
            name=str(fields.pop("event", "log")),
            time_unix_nano=int(log["timestamp"]) * 1000,
            attributes=key_values(fields),
        )
    return span


def _status(tags: Record) -> Status:
    has_failed = str(tags.get("error")).lower() == "true"
    if has_failed:
        del tags["error"]
    code = str(tags.pop("otel.status_code", "ERROR" if has_failed else ""))
    return status_of(code, str(tags.pop("otel.status_description", "")))


def _tags(tags: list[Record] | None) -> Record:
    return {tag["key"]: _value(tag.get("type"), tag.get("value")) for tag in tags or ()}


def _value(kind: str | None, value: Any) -> Any:
    match kind:
        case "int64":
            return int(value)  # One that JavaScript could not hold comes as text.
        case "float64":
            return float(value)
        case "binary":
            return base64.b64decode(value)
    return value
