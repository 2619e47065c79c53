"""The fields of OTLP/JSON that are read.

A field typed `None` is an old name. It fails the type check, which sends the request down the
slower path that renames it.
"""

from typing import TypedDict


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
    instrumentationLibrarySpans: None
    schemaUrl: str | None


class TracesJson(TypedDict, total=False):
    resourceSpans: list[_ResourceSpans] | None
    batches: None


class _LogRecord(_Attributed, total=False):
    timeUnixNano: int | None
    observedTimeUnixNano: int | None
    severityNumber: int | str | None
    severityText: str | None
    eventName: str | None
    body: _AnyValue | None
    traceId: str | None
    spanId: str | None


class _ScopeLogs(TypedDict, total=False):
    logRecords: list[_LogRecord] | None


class _ResourceLogs(TypedDict, total=False):
    resource: _Resource | None
    scopeLogs: list[_ScopeLogs] | None


class LogsJson(TypedDict, total=False):
    resourceLogs: list[_ResourceLogs] | None
