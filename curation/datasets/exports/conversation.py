"""An example as the conversation that fine-tuning files and evaluation tools are made from."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

from collector.model.chat.conversation import for_openai
from collector.model.chat.message import Message, ToolCall
from collector.model.chat.tools import Tool, function_of, openai_tools
from curation.datasets.chat import is_trajectory, prompt_of, reply_of, section_text
from curation.datasets.model import Content

_ROLES = {"system": "system", "developer": "system", "assistant": "assistant", "tool": "tool"}
_CALL_ID = re.compile(r"[\w-]{1,40}", re.ASCII)
_NAME = re.compile(r"[\w-]{1,64}", re.ASCII)


@dataclass(frozen=True)
class ExampleConversation:
    """An example as a conversation, ready to export.

    Roles, tools and call ids are all ones that OpenAI takes. What is not chat is one turn.
    """

    prompt: list[Message]
    reply: list[Message]
    tools: list[Tool]
    is_chat: bool

    @classmethod
    def of(cls, example: Content) -> Self:
        input, output = example.input, example.output
        # A trajectory keeps its tools and instructions beside its tool results.
        metadata = example.metadata if is_trajectory(output) else {}
        asked = prompt_of(input)
        prompt = asked or _one_turn("user", section_text(input))
        reply = reply_of(output, metadata)
        if not (reply or metadata or "messages" in output):
            reply = _one_turn("assistant", section_text(output))
        instructions = metadata.get("instructions")
        if prompt and isinstance(instructions, str) and not prompt[0].instructs:
            prompt = [Message("system", instructions), *prompt]
        prompt = for_openai(prompt)
        reply = for_openai(reply, "call_reply")
        messages = list(_strict([*prompt, *reply]))
        offered = input.get("tools") or metadata.get("tools")
        tools = openai_tools(offered) if isinstance(offered, list) else []
        functions = [{"type": "function", "function": f} for f in map(function_of, tools) if f]
        return cls(messages[: len(prompt)], messages[len(prompt) :], functions, bool(asked))

    @property
    def answer(self) -> str:
        last = self.reply[-1] if self.reply else None
        return last.text if last and last.role == "assistant" else ""

    @property
    def calls(self) -> list[ToolCall]:
        return [call for message in self.reply for call in message.tool_calls or ()]


def _one_turn(role: str, text: str) -> list[Message]:
    return [Message(role, text)] if text else []


def _strict(messages: Sequence[Message]) -> Iterator[Message]:
    """Other roles become the user's, as does a result that answers no call."""
    used: set[str] = set()
    unanswered: dict[str | None, list[str]] = {}  # by recorded id, the ids that were written
    for message in messages:
        role = _ROLES.get(message.role, "user")
        name = message.name if _NAME.fullmatch(message.name or "") else None
        if role == "tool":
            if waiting := unanswered.get(message.tool_call_id):
                yield Message("tool", message.content, tool_call_id=waiting.pop(0))
            else:
                yield Message("user", message.content)
            continue
        calls = []
        for call in message.tool_calls or () if role == "assistant" else ():
            sent = call.id or ""
            if sent in used or not _CALL_ID.fullmatch(sent):
                sent = f"call_renamed_{len(used) + 1}"
            used.add(sent)
            calls.append(replace(call, id=sent))
            unanswered.setdefault(call.id, []).append(sent)
        yield Message(role, message.content, calls or None, name=name)
