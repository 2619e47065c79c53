"""Grafana Tempo's download: OTLP/JSON under the field names that it had before version 0.15."""

import msgspec
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from collector.otlp.json_request import json_to_protobuf
from spanmill.transfer.formats.base import Converted, Record

NAME = "Tempo"
_ID_DIGITS = {"traceId": 32, "spanId": 16, "parentSpanId": 16}


def recognises(record: Record) -> bool:
    return isinstance(record.get("batches"), list)


def read(trace: Record) -> Converted:
    for batch in trace["batches"]:
        for scope in batch.get("instrumentationLibrarySpans") or batch.get("scopeSpans") or ():
            for span in scope.get("spans") or ():
                _pad_ids(span)
    # One at a time, since a request's size has a limit and a file's has none.
    batches = (from_otlp_json({"batches": [batch]}) for batch in trace["batches"])
    return Converted([resource for batch in batches for resource in batch.resources])


def from_otlp_json(request: Record) -> Converted:
    serialized = json_to_protobuf(msgspec.json.encode(request))
    return Converted(list(ExportTraceServiceRequest.FromString(serialized).resource_spans))


def _pad_ids(span: Record) -> None:
    """Tempo drops leading zeros from hex ids. Its API writes base64 instead, which ends in `=`."""
    for name, digits in _ID_DIGITS.items():
        if (written := span.get(name)) and not written.endswith("="):
            span[name] = written.zfill(digits)
