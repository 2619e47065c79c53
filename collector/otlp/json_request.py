"""OTLP/JSON to protobuf, so that one decoder serves both encodings.

Protobuf's own JSON parser is ten times slower, and would misread hex ids as base64. Here msgspec
checks the types and drops unknown fields, and protobuf builds the message from the dicts, in C.
"""

import base64
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import msgspec
from google.protobuf.descriptor_pb2 import FieldDescriptorProto
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from collector.errors import InvalidInputError
from collector.json_size import check_json_values
from collector.otlp.json_shapes import LogsJson, TracesJson
from collector.otlp.limits import MAX_JSON_VALUES
from collector.otlp.messages import copy_of_otlp


def _camel_case(name: str) -> str:
    return re.sub("_([a-z])", lambda match: match[1].upper(), name)


def _rename(field: FieldDescriptorProto) -> None:
    field.name = _camel_case(field.name)


@dataclass(frozen=True)
class _Layout:
    shape: Any
    message: Any
    lists: tuple[str, str, str]
    """The keys of its resources, of their scopes, and of their spans or records."""


_camel_cased = copy_of_otlp(_rename)
_LAYOUTS = {
    "traces": _Layout(
        TracesJson,
        _camel_cased(ExportTraceServiceRequest),
        ("resourceSpans", "scopeSpans", "spans"),
    ),
    "logs": _Layout(
        LogsJson,
        _camel_cased(ExportLogsServiceRequest),
        ("resourceLogs", "scopeLogs", "logRecords"),
    ),
}
# Tempo's name for resources, and OTLP's names for scopes before version 0.19.
_OLD_NAMES = {
    "batches": "resourceSpans",
    "instrumentationLibrarySpans": "scopeSpans",
    "instrumentationLibraryLogs": "scopeLogs",
    "instrumentationLibrary": "scope",
}
_SURROGATE = re.compile("[\ud800-\udfff]")
_ENUM_PREFIXES = {
    "kind": "SPAN_KIND_",
    "code": "STATUS_CODE_",
    "severityNumber": "SEVERITY_NUMBER_",
}


def json_to_protobuf(body: bytes, signal: str = "traces") -> bytes:
    check_json_values(body, MAX_JSON_VALUES, "The request")
    layout = _LAYOUTS[signal]
    try:
        # Not strict, since 64-bit integers and non-finite doubles are written as strings.
        with suppress(ValueError, msgspec.DecodeError):
            request = msgspec.json.decode(body, type=layout.shape, strict=False)
            if not any(_empty_parts(request, layout.lists)):
                return _serialize(request, layout)
        tidied = _tidy("", json.loads(body.decode("utf-8-sig", errors="replace")))
        request = msgspec.convert(tidied, layout.shape, strict=False)
        _check_understood(tidied, layout)
        return _serialize(request, layout)
    except (ValueError, TypeError, OverflowError, RecursionError, msgspec.DecodeError) as error:
        raise InvalidInputError(f"The body is not OTLP/JSON: {str(error)[:500]}") from error


def _empty_parts(part: Any, lists: Sequence[str]) -> Iterator[tuple[Any, str]]:
    """The request, resources and scopes that hold nothing, each with the key that it lacks."""
    if not (inner := part.get(lists[0])):
        yield part, lists[0]
    elif len(lists) > 1:
        for each in inner:
            yield from _empty_parts(each, lists[1:])


def _check_understood(request: Any, layout: _Layout) -> None:
    """Unknown keys are skipped, but not where they may be what the sender meant to be stored."""
    for part, lacking in _empty_parts(request, layout.lists):
        described = () if part is request else ("resource", "scope", "schemaUrl")
        if unread := [key for key, value in part.items() if value and key not in described]:
            raise ValueError(f"it has `{unread[0]}` where `{lacking}` should be")


def _serialize(request: Any, layout: _Layout) -> bytes:
    resources, scopes, items = layout.lists
    request.pop("batches", None)
    for by_resource in request.get(resources) or ():
        by_resource.pop("instrumentationLibrarySpans", None)
        for by_scope in by_resource.get(scopes) or ():
            for item in by_scope.get(items) or ():
                if "parentSpanId" in item:
                    item["parentSpanId"] = _id_bytes(item["parentSpanId"])
                for owner in (item, *(item.get("links") or ())):
                    owner["traceId"] = _id_bytes(owner.get("traceId"))
                    owner["spanId"] = _id_bytes(owner.get("spanId"))
    serialized: bytes = layout.message(**request).SerializeToString()
    return serialized


def _id_bytes(written: str | None) -> bytes:
    """Hex, or the base64 of generic converters. Anything else counts as an empty id."""
    try:
        if written and len(written) in (12, 24) and written.endswith("="):
            return base64.b64decode(written, altchars="-_", validate=True)
        return bytes.fromhex(written or "")
    except ValueError:
        return b""


def _tidy(name: str, value: Any) -> Any:
    """The slow path, for what real senders write although the specification does not."""
    match value:
        case list():
            return [_tidy(name, item) for item in value]
        case {"intValue": int() | float() as number} if not -(2**63) <= number < 2**63:
            # JavaScript writes every whole number this way, however large.
            return {"doubleValue": float(number)}
        case dict():
            renamed: dict[str, Any] = {}
            for written, item in value.items():
                key = _OLD_NAMES.get(camel := _camel_case(written), camel)
                # A sender may give both names, and the same spans under each are stored once.
                if isinstance(earlier := renamed.get(key), list) and isinstance(item, list):
                    renamed[key] = earlier + item
                else:
                    renamed[key] = earlier or item
            return {key: _tidy(key, item) for key, item in renamed.items()}
        case str() if name == "bytesValue":
            return base64.b64decode(value.rstrip("=") + "==", altchars="-_")
        case str() if name in _ENUM_PREFIXES:
            prefix = _ENUM_PREFIXES[name]
            return int(value) if value.isdigit() else prefix + value.upper().removeprefix(prefix)
        case str():
            # Cutting a UTF-16 string to a length limit can leave half a character.
            return _SURROGATE.sub("\ufffd", value)
    return value
