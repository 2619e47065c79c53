"""What Logfire adds to the GenAI conventions, for model SDKs, Pydantic AI and OpenAI Agents."""

from collections.abc import Mapping
from typing import Any

from collector.conventions.bodies import read_call
from collector.conventions.facts import Facts, Kind, SentSpan
from collector.conventions.genai_events import read_events
from collector.model.chat.message import Message
from collector.model.chat.reading import read_messages
from collector.model.lenient import as_count, as_list, as_name, as_names, as_object, first

# The spans of OpenAI Agents have no namespace, but each type has a key of its own.
_AGENTS_KINDS: dict[str, Kind] = {
    "mcp_data": "TOOL",
    "handoffs": "AGENT",
    "agent_trace_id": "CHAIN",
    "sdk_span_type": "CHAIN",
}
KEYS = {*_AGENTS_KINDS, "request_data"}


def read(span: SentSpan) -> Facts:
    attributes = span.attributes
    tags = as_names(attributes.get("logfire.tags"))
    if kind := next((kind for key, kind in _AGENTS_KINDS.items() if key in attributes), None):
        facts = _read_agents_step(attributes, kind)
    elif "agent_name" in attributes and "model_name" in attributes:
        facts = _read_pydantic_run(attributes)
    else:
        facts = _read_call(attributes)
        is_span = attributes.get("logfire.span_type") == "span"
        if is_span and facts.input_messages and "LLM" in (tags or ()):
            facts.kind = "LLM"
    facts.tags = tags
    return facts


def _read_call(attributes: Mapping[str, Any]) -> Facts:
    get = attributes.get
    if "model_config" in attributes:
        return read_call({"messages": as_list(get("input")), "tools": get("tools")}, get("output"))
    facts = _read_events(get("events"))
    if request := get("request_data"):
        facts.fill_from(read_call(request, get("response_data")))
    facts.tools = facts.tools or as_list(as_object(get("response")).get("tools")) or None
    facts.input = first(attributes, "tool_arguments", "request_data")
    facts.output = first(attributes, "tool_response", "response_data")
    return facts


def _read_events(value: Any) -> Facts:
    """The GenAI message events, as a JSON array in one attribute."""
    bodies = map(as_object, as_list(value))
    facts = read_events((as_name(body.get("event.name")), body) for body in bodies)
    if facts.input_messages and not facts.output_messages:
        # For the Responses API, the reply is not marked: it is the last assistant messages.
        reply = []
        while facts.input_messages and facts.input_messages[-1].role == "assistant":
            reply.append(facts.input_messages.pop())
        facts.output_messages = reply[::-1] or None
    return facts


def _read_agents_step(attributes: Mapping[str, Any], kind: Kind) -> Facts:
    name = as_name(attributes.get("name"))
    return Facts(
        kind=kind,
        input=attributes.get("input"),
        output=attributes.get("output"),
        session_id=None if (group := attributes.get("group_id")) == "null" else as_name(group),
        agent_name=name if kind == "AGENT" else None,
        tool_name=name,
    )


def _read_pydantic_run(attributes: Mapping[str, Any]) -> Facts:
    return Facts(
        kind="AGENT",
        agent_name=as_name(attributes["agent_name"]),
        input_messages=_messages_before_the_run(attributes),
        output=attributes.get("final_result"),
    )


def _messages_before_the_run(attributes: Mapping[str, Any]) -> list[Message] | None:
    """The history and the new prompt. The span lists what the run added after them, too."""
    messages = as_list(first(attributes, "pydantic_ai.all_messages", "all_messages_events"))
    end = as_count(attributes.get("pydantic_ai.new_message_index")) or 0
    while end < len(messages) and as_object(messages[end]).get("role") != "assistant":
        end += 1
    return read_messages(messages[:end], "user")
