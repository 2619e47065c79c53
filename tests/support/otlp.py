"""Builders for OTLP requests."""

import os
import time

from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

SECOND = 10**9
EPOCH = (int(time.time()) - 3600) * SECOND
"""An hour ago, which `at` counts from."""


def any_value(value):
    match value:
        case None:
            return AnyValue()
        case list():
            return AnyValue(array_value={"values": [any_value(item) for item in value]})
        case dict():
            return AnyValue(kvlist_value={"values": key_values(value)})
    field = {str: "string", bool: "bool", int: "int", float: "double", bytes: "bytes"}[type(value)]
    return AnyValue(**{f"{field}_value": value})


def key_values(attributes):
    return [KeyValue(key=key, value=any_value(value)) for key, value in attributes.items()]


def span(
    name="span", kind=None, attributes=None, *, parent=None, at=0, ms=100, error=None, **fields
):
    """A span that starts `at` seconds after EPOCH. `error` is a message or an exception."""
    start = EPOCH + round(at * SECOND)
    kind_attribute = {"openinference.span.kind": kind} if kind else {}
    defaults = {
        "trace_id": parent.trace_id if parent else os.urandom(16),
        "span_id": os.urandom(8),
        "parent_span_id": parent.span_id if parent else b"",
        "start_time_unix_nano": start,
        "end_time_unix_nano": start + round(ms * 10**6),
        "status": Status(code=2, message=str(error)) if error else Status(code=1),
    }
    made = Span(
        name=name, attributes=key_values(kind_attribute | (attributes or {})), **defaults | fields
    )
    if isinstance(error, BaseException):
        details = {"exception.type": type(error).__name__, "exception.message": str(error)}
        made.events.add(name="exception", time_unix_nano=start, attributes=key_values(details))
    return made


def request(project, *spans, resource=None):
    named = {"openinference.project.name": project} if project else {}
    return ExportTraceServiceRequest(
        resource_spans=[
            {
                "resource": {"attributes": key_values(named | (resource or {}))},
                "scope_spans": [{"spans": spans}],
            }
        ]
    )


def log_record(of, body=None, name="", at=0, attributes=None, **fields):
    """A record about the span `of`, made `at` seconds after EPOCH."""
    ids = {"trace_id": of.trace_id, "span_id": of.span_id} if of else {}
    return LogRecord(
        body=any_value(body),
        event_name=name,
        time_unix_nano=EPOCH + round(at * SECOND),
        attributes=key_values(attributes or {}),
        **ids | fields,
    )


def logs_request(*records):
    return ExportLogsServiceRequest(resource_logs=[{"scope_logs": [{"log_records": records}]}])
