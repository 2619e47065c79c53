"""Normalises token counts, which providers report in different ways. See `TokenCounts`."""

from typing import Any

from collector.conventions.facts import TokenCounts
from collector.model.lenient import as_count, as_object, first


def read_usage(value: Any) -> TokenCounts | None:
    """Reads the usage object of an OpenAI, Anthropic or Gemini response, or of LangChain."""
    counts = as_object(value)
    if not counts:
        return None
    prompt = as_object(
        first(counts, "prompt_tokens_details", "input_tokens_details", "input_token_details")
    )
    completion = as_object(
        first(counts, "completion_tokens_details", "output_tokens_details", "output_token_details")
    )
    fields = counts | prompt | completion

    def count(*keys: str) -> int | None:
        return as_count(first(fields, *keys))

    usage = TokenCounts(
        count(
            "prompt_tokens",
            "input_tokens",
            "promptTokens",
            "prompt_token_count",
            "promptTokenCount",
        ),
        count(
            "completion_tokens",
            "output_tokens",
            "completionTokens",
            "candidates_token_count",
            "candidatesTokenCount",
        ),
        count("total_tokens", "totalTokens", "total_token_count", "totalTokenCount"),
        count(
            "cached_tokens",
            "cache_read",
            "cache_read_input_tokens",
            "cached_content_token_count",
            "cachedContentTokenCount",
        ),
        count("cache_creation_input_tokens", "cache_write_tokens", "cache_creation"),
        count("reasoning_tokens", "reasoning", "thoughts_token_count", "thoughtsTokenCount"),
    )
    if "input_tokens" in counts and "prompt_tokens" not in counts and not prompt:
        add_cached(usage)  # Anthropic
    if count("thoughts_token_count", "thoughtsTokenCount"):
        add_reasoning(usage)  # Gemini
    return usage


def add_cached(usage: TokenCounts) -> None:
    """For a sender whose prompt count leaves out the cached tokens."""
    if usage.prompt is not None:
        usage.prompt += (usage.cache_read or 0) + (usage.cache_write or 0)


def add_reasoning(usage: TokenCounts) -> None:
    """For a sender whose completion count leaves out the reasoning."""
    if usage.reasoning:
        usage.completion = (usage.completion or 0) + usage.reasoning


def reconcile(usage: TokenCounts) -> None:
    """Adds cached and reasoning tokens where the numbers show that the sender left them out."""
    prompt, completion = usage.prompt or 0, usage.completion or 0
    cached, reasoning = (usage.cache_read or 0) + (usage.cache_write or 0), usage.reasoning or 0
    unexplained = (usage.total or 0) - prompt - completion
    if cached > prompt or (cached and unexplained in (cached, cached + reasoning)):
        add_cached(usage)
        unexplained -= cached
    if reasoning > completion or unexplained == reasoning:
        add_reasoning(usage)
