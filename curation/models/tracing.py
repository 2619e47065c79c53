"""A finished call as an OpenInference LLM span."""

from collections.abc import Iterator, Mapping
from typing import Any

from openinference.semconv.resource import ResourceAttributes
from openinference.semconv.trace import SpanAttributes as Key
from openinference.semconv.trace import ToolAttributes
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status
from opentelemetry.semconv.attributes import exception_attributes, service_attributes

from collector.model.chat.flat import write_messages
from collector.model.chat.message import Message
from collector.model.json_text import as_text
from collector.model.span import Span as StoredSpan
from curation.models.completion import Completion

EVALUATOR_PROJECT = "evaluators"
"""Where the calls of an experiment's judge go, as do those of the Phoenix client's evaluators."""
SCOPE = "spanmill.playground"
"""The instrumentation scope of every call that the server itself makes."""

Attributes = Iterator[tuple[str, Any]]


def export_request(
    call: Completion,
    project: str,
    name: str,
    metadata: Mapping[str, Any],
    original: StoredSpan | None = None,
) -> bytes:
    span = Span(
        trace_id=bytes.fromhex(call.trace_id),
        span_id=bytes.fromhex(call.span_id),
        name=name,
        kind=Span.SPAN_KIND_CLIENT,
        start_time_unix_nano=call.start_time,
        end_time_unix_nano=call.end_time,
        status=Status(
            code=Status.STATUS_CODE_ERROR if call.error else Status.STATUS_CODE_OK,
            message=call.error or "",
        ),
        attributes=_encoded(dict(_attributes(call)) | {Key.METADATA: as_text(metadata)}),
    )
    if call.error:
        details = {
            exception_attributes.EXCEPTION_TYPE: call.error_type,
            exception_attributes.EXCEPTION_MESSAGE: call.error,
        }
        span.events.add(
            name="exception", time_unix_nano=call.end_time, attributes=_encoded(details)
        )
    if original:
        span.links.add(
            trace_id=bytes.fromhex(original.trace_id), span_id=bytes.fromhex(original.span_id)
        )
    request = ExportTraceServiceRequest()
    group = request.resource_spans.add()
    resource = {
        ResourceAttributes.PROJECT_NAME: project,
        service_attributes.SERVICE_NAME: "spanmill",
    }
    group.resource.attributes.extend(_encoded(resource))
    group.scope_spans.add(scope={"name": SCOPE}, spans=[span])
    return request.SerializeToString()


def _attributes(call: Completion) -> Attributes:
    chat, tokens, reply = call.chat, call.tokens, call.reply
    yield Key.OPENINFERENCE_SPAN_KIND, "LLM"
    yield Key.LLM_PROVIDER, chat.provider
    yield Key.LLM_MODEL_NAME, call.model or chat.model
    yield Key.LLM_INVOCATION_PARAMETERS, as_text({"model": chat.model, **chat.parameters})
    yield Key.LLM_FINISH_REASON, call.finish_reason
    yield Key.LLM_TOKEN_COUNT_PROMPT, tokens["prompt"]
    yield Key.LLM_TOKEN_COUNT_COMPLETION, tokens["completion"]
    yield Key.LLM_TOKEN_COUNT_PROMPT_DETAILS_CACHE_READ, tokens["cache_read"]
    yield Key.LLM_TOKEN_COUNT_PROMPT_DETAILS_CACHE_WRITE, tokens["cache_write"]
    if isinstance(tokens["prompt"], int) and isinstance(tokens["completion"], int):
        yield Key.LLM_TOKEN_COUNT_TOTAL, tokens["prompt"] + tokens["completion"]
    yield Key.INPUT_VALUE, as_text({"messages": [message.plain() for message in chat.messages]})
    yield Key.INPUT_MIME_TYPE, "application/json"
    yield from _flat(Key.LLM_INPUT_MESSAGES, chat.messages)
    for place, tool in enumerate(chat.tools):
        yield f"{Key.LLM_TOOLS}.{place}.{ToolAttributes.TOOL_JSON_SCHEMA}", as_text(tool)
    if reply.content or reply.tool_calls or not call.error:
        yield Key.OUTPUT_VALUE, as_text(reply.plain()) if reply.tool_calls else reply.text
        yield Key.OUTPUT_MIME_TYPE, "application/json" if reply.tool_calls else "text/plain"
        yield from _flat(Key.LLM_OUTPUT_MESSAGES, [reply])


def _flat(key: str, messages: list[Message]) -> Attributes:
    flat: dict[str, Any] = {}
    write_messages(flat, key, messages)
    yield from flat.items()


def _encoded(attributes: Mapping[str, Any]) -> list[KeyValue]:
    return [KeyValue(key=k, value=_value(v)) for k, v in attributes.items() if v is not None]


def _value(value: Any) -> AnyValue:
    if isinstance(value, int) and abs(value) < 2**63:
        return AnyValue(int_value=value)
    return AnyValue(string_value=as_text(value))
