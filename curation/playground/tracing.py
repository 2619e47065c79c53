"""A finished call as an OpenInference LLM span."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from openinference.semconv.resource import ResourceAttributes
from openinference.semconv.trace import ImageAttributes, ToolAttributes
from openinference.semconv.trace import MessageAttributes as MessageKey
from openinference.semconv.trace import MessageContentAttributes as ContentKey
from openinference.semconv.trace import SpanAttributes as Key
from openinference.semconv.trace import ToolCallAttributes as CallKey
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status
from opentelemetry.semconv.attributes import exception_attributes, service_attributes

from collector.model.json_text import as_text
from collector.model.span import Span as StoredSpan
from curation.playground.call import Call
from curation.prompts.chat import Message

ExportSpans = Callable[[bytes], object]
"""Stores one serialized OTLP export request, and returns once it is durable."""

Attributes = Iterator[tuple[str, Any]]


def export_request(
    call: Call,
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
    group.scope_spans.add(scope={"name": "spanmill.playground"}, spans=[span])
    return request.SerializeToString()


def _attributes(call: Call) -> Attributes:
    chat, tokens, reply = call.chat, call.tokens, call.reply
    yield Key.OPENINFERENCE_SPAN_KIND, "LLM"
    yield Key.LLM_PROVIDER, chat.provider
    yield Key.LLM_MODEL_NAME, call.model or chat.model
    yield Key.LLM_INVOCATION_PARAMETERS, as_text({"model": chat.model, **chat.parameters})
    yield Key.LLM_FINISH_REASON, call.finish_reason
    yield Key.LLM_TOKEN_COUNT_PROMPT, tokens.prompt
    yield Key.LLM_TOKEN_COUNT_COMPLETION, tokens.completion
    yield Key.LLM_TOKEN_COUNT_PROMPT_DETAILS_CACHE_READ, tokens.cache_read
    yield Key.LLM_TOKEN_COUNT_PROMPT_DETAILS_CACHE_WRITE, tokens.cache_write
    if isinstance(tokens.prompt, int) and isinstance(tokens.completion, int):
        yield Key.LLM_TOKEN_COUNT_TOTAL, tokens.prompt + tokens.completion
    yield Key.INPUT_VALUE, as_text({"messages": [message.plain() for message in chat.messages]})
    yield Key.INPUT_MIME_TYPE, "application/json"
    for place, message in enumerate(chat.messages):
        yield from _message(f"{Key.LLM_INPUT_MESSAGES}.{place}", message)
    for place, tool in enumerate(chat.tools):
        yield f"{Key.LLM_TOOLS}.{place}.{ToolAttributes.TOOL_JSON_SCHEMA}", as_text(tool)
    if reply.content or reply.tool_calls or not call.error:
        yield Key.OUTPUT_VALUE, as_text(reply.plain()) if reply.tool_calls else reply.text
        yield Key.OUTPUT_MIME_TYPE, "application/json" if reply.tool_calls else "text/plain"
        yield from _message(f"{Key.LLM_OUTPUT_MESSAGES}.0", reply)


def _message(prefix: str, message: Message) -> Attributes:
    yield f"{prefix}.{MessageKey.MESSAGE_ROLE}", message.role
    yield f"{prefix}.{MessageKey.MESSAGE_NAME}", message.name
    yield f"{prefix}.{MessageKey.MESSAGE_TOOL_CALL_ID}", message.tool_call_id
    if isinstance(message.content, str):
        yield f"{prefix}.{MessageKey.MESSAGE_CONTENT}", message.content
    else:
        for place, part in enumerate(message.parts):
            for key, value in _part(part).items():
                yield f"{prefix}.{MessageKey.MESSAGE_CONTENTS}.{place}.{key}", value
    for place, call in enumerate(message.tool_calls or ()):
        start = f"{prefix}.{MessageKey.MESSAGE_TOOL_CALLS}.{place}"
        yield f"{start}.{CallKey.TOOL_CALL_ID}", call.id
        yield f"{start}.{CallKey.TOOL_CALL_FUNCTION_NAME}", call.function.name
        yield f"{start}.{CallKey.TOOL_CALL_FUNCTION_ARGUMENTS_JSON}", call.function.arguments


def _part(part: dict[str, Any]) -> dict[str, Any]:
    """Other kinds of part are whole in the input value."""
    if isinstance(image := part.get("image_url"), dict):
        url_key = f"{ContentKey.MESSAGE_CONTENT_IMAGE}.{ImageAttributes.IMAGE_URL}"
        return {ContentKey.MESSAGE_CONTENT_TYPE: "image", url_key: image.get("url")}
    return {
        ContentKey.MESSAGE_CONTENT_TYPE: part["type"],
        ContentKey.MESSAGE_CONTENT_TEXT: part.get("text"),
    }


def _encoded(attributes: Mapping[str, Any]) -> list[KeyValue]:
    return [KeyValue(key=k, value=_value(v)) for k, v in attributes.items() if v is not None]


def _value(value: Any) -> AnyValue:
    if isinstance(value, int) and abs(value) < 2**63:
        return AnyValue(int_value=value)
    return AnyValue(string_value=as_text(value))
