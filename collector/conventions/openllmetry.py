"""OpenLLMetry: its `traceloop.*` attributes, and the numbered messages of its older releases.

Its current model calls follow the GenAI conventions.
"""

from typing import Any

from collector.conventions.facts import Facts, Kind, Message, Sent
from collector.conventions.lenient import as_name, as_object, first
from collector.conventions.messages import read_messages, text_or_parts

_KINDS: dict[str | None, Kind] = {
    "workflow": "CHAIN",
    "task": "CHAIN",
    "agent": "AGENT",
    "tool": "TOOL",
}
_PROMPT, _COMPLETION, _FUNCTIONS = _NUMBERED = (
    "gen_ai.prompt.",
    "gen_ai.completion.",
    "llm.request.functions.",
)
_PARAMETERS = ("frequency_penalty", "presence_penalty", "top_k")


def read(span: Sent) -> Facts | None:
    facts = _read_entity(span) if "traceloop" in span.namespaces else None
    if "llm" in span.namespaces or any(key.startswith(_NUMBERED) for key in span.attributes):
        facts = facts or Facts()
        _read_call(facts, span)
    return facts


def _read_entity(span: Sent) -> Facts:
    get = span.attributes.get
    properties = span.under("traceloop.association.properties.")
    facts = Facts(
        kind=_KINDS.get(as_name(get("traceloop.span.kind"))),
        input=get("traceloop.entity.input"),
        output=get("traceloop.entity.output"),
        session_id=as_name(first(properties, "session_id", "thread_id", "conversation_id")),
        user_id=as_name(properties.get("user_id")),
        metadata=properties or None,
    )
    if facts.kind == "TOOL":
        facts.tool_name = as_name(get("traceloop.entity.name"))
    elif facts.kind == "AGENT":
        facts.agent_name = as_name(get("traceloop.entity.name"))
    return facts


def _read_call(facts: Facts, span: Sent) -> None:
    get = span.attributes.get
    completions = _numbered(span.under(_COMPLETION))
    facts.input_messages = _messages(_numbered(span.under(_PROMPT)), "user")
    facts.output_messages = _messages(completions, "assistant")
    facts.finish_reason = as_name(completions[0].get("finish_reason")) if completions else None
    facts.tools = [_tool(fields) for fields in _numbered(span.under(_FUNCTIONS))] or None
    facts.user_id = facts.user_id or as_name(get("llm.user"))
    settings = {name: value for name in _PARAMETERS if (value := get(f"llm.{name}")) is not None}
    facts.parameters = settings or None


def _numbered(flat: dict[str, Any]) -> list[dict[str, Any]]:
    """From `0.role` and `1.role` to a list. An SDK's attribute limit can leave gaps."""
    items: dict[int, dict[str, Any]] = {}
    for key, value in flat.items():
        number, _, field = key.partition(".")
        if number.isdecimal() and len(number) < 10:
            items.setdefault(int(number), {})[field] = value
    return [items[number] for number in sorted(items)]


def _messages(items: list[dict[str, Any]], role: str) -> list[Message] | None:
    return read_messages([_message(fields, role) for fields in items], role)


def _message(fields: dict[str, Any], role: str) -> dict[str, Any]:
    prefix = "tool_calls."
    calls = _numbered(
        {key[len(prefix) :]: item for key, item in fields.items() if key.startswith(prefix)}
    )
    if name := fields.get("function_call.name"):
        calls.append({"name": name, "arguments": fields.get("function_call.arguments")})
    content = first(fields, "content", "user")
    if calls and content == "null":
        content = None
    if fields.get("role") in (None, "unknown"):
        fields["role"] = role
    return fields | {"content": text_or_parts(content), "tool_calls": calls}


def _tool(fields: dict[str, Any]) -> dict[str, Any]:
    schema = first(fields, "parameters", "input_schema", "arguments")
    return fields | {"parameters": as_object(schema) or None}
