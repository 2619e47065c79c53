"""Langfuse's `langfuse.*` attributes."""

from contextlib import suppress
from typing import Any

import msgspec

from collector.conventions.bodies import read_call
from collector.conventions.facts import Facts, Kind, SentSpan, TokenCounts
from collector.conventions.usage import read_usage
from collector.model.lenient import as_count, as_name, as_names, as_object, decoded, first

_KINDS: dict[str | None, Kind] = {
    "generation": "LLM",
    "embedding": "EMBEDDING",
    "retriever": "RETRIEVER",
    "tool": "TOOL",
    "agent": "AGENT",
    "guardrail": "GUARDRAIL",
    "evaluator": "EVALUATOR",
    "chain": "CHAIN",
    "span": "CHAIN",
    "event": "CHAIN",
}


def read(span: SentSpan) -> Facts:
    fields = span.under("langfuse.")
    model = as_name(first(fields, "observation.model.name", "observation.model"))
    label = as_name(fields.get("observation.type")) or ("generation" if model else "")
    kind = _KINDS.get(label.lower())
    request, response = fields.get("observation.input"), fields.get("observation.output")
    if kind == "LLM":
        facts = read_call(_with_tools_apart(request), response)
    else:
        facts = Facts(
            input=first(fields, "observation.input", "trace.input"),
            output=first(fields, "observation.output", "trace.output"),
        )
    facts.kind = kind
    facts.response_model = model or facts.response_model
    facts.parameters = _parameters(fields.get("observation.model.parameters")) or facts.parameters
    facts.usage = _usage(as_object(fields.get("observation.usage_details"))) or facts.usage
    facts.session_id = as_name(fields.get("session.id"))
    facts.user_id = as_name(fields.get("user.id"))
    facts.tags = as_names(first(fields, "trace.tags", "tags"))
    facts.metadata = _metadata(span, "trace") | _metadata(span, "observation") or None
    if facts.metadata:
        facts.provider = as_name(facts.metadata.get("ls_provider"))
        facts.finish_reason = facts.finish_reason or as_name(facts.metadata.get("finish_reason"))
    if kind == "TOOL":
        facts.tool_name = as_name(span.attributes.get("gen_ai.tool.name")) or span.name
    return facts


def _with_tools_apart(request: Any) -> Any:
    """The LangChain handler appends each tool's definition as a message with the role `tool`."""
    body = decoded(request)
    if type(body) is not list or not any(map(_is_definition, body)):
        return body
    return {
        "messages": [item for item in body if not _is_definition(item)],
        "tools": [item["content"] for item in body if _is_definition(item)],
    }


def _is_definition(item: Any) -> bool:
    return (
        type(item) is dict
        and item.get("role") == "tool"
        and "tool_call_id" not in item
        and type(content := item.get("content")) is dict
        and not content.keys().isdisjoint(
            ("function", "input_schema", "parameters", "function_declarations")
        )
    )


def _parameters(value: Any) -> dict[str, Any]:
    # "Infinity" stands for a limit that was not set.
    return {key: item for key, item in as_object(value).items() if item not in (None, "Infinity")}


def _metadata(span: SentSpan, owner: str) -> dict[str, Any]:
    key = f"langfuse.{owner}.metadata"
    sent = span.under(f"{key}.")
    entries = {name: decoded(value) for name, value in sent.items()}
    if owner == "observation":
        # Recent SDKs send every value as JSON, so `2` is a number. Older ones leave text bare.
        with suppress(ValueError, TypeError, RecursionError):
            entries = {name: msgspec.json.decode(value) for name, value in sent.items()}
    return as_object(span.attributes.get(key)) | entries


def _usage(details: dict[str, Any]) -> TokenCounts | None:
    """In Langfuse's own form each token is in one bucket, and the buckets add up."""
    if "input" not in details and "output" not in details:
        return read_usage(details)
    counts = {key: count for key, item in details.items() if (count := as_count(item)) is not None}

    def total_of(side: str) -> int | None:
        buckets = [count for key, count in counts.items() if side in key]
        return sum(buckets) if buckets else None

    return TokenCounts(
        total_of("input"),
        total_of("output"),
        counts.get("total"),
        first(counts, "input_cached_tokens", "input_cache_read", "cache_read_input_tokens"),
        first(counts, "input_cache_creation", "cache_creation_input_tokens"),
        first(counts, "output_reasoning_tokens", "output_reasoning"),
    )
