"""OTLP/JSON to protobuf, so that one decoder serves both encodings.

Protobuf's own JSON parser is ten times slower, and would misread hex ids as base64. Here msgspec
checks the types and drops unknown fields, and protobuf builds the message from the dicts, in C.
"""

import base64
import json
import re
from typing import Any, TypedDict

import msgspec
from google.protobuf.descriptor_pb2 import FieldDescriptorProto
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from collector.errors import InvalidInputError
from collector.json_size import check_json_values
from collector.otlp.limits import MAX_JSON_VALUES
from collector.otlp.messages import copy_of_otlp


class _AnyValue(TypedDict, total=False):
    stringValue: str | None
    boolValue: bool | None
    intValue: int | None
    doubleValue: float | None
    bytesValue: bytes | None
    arrayValue: "_Array | None"
    kvlistValue: "_KeyValues | None"


class _KeyValue(TypedDict, total=False):
    key: str | None
    value: _AnyValue | None


class _Array(TypedDict, total=False):
    values: list[_AnyValue] | None


class _KeyValues(TypedDict, total=False):
    values: list[_KeyValue] | None


class _Attributed(TypedDict, total=False):
    attributes: list[_KeyValue] | None
    droppedAttributesCount: int | None


class _Event(_Attributed, total=False):
    name: str | None
    timeUnixNano: int | None


class _Link(_Attributed, total=False):
    traceId: str | None
    spanId: str | None
    traceState: str | None
    flags: int | None


class _Status(TypedDict, total=False):
    code: int | str | None
    message: str | None


class _Span(_Link, total=False):
    parentSpanId: str | None
    name: str | None
    kind: int | str | None
    startTimeUnixNano: int | None
    endTimeUnixNano: int | None
    events: list[_Event] | None
    droppedEventsCount: int | None
    links: list[_Link] | None
    droppedLinksCount: int | None
    status: _Status | None


class _Scope(_Attributed, total=False):
    name: str | None
    version: str | None


class _ScopeSpans(TypedDict, total=False):
    scope: _Scope | None
    spans: list[_Span] | None
    schemaUrl: str | None


class _Entity(TypedDict, total=False):
    type: str | None
    schemaUrl: str | None
    idKeys: list[str] | None
    descriptionKeys: list[str] | None


class _Resource(_Attributed, total=False):
    entityRefs: list[_Entity] | None


class _ResourceSpans(TypedDict, total=False):
    resource: _Resource | None
    scopeSpans: list[_ScopeSpans] | None
    schemaUrl: str | None


class _Request(TypedDict, total=False):
    resourceSpans: list[_ResourceSpans] | None


def _camel_case(name: str) -> str:
    return re.sub("_([a-z])", lambda match: match[1].upper(), name)


def _rename(field: FieldDescriptorProto) -> None:
    field.name = _camel_case(field.name)


_CamelCaseRequest = copy_of_otlp(_rename)(ExportTraceServiceRequest)
# Not strict, since 64-bit integers and non-finite doubles are written as strings.
_decoder = msgspec.json.Decoder(_Request, strict=False)
_SURROGATE = re.compile("[\ud800-\udfff]")
_ENUM_PREFIXES = {"kind": "SPAN_KIND_", "code": "STATUS_CODE_"}


def json_to_protobuf(body: bytes) -> bytes:
    check_json_values(body, MAX_JSON_VALUES, "The request")
    try:
        try:
            if serialized := _serialize(_decoder.decode(body)):
                return serialized
        except (ValueError, msgspec.DecodeError):
            pass
        tidied = _tidy("", json.loads(body.decode("utf-8-sig", errors="replace")))
        return _serialize(msgspec.convert(tidied, _Request, strict=False))
    except (ValueError, TypeError, OverflowError, RecursionError, msgspec.DecodeError) as error:
        raise InvalidInputError(f"The body is not OTLP/JSON: {str(error)[:500]}") from error


def _serialize(request: Any) -> bytes:
    for by_resource in request.get("resourceSpans") or ():
        for by_scope in by_resource.get("scopeSpans") or ():
            for span in by_scope.get("spans") or ():
                span["parentSpanId"] = _id_bytes(span.get("parentSpanId"))
                for owner in (span, *(span.get("links") or ())):
                    owner["traceId"] = _id_bytes(owner.get("traceId"))
                    owner["spanId"] = _id_bytes(owner.get("spanId"))
    serialized: bytes = _CamelCaseRequest(**request).SerializeToString()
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
            renamed = {_camel_case(key): item for key, item in value.items()}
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
