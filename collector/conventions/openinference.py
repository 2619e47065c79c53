"""Writes facts as flat OpenInference attributes."""

from collections.abc import Iterable
from typing import Any

from msgspec import structs
from openinference.semconv.trace import SpanAttributes as Key

from collector.conventions.bodies import read_documents
from collector.conventions.facts import Document, Facts, SentSpan, TokenCounts
from collector.conventions.payloads import input_value, output_value, plain_text
from collector.conventions.providers import provider_name
from collector.conventions.usage import reconcile
from collector.model.chat.bodies import standard_finish_reason
from collector.model.chat.flat import write_messages
from collector.model.chat.message import Message
from collector.model.chat.tools import openai_tools
from collector.model.lenient import as_count, as_list, as_name, to_json

Flat = dict[str, Any]
_MODEL_CALLS = ("LLM", "EMBEDDING", "RERANKER")
# Each item of a list becomes several attributes, so a list of tiny items would take hundreds of
# times its size. A longer list is not flattened at all, since part of one would mislead.
_MAX_ITEMS = 10_000

# Attributes that belong together. If any of a group was sent, nothing is added to it.
_LISTS = (
    Key.LLM_INPUT_MESSAGES,
    Key.LLM_OUTPUT_MESSAGES,
    Key.LLM_TOOLS,
    Key.RETRIEVAL_DOCUMENTS,
    Key.EMBEDDING_EMBEDDINGS,
)
_LIST_NAMESPACES = {key.partition(".")[0] for key in _LISTS}


def missing_attributes(facts: Facts, span: SentSpan) -> Flat:
    sent = span.attributes
    kind = as_name(sent.get(Key.OPENINFERENCE_SPAN_KIND))
    kind = kind.upper() if kind else "CHAIN" if facts.repeats_call else facts.kind
    flat: Flat = {
        Key.OPENINFERENCE_SPAN_KIND: kind,
        Key.SESSION_ID: facts.session_id,
        Key.USER_ID: facts.user_id,
        Key.METADATA: to_json(facts.metadata) if facts.metadata else None,
        Key.TAG_TAGS: facts.tags,
        Key.AGENT_NAME: facts.agent_name,
        "exception.type": facts.exception_type,
        "exception.message": facts.exception_message,
    }
    if kind in _MODEL_CALLS or not facts.repeats_call:
        if facts.response_model or facts.request_model:
            _write_model(flat, facts)
        if facts.usage:
            _write_usage(flat, facts.usage, span)
    if kind == "LLM":
        _write_chat(flat, facts)
    elif kind == "EMBEDDING":
        _write_embedding(flat, facts)
    elif kind == "RETRIEVER":
        _write_documents(flat, read_documents(facts.output) or [])
    elif kind == "TOOL":
        flat[Key.TOOL_NAME] = facts.tool_name
        flat[Key.TOOL_DESCRIPTION] = facts.tool_description
        flat[Key.TOOL_ID] = facts.tool_call_id
    if Key.INPUT_VALUE not in sent:
        flat[Key.INPUT_VALUE], flat[Key.INPUT_MIME_TYPE] = input_value(facts, kind)
    if Key.OUTPUT_VALUE not in sent:
        flat[Key.OUTPUT_VALUE], flat[Key.OUTPUT_MIME_TYPE] = output_value(facts, kind)
    return _without_sent(flat, span)


def _without_sent(flat: Flat, span: SentSpan) -> Flat:
    sent = span.attributes
    missing = {key: value for key, value in flat.items() if value is not None and key not in sent}
    if _LIST_NAMESPACES.isdisjoint(span.keys.namespaces):
        return missing
    if not (taken := tuple(filter(span.keys.under, _LISTS))):
        return missing
    return {key: value for key, value in missing.items() if not key.startswith(taken)}


def _write_model(flat: Flat, facts: Facts) -> None:
    flat[Key.LLM_MODEL_NAME] = facts.response_model or facts.request_model
    if facts.provider:
        flat[Key.LLM_PROVIDER] = provider_name(facts.provider) or None


