"""The `claude_code.*` spans of Claude Code and the Claude Agent SDK.

The attributes are those of https://code.claude.com/docs/en/monitoring-usage, under "Traces".
"""

import re
from collections.abc import Mapping
from typing import Any

from collector.conventions.facts import Facts, SentSpan, TokenCounts
from collector.conventions.usage import add_cached
from collector.model.chat.message import Message
from collector.model.lenient import as_count, as_name, first

KEY = "span.type"
_HIDDEN = "<REDACTED>"
_TOOL_ARGUMENTS = ("full_command", "file_path", "skill_name", "subagent_type")
# Detailed tracing opens each piece of content with a line such as `[TOOL RESULT: toolu_1]`.
_HEADING = re.compile(r"(?:\A|\n+(?:---\n+)?)\[(USER|USER PROMPT|TOOL \w+)(?:: ([^\]\n]*))?\]\n")


def read(span: SentSpan) -> Facts | None:
    if not span.name.startswith("claude_code."):
        return None
    sent = {key: item for key, item in span.attributes.items() if item != _HIDDEN}
    step = span.name.removeprefix("claude_code.")
    if step == "interaction":
        facts = Facts(kind="AGENT", input=sent.get("user_prompt"))
    elif step == "llm_request":
        facts = _read_model_call(sent)
    elif step == "tool":
        facts = _read_tool_run(sent, span)
    else:
        facts = Facts(kind="CHAIN")
    if sent.get("success") in (False, "false"):
        facts.exception_message = as_name(sent.get("error"))
    return facts


def _read_model_call(sent: Mapping[str, Any]) -> Facts:
    """A request records only the messages that are new since the one before."""
    usage = TokenCounts(
        as_count(sent.get("input_tokens")),
        as_count(sent.get("output_tokens")),
        cache_read=as_count(sent.get("cache_read_tokens")),
        cache_write=as_count(sent.get("cache_creation_tokens")),
    )
    add_cached(usage)
    reply = as_name(sent.get("response.model_output"))
    return Facts(
        kind="LLM",
        request_model=as_name(sent.get("model")),
        provider="anthropic",
        usage=usage,
        finish_reason=as_name(sent.get("stop_reason")),
        input_messages=_sections(sent.get("new_context")) or None,
        output_messages=[Message("assistant", reply)] if reply else None,
    )


def _read_tool_run(sent: Mapping[str, Any], span: SentSpan) -> Facts:
    given, returned = _sections(sent.get("tool_input")), _sections(sent.get("new_context"))
    outputs = [event.attributes for event in span.events if event.name == "tool.output"]
    arguments = {key: sent[key] for key in _TOOL_ARGUMENTS if key in sent}
    output = first(outputs[-1], "output", "content", "diff") if outputs else None
    return Facts(
        kind="TOOL",
        tool_name=as_name(sent.get("tool_name")),
        tool_call_id=as_name(sent.get("tool_use_id")),
        input=given[0].content if given else arguments or None,
        output=returned[0].content if returned else output,
    )


def _sections(text: Any) -> list[Message]:
    if type(text) is not str or not text:
        return []
    opening, *pieces = _HEADING.split(text)
    return [Message("user", opening)] * bool(opening) + [
        Message("tool", content, tool_call_id=about) if about else Message("user", content)
        for about, content in zip(pieces[1::3], pieces[2::3], strict=True)
    ]
