"""Reads an example of any shape as a conversation: what the model is given, and what it answers."""

from collections.abc import Mapping
from typing import Any

from collector.model.chat.bodies import request_messages, response_messages
from collector.model.chat.conversation import turn_start
from collector.model.chat.message import Function, Message, ToolCall
from collector.model.chat.reading import read_messages
from collector.model.json_text import as_text
from curation.datasets.content import is_blank


def prompt_of(input: Mapping[str, Any]) -> list[Message]:
    """The conversation in an input. Empty if it is not in any chat shape."""
    return request_messages(input) or _listed(input, "user")


def reply_of(output: Mapping[str, Any], metadata: Mapping[str, Any]) -> list[Message]:
    """One answer, with any tool calls and results before it. Empty if the output is not chat.

    Of several choices the first counts, and of a framework's whole state only the last turn.
    """
    if is_trajectory(output):
        return _trajectory(output, metadata.get("tool_results"))
    messages = response_messages(output) or _listed(output, "assistant")
    if (start := turn_start(messages)) is not None:
        messages = messages[start + 1 :]
    return [
        message
        for place, message in enumerate(messages)
        if not (place and message.role == messages[place - 1].role == "assistant")
    ]


def is_trajectory(output: Mapping[str, Any]) -> bool:
    calls = output.get("tool_calls")
    return (
        output.keys() <= {"tool_calls", "answer"}
        and isinstance(calls, list)
        and all(isinstance(call, dict) and isinstance(call.get("name"), str) for call in calls)
    )


def section_text(section: Mapping[str, Any]) -> str:
    """An input or output that is not chat, as one text: its only value, or else its JSON."""
    if is_blank(section):
        return ""
    [value] = section.values() if len(section) == 1 else [section]
    return as_text(value)


def _listed(section: Mapping[str, Any], role: str) -> list[Message]:
    """Under `messages`, even roles that no provider has make a conversation."""
    listed = section.get("messages")
    return (read_messages(listed, role) if isinstance(listed, list) else None) or []


def _trajectory(output: Mapping[str, Any], recorded: Any) -> list[Message]:
    """Each call, then its recorded result. A call that a reviewer has changed has none."""
    results = [one for one in recorded if isinstance(one, dict)] if type(recorded) is list else []
    messages = []
    for number, call in enumerate(output["tool_calls"], 1):
        name, arguments, call_id = call["name"], call.get("arguments", {}), f"call_step_{number}"
        messages.append(
            Message("assistant", None, [ToolCall(Function(name, as_text(arguments)), call_id)])
        )
        same = (
            one for one in results if (one.get("name"), one.get("arguments")) == (name, arguments)
        )
        if found := next(same, None):
            results.remove(found)
            result = found.get("error") if found.get("result") is None else found["result"]
            messages.append(Message("tool", as_text(result), tool_call_id=call_id))
    if not is_blank(output.get("answer")):
        messages.append(Message("assistant", as_text(output["answer"])))
    return messages
