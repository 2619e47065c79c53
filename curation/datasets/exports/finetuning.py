"""An example as a line of an OpenAI chat fine-tuning file."""

from typing import Any

from collector.model.chat.message import Message
from curation.datasets.exports.conversation import ExampleConversation
from curation.datasets.model import Content


def finetuning_line(example: Content, _: str) -> dict[str, Any] | None:
    """None without an input or an expected output.

    Nobody has reviewed the assistant's earlier turns, so weight 0 keeps them from being learnt.
    """
    chat = ExampleConversation.of(example)
    reply = _teachable(chat.reply)
    # OpenAI's format check counts a turn that says nothing as an error.
    said = [m for m in chat.prompt if m.content or m.tool_calls or m.role == "tool"]
    if not (said and reply):
        return None
    earlier = [_plain(m) | ({"weight": 0} if m.role == "assistant" else {}) for m in said]
    line: dict[str, Any] = {"messages": [*earlier, *map(_plain, reply)]}
    return line | {"tools": chat.tools} if chat.tools else line


def _teachable(reply: list[Message]) -> list[Message]:
    """Up to the assistant's last turn. Nothing can follow a call that has no result."""
    results = {message.tool_call_id for message in reply}
    end = 0
    for place, message in enumerate(reply, 1):
        if message.role == "assistant" and (message.content or message.tool_calls):
            end = place
        if any(call.id not in results for call in message.tool_calls or ()):
            break
    return reply[:end]


def _plain(message: Message) -> dict[str, Any]:
    return {name: value for name, value in message.plain().items() if value is not None}