def _write_usage(flat: Flat, usage: TokenCounts, span: SentSpan) -> None:
    reconcile(usage)
    flat[Key.LLM_TOKEN_COUNT_PROMPT] = prompt = usage.prompt
    flat[Key.LLM_TOKEN_COUNT_COMPLETION] = completion = usage.completion
    flat[Key.LLM_TOKEN_COUNT_PROMPT_DETAILS_CACHE_READ] = usage.cache_read
    flat[Key.LLM_TOKEN_COUNT_PROMPT_DETAILS_CACHE_WRITE] = usage.cache_write
    flat[Key.LLM_TOKEN_COUNT_COMPLETION_DETAILS_REASONING] = usage.reasoning
    total = usage.total
    if "llm" in span.keys.namespaces:
        # The total must agree with counts that were sent as OpenInference.
        prompt = as_count(span.attributes.get(Key.LLM_TOKEN_COUNT_PROMPT, prompt))
        completion = as_count(span.attributes.get(Key.LLM_TOKEN_COUNT_COMPLETION, completion))
    if (prompt, completion) != (None, None) and (total is None or None not in (prompt, completion)):
        total = (prompt or 0) + (completion or 0)
    flat[Key.LLM_TOKEN_COUNT_TOTAL] = total


def _write_chat(flat: Flat, facts: Facts) -> None:
    if facts.instructions:
        messages = facts.input_messages or []
        # Some libraries send the instructions apart and in the messages too.
        said = {text for item in messages if item.instructs for text in item.texts}
        if not all(text in said for item in facts.instructions for text in item.texts):
            # Without messages, what was sent in their place stays the input.
            is_cut_short = facts.input and not messages
            facts.input_messages = None if is_cut_short else facts.instructions + messages
    _write_messages(flat, Key.LLM_INPUT_MESSAGES, facts.input_messages or [])
    _write_messages(flat, Key.LLM_OUTPUT_MESSAGES, facts.output_messages or [])
    if facts.tools:
        for index, tool in _numbered(openai_tools(facts.tools)):
            flat[f"llm.tools.{index}.tool.json_schema"] = to_json(tool)
    flat[Key.LLM_INVOCATION_PARAMETERS] = _parameters(facts)
    if facts.finish_reason:
        flat[Key.LLM_FINISH_REASON] = standard_finish_reason(facts.finish_reason)


def _parameters(facts: Facts) -> str | None:
    parameters = facts.parameters or {}
    if facts.request_model:
        parameters = {"model": facts.request_model, **parameters}
    return to_json(parameters) if parameters else None


def _numbered(items: list[Any]) -> Iterable[tuple[int, Any]]:
    return enumerate(items) if len(items) <= _MAX_ITEMS else ()


def _write_messages(flat: Flat, key: str, messages: list[Message]) -> None:
    items = len(messages)
    for message in messages:
        if message.tool_calls or type(message.content) is list:
            items += len(message.parts) + len(message.tool_calls or ()) - 1
    if items <= _MAX_ITEMS:
        write_messages(flat, key, messages)


def _write_embedding(flat: Flat, facts: Facts) -> None:
    if facts.input_messages:
        texts: list[Any] = [plain_text(message) for message in facts.input_messages]
    else:
        texts = as_list(facts.input)
    if len(texts) == 1 and type(texts[0]) is str:
        facts.input_messages = [Message("user", texts[0])]
    else:
        facts.input_messages, facts.input = None, texts or None
    flat[Key.EMBEDDING_MODEL_NAME] = facts.response_model or facts.request_model
    flat[Key.EMBEDDING_INVOCATION_PARAMETERS] = _parameters(facts)
    for index, text in _numbered(texts):
        flat[f"embedding.embeddings.{index}.embedding.text"] = text if type(text) is str else None


def _write_documents(flat: Flat, documents: list[Document]) -> None:
    for index, document in _numbered(documents):
        for field, value in structs.asdict(document).items():
            flat[f"retrieval.documents.{index}.document.{field}"] = value
