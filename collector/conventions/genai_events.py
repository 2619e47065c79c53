"""The OpenTelemetry GenAI conventions, where content is in span events."""

from collections.abc import Iterable, Mapping
from typing import Any

from collector.conventions.facts import Facts, SentSpan
from collector.conventions.genai import read_content_attributes
from collector.model.chat.message import ROLE_NAMES, Message
from collector.model.chat.parts import result_text
from collector.model.chat.reading import read_messages, text_or_parts
from collector.model.lenient import as_name, as_object, decoded, first

_ROLES = {f"gen_ai.{role}.message": role for role in ROLE_NAMES}
_CHOICE = "gen_ai.choice"


def read(span: SentSpan) -> Facts | None:
    events = [(event.name, event.attributes) for event in span.events if event.attributes]
    if not events:
        return None
    facts = read_events(events)
    if span.attributes.get("gen_ai.operation.name") == "execute_tool":
        _read_as_tool_run(facts)
    return facts


def read_events(events: Iterable[tuple[str | None, Mapping[str, Any]]]) -> Facts:
    """Reads events with a message each, and those that carry the content attributes."""
    inputs: list[Message] = []
    outputs: list[Message] = []
    facts = Facts()
    for name, attributes in events:
        if name in _ROLES:
            inputs += _messages(_body(attributes), _ROLES[name])
        elif name == _CHOICE:
            body = _body(attributes)
            message = decoded(body.get("message"))
            if type(message) is not dict or not message.keys() & {"role", "content", "tool_calls"}:
                message = {**body, "content": first(body, "message", "content")}
            outputs += _messages(message, "assistant")
            facts.finish_reason = facts.finish_reason or as_name(body.get("finish_reason"))
        elif any(key.startswith("gen_ai.") for key in attributes):
            facts.fill_from(read_content_attributes(attributes))
    # With content capture off the events are still sent, without their text. That is no empty chat.
    is_withheld = any(message.role == "user" for message in inputs) and not any(
        message.content for message in inputs + outputs
    )
    if is_withheld:
        inputs, outputs = [], [message for message in outputs if message.tool_calls]
    facts.input_messages = facts.input_messages or inputs or None
    facts.output_messages = facts.output_messages or outputs or None
    return facts


def _body(attributes: Mapping[str, Any]) -> Mapping[str, Any]:
    """A span event has no body, so senders put its fields in attributes, or its JSON in one."""
    return as_object(first(attributes, "gen_ai.event.content", "event.body")) or attributes


def _messages(body: Mapping[str, Any], role: str) -> list[Message]:
    message = {"role": role, **body, "content": text_or_parts(body.get("content"))}
    return read_messages(message, role) or []


def _read_as_tool_run(facts: Facts) -> None:
    """Strands tells a tool's arguments and result as messages."""
    if facts.input_messages:
        asked = facts.input_messages[0]
        facts.input = asked.tool_calls[0].function.arguments if asked.tool_calls else asked.content
    if facts.output_messages:
        facts.output = result_text(facts.output_messages[0].content)
    facts.input_messages = facts.output_messages = None
