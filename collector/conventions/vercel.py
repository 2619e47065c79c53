"""The Vercel AI SDK's `ai.*` attributes, versions 4 to 6."""

from collections.abc import Mapping
from typing import Any

from collector.conventions.facts import Facts, Kind, SentSpan, TokenCounts
from collector.conventions.usage import add_cached
from collector.model.chat.message import Message
from collector.model.chat.parts import read_tool_call
from collector.model.chat.reading import read_content, read_messages
from collector.model.lenient import (
    as_count,
    as_list,
    as_name,
    as_names,
    as_object,
    decoded,
    first,
    optional_text,
)

# By the last segment of the operation's id.
_KINDS: dict[str, Kind] = {
    "doGenerate": "LLM",
    "doStream": "LLM",
    "doEmbed": "EMBEDDING",
    "doRerank": "RERANKER",
    "toolCall": "TOOL",
}


def read(span: SentSpan) -> Facts | None:
    attributes = span.attributes
    operation = as_name(attributes.get("ai.operationId")) or span.name
    metadata = span.under("ai.telemetry.metadata.")
    facts = Facts(
        session_id=as_name(first(metadata, "sessionId", "session_id", "threadId", "thread_id")),
        user_id=as_name(first(metadata, "userId", "user_id")),
        tags=as_names(metadata.get("tags")),
        metadata=metadata or None,
    )
    if not operation.startswith("ai."):
        return facts
    facts.kind = _KINDS.get(operation.rpartition(".")[2], "CHAIN")
    if facts.kind == "TOOL":
        _read_tool_run(facts, attributes)
        return facts
    # `ai.generateText` and its like wrap one span for each call that they make.
    facts.repeats_call = facts.kind == "CHAIN" or None
    facts.request_model = as_name(attributes.get("ai.model.id"))
    facts.response_model = as_name(attributes.get("ai.response.model"))
    facts.provider = as_name(attributes.get("ai.model.provider"))
    facts.finish_reason = as_name(attributes.get("ai.response.finishReason"))
    facts.usage = _usage(attributes)
    _read_input(facts, attributes)
    facts.output_messages = _reply(attributes)
    return facts


def _read_tool_run(facts: Facts, attributes: Mapping[str, Any]) -> None:
    facts.tool_name = as_name(attributes.get("ai.toolCall.name"))
    facts.tool_call_id = as_name(attributes.get("ai.toolCall.id"))
    facts.input = first(attributes, "ai.toolCall.args", "ai.toolCall.input")
    facts.output = first(attributes, "ai.toolCall.result", "ai.toolCall.output")


def _read_input(facts: Facts, attributes: Mapping[str, Any]) -> None:
    facts.input = first(attributes, "ai.prompt.messages", "ai.prompt", "ai.value")
    if messages := attributes.get("ai.prompt.messages"):
        facts.input_messages = read_messages(messages, "user")
    elif prompt := first(as_object(attributes.get("ai.prompt")), "messages", "prompt"):
        read = read_content if type(prompt) is str else read_messages
        facts.input_messages = read(prompt, "user")
    elif values := first(attributes, "ai.values", "ai.documents"):
        facts.input = [decoded(value) for value in as_list(values)]
    facts.tools = as_list(attributes.get("ai.prompt.tools")) or None
    if choice := as_object(attributes.get("ai.prompt.toolChoice")):
        facts.parameters = {"tool_choice": _tool_choice(choice)}


def _tool_choice(choice: dict[str, Any]) -> Any:
    if name := choice.get("toolName"):
        return {"type": "function", "function": {"name": name}}
    return choice.get("type")


def _reply(attributes: Mapping[str, Any]) -> list[Message] | None:
    text = optional_text(
        first(attributes, "ai.response.object", "ai.response.text", "ai.result.text")
    )
    listed = as_list(first(attributes, "ai.response.toolCalls", "ai.result.toolCalls"))
    calls = [read_tool_call(call) for call in listed if type(call) is dict]
    return [Message("assistant", text or None, calls or None)] if text or calls else None


def _usage(attributes: Mapping[str, Any]) -> TokenCounts:
    def count(*keys: str) -> int | None:
        return as_count(first(attributes, *keys))

    usage = TokenCounts(
        count("ai.usage.inputTokens", "ai.usage.promptTokens", "ai.usage.tokens"),
        count("ai.usage.outputTokens", "ai.usage.completionTokens"),
        count("ai.usage.totalTokens"),
        count("ai.usage.inputTokenDetails.cacheReadTokens", "ai.usage.cachedInputTokens"),
        count("ai.usage.inputTokenDetails.cacheWriteTokens"),
        count("ai.usage.outputTokenDetails.reasoningTokens", "ai.usage.reasoningTokens"),
    )
    if "ai.usage.inputTokenDetails.noCacheTokens" not in attributes:
        _read_provider_counts(usage, as_object(attributes.get("ai.response.providerMetadata")))
    return usage


def _read_provider_counts(usage: TokenCounts, providers: dict[str, Any]) -> None:
    """Before version 6, each provider counted cached tokens in its own way."""
    if anthropic := as_object(providers.get("anthropic")):
        counts = anthropic | as_object(anthropic.get("usage"))
        cached = as_count(first(counts, "cacheReadInputTokens", "cache_read_input_tokens"))
        usage.cache_read = usage.cache_read or cached
        usage.cache_write = as_count(counts.get("cacheCreationInputTokens"))
        add_cached(usage)
    elif openai := as_object(providers.get("openai")):
        usage.cache_read = usage.cache_read or as_count(openai.get("cachedPromptTokens"))
        usage.reasoning = usage.reasoning or as_count(openai.get("reasoningTokens"))
