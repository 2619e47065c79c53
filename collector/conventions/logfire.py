"""What Logfire and Pydantic AI add to the GenAI conventions."""

from collections.abc import Mapping
from typing import Any

from collector.conventions.bodies import read_call
from collector.conventions.facts import Facts, Message, Sent
from collector.conventions.genai_events import read_events
from collector.conventions.lenient import as_count, as_list, as_name, as_names, as_object, first
from collector.conventions.messages import read_messages


def read(span: Sent) -> Facts:
    attributes = span.attributes
    if "agent_name" in attributes:
        facts = _read_agent_run(attributes)
    else:
        facts = _read_events(attributes.get("events"))
        if request := attributes.get("request_data"):
            facts.fill_from(read_call(request, attributes.get("response_data")))
        facts.fill_from(
            Facts(input=attributes.get("tool_arguments"), output=attributes.get("tool_response"))
        )
    facts.tags = as_names(attributes.get("logfire.tags"))
    return facts


def _read_events(value: Any) -> Facts:
    """Logfire keeps the GenAI message events as a JSON array in one attribute."""
    bodies = map(as_object, as_list(value))
    return read_events((as_name(body.get("event.name")), body) for body in bodies)


def _read_agent_run(attributes: Mapping[str, Any]) -> Facts:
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
