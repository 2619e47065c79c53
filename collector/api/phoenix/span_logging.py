"""Spans sent as Phoenix's JSON. They become OTLP, so that every way in stores the same shape."""

from datetime import datetime
from typing import Annotated, Any

from fastapi import APIRouter
from openinference.semconv.trace import SpanAttributes as Key
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Span
from pydantic import AwareDatetime, BaseModel, Field, ValidationError
from typing_extensions import TypedDict

from collector.analysis.selection import columns, hex_id
from collector.api.addressing import PROJECT_PATH, project_name
from collector.api.wire import NEEDS_INGEST, Json, epoch_ns
from collector.errors import InvalidInputError, TooLargeError
from collector.model.otlp_values import flat_attributes
from collector.model.schema import STATUS_CODES
from collector.otlp.ingest import Ingest
from collector.query.language.parse import expr
from collector.query.select import Query
from collector.store.finder import SpanFinder

MAX_LOGGED_SPANS = 100_000


class Context(BaseModel):
    trace_id: str
    span_id: str


class LoggedEvent(BaseModel):
    name: str
    timestamp: AwareDatetime
    attributes: dict[str, Any] | None = None


class LoggedSpan(BaseModel):
    name: str
    context: Context
    start_time: AwareDatetime
    end_time: AwareDatetime
    span_kind: str = "UNKNOWN"
    parent_id: str | None = None
    status_code: str = "UNSET"
    status_message: str | None = None
    attributes: dict[str, Any] | None = None
    events: Annotated[list[LoggedEvent], Field(fail_fast=True)] | None = None


class LoggedSpans(BaseModel):
    data: list[dict[str, Any]] = Field(fail_fast=True, max_length=MAX_LOGGED_SPANS)
    """Checked one by one, since the reply lists each invalid span."""


class SpansLogged(TypedDict):
    total_received: int
    total_queued: int


def router(finder: SpanFinder, ingest: Ingest) -> APIRouter:
    routes = APIRouter(tags=["spans"])

    @routes.post(
        f"{PROJECT_PATH}/spans",
        status_code=202,
        openapi_extra=NEEDS_INGEST,
        responses={400: {"description": "Lists `invalid_spans` and `duplicate_spans`."}},
    )
    def log_spans(project: str, body: LoggedSpans) -> Json[SpansLogged]:
        """Store all the spans before answering, or none if one is invalid or already stored."""
        name = project_name(finder, project)
        spans, invalid = [], []
        for item in body.data:
            try:
                spans.append(_otlp_span(LoggedSpan.model_validate(item)))
            except (ValidationError, InvalidInputError) as error:
                invalid.append(_invalid(item, error))
        duplicates = _duplicates(finder, name, spans)
        if invalid or duplicates:
            return Json(_refusal(len(body.data), invalid, duplicates), 400)
        request = ExportTraceServiceRequest()
        request.resource_spans.add().scope_spans.add().spans.extend(spans)
        outcome = ingest.export(request.SerializeToString(), name)
        if outcome.rejected:
            raise TooLargeError(f"{outcome.accepted} span(s) stored. {outcome.message}")
        return Json({"total_received": len(body.data), "total_queued": outcome.accepted}, 202)

    return routes


def _refusal(received: int, invalid: list[Any], duplicates: list[Any]) -> Any:
    # Phoenix's client reads a `detail` here as JSON, so the message goes under `error`.
    return {
        "error": f"Nothing was stored: {len(invalid)} invalid, {len(duplicates)} duplicate.",
        "total_received": received,
        "total_queued": 0,
        "total_duplicates": len(duplicates),
        "total_invalid": len(invalid),
        "duplicate_spans": duplicates,
        "invalid_spans": invalid,
    }


def _invalid(item: dict[str, Any], error: Exception) -> dict[str, str]:
    context = item["context"] if isinstance(item.get("context"), dict) else {}
    message = str(error)
    if isinstance(error, ValidationError):
        message = "; ".join(f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
    return {key: str(context.get(key, "unknown")) for key in Context.model_fields} | {
        "error": message
    }


def _duplicates(finder: SpanFinder, project: str, spans: list[Span]) -> list[dict[str, str]]:
    ids = [{"trace_id": span.trace_id.hex(), "span_id": span.span_id.hex()} for span in spans]
    where = expr("span_id in ids", ids=[pair["span_id"] for pair in ids])
    stored = finder.select(Query(project, where, columns("trace_id", "span_id")))
    seen = {tuple(row.values()) for row in stored.to_pylist()}
    duplicates = []
    for pair in ids:
        if tuple(pair.values()) in seen:
            duplicates.append(pair)
        seen.add(tuple(pair.values()))
    return duplicates


def _otlp_span(logged: LoggedSpan) -> Span:
    if (status := logged.status_code.upper()) not in STATUS_CODES:
        raise InvalidInputError(f"status_code must be one of {', '.join(STATUS_CODES)}.")
    attributes = dict(logged.attributes or {})
    if logged.span_kind != "UNKNOWN":
        attributes[Key.OPENINFERENCE_SPAN_KIND] = logged.span_kind
    span = Span(
        name=logged.name,
        trace_id=bytes.fromhex(hex_id("trace", logged.context.trace_id)),
        span_id=bytes.fromhex(hex_id("span", logged.context.span_id)),
        parent_span_id=bytes.fromhex(hex_id("span", logged.parent_id) if logged.parent_id else ""),
        start_time_unix_nano=_unix_nano(logged.start_time),
        end_time_unix_nano=_unix_nano(logged.end_time),
        attributes=flat_attributes(attributes),
    )
    if not any(span.trace_id) or not any(span.span_id):
        raise InvalidInputError("An id cannot be all zeros.")
    span.status.code = STATUS_CODES.index(status)  # type: ignore[assignment]
    span.status.message = logged.status_message or ""
    for event in logged.events or ():
        span.events.add(
            name=event.name,
            time_unix_nano=_unix_nano(event.timestamp),
            attributes=flat_attributes(event.attributes or {}),
        )
    return span


def _unix_nano(moment: datetime) -> int:
    if not 0 <= (nanoseconds := epoch_ns(moment)) < 2**63 - 1:
        raise InvalidInputError(f"The time {moment} is not between 1970 and 2262.")
    return nanoseconds
