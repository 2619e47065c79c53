"""Reads what conventions pass on unchanged: request and response bodies, and search results."""

from typing import Any

from collector.conventions.facts import Document, Facts, Kind
from collector.conventions.usage import read_usage
from collector.model.chat.bodies import (
    CONVERSATION_FIELDS,
    INSTRUCTION_FIELDS,
    completion_text,
    finish_reason_in,
    is_own_data,
    response_messages,
)
from collector.model.chat.message import Message
from collector.model.chat.reading import read_content, read_instructions, read_messages
from collector.model.lenient import as_list, as_name, as_object, decoded, first, optional_text

_NOT_PARAMETERS = {
    *CONVERSATION_FIELDS,
    *INSTRUCTION_FIELDS,
    "tools",
    "functions",
    "model",
    "prompts",
    "config",
} | {
    # These can hold credentials.
    "http_options",
    "extra_headers",
    "api_key",
}


def read_call(request: Any, response: Any) -> Facts:
    """The facts in a model call's request and response, or in any part of them."""
    facts = Facts(input=request, output=response)
    _read_request(facts, decoded(request))
    _read_response(facts, response)
    return facts


def _read_request(facts: Facts, request: Any) -> None:
    conversation = (
        first(request, *CONVERSATION_FIELDS, "prompts") if type(request) is dict else None
    )
    if conversation is None:
        facts.input_messages = _conversation(request)
        return
    settings = request | as_object(request.get("config"))
    facts.input_messages = _conversation(conversation)
    facts.instructions = read_instructions(first(settings, *INSTRUCTION_FIELDS))
    facts.tools = as_list(first(settings, "tools", "functions")) or None
    facts.request_model = as_name(request.get("model"))
    facts.parameters = {key: item for key, item in settings.items() if key not in _NOT_PARAMETERS}


def _conversation(value: Any) -> list[Message] | None:
    if type(value) is list and len(value) == 1 and type(value[0]) in (list, str):
        value = value[0]  # a batch of one
    return read_content(value, "user") if type(value) is str else read_messages(value, "user")


def _read_response(facts: Facts, response: Any) -> None:
    body = decoded(response)
    reply = response_messages(body)
    if not any(message.role == "assistant" for message in reply[:1]):
        # Text, or structured output that the model wrote.
        text = completion_text(body)
        if text is None and (is_own_data(body) or _asks_for_json(facts)):
            text = optional_text(response)
        facts.output_messages = read_content(text, "assistant")
        return
    facts.output_messages = reply
    facts.finish_reason = finish_reason_in(body)
    if type(body) is dict:
        facts.response_model = as_name(first(body, "model", "model_version", "modelVersion"))
        facts.usage = read_usage(first(body, "usage", "usage_metadata", "usageMetadata"))


def _asks_for_json(facts: Facts) -> bool:
    return not (facts.parameters or {}).keys().isdisjoint(("response_format", "response_schema"))


def read_step(kind: Kind, given: Any, returned: Any) -> Facts:
    """A step that was recorded as a function call, with its arguments by name."""
    if kind in ("RETRIEVER", "EMBEDDING"):
        given = first(as_object(given), "query", "input") or given
    return Facts(input=given, output=returned)


def read_documents(value: Any) -> list[Document] | None:
    """The documents that a retriever returned."""
    value = decoded(value)
    if type(value) is dict:
        value = first(value, "documents", "results", "outputs", "output")
    if type(value) is not list:
        return None
    return [_document(item) for item in value] or None


def _document(item: Any) -> Document:
    if type(item) is not dict:
        return Document(optional_text(item))
    fields = item | as_object(first(item, "kwargs", "node"))
    content = first(fields, "content", "page_content", "pageContent", "text", "document")
    identifier = as_name(first(fields, "id", "id_"))
    score: Any = fields.get("score")
    return Document(
        optional_text(item if content is None and identifier is None else content),
        identifier,
        float(score) if type(score) in (int, float) and abs(score) < 1e300 else None,
        optional_text(fields.get("metadata") or None),
    )
