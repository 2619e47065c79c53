"""One call to a model: what was asked, and the answer as it arrives."""

import os
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from collector.model.chat.message import Function, Message, ToolCall
from curation.prompts.chat import Chat

Event = dict[str, Any]


@dataclass
class Tokens:
    """`prompt` includes the cached ones. None where the provider did not say."""

    prompt: int | None = None
    completion: int | None = None
    cache_read: int | None = None
    cache_write: int | None = None


@dataclass
class _PartialToolCall:
    id: str | None = None
    name: str = ""
    arguments: list[str] = field(default_factory=list)


@dataclass
class Call:
    chat: Chat
    """Filled in, with the provider's parameter names."""
    body: dict[str, Any]
    notes: list[str]
    listener: Callable[[Event], None] = lambda event: None
    trace_id: str = field(default_factory=lambda: os.urandom(16).hex())
    span_id: str = field(default_factory=lambda: os.urandom(8).hex())
    start_time: int = field(default_factory=time.time_ns)
    end_time: int = 0
    model: str | None = None
    """The one that answered."""
    tokens: Tokens = field(default_factory=Tokens)
    finish_reason: str | None = None
    error: str | None = None
    error_type: str | None = None
    hopeless: bool = False
    """Any other call to this model would fail too: a wrong key, model name or address."""
    _text: list[str] = field(default_factory=list)
    _tool_calls: dict[int, _PartialToolCall] = field(default_factory=dict)

    def add_text(self, text: str | None) -> None:
        if text:
            self.listener({"type": "text", "text": _whole(text)})
            self._text.append(text)

    def add_thinking(self, text: str | None) -> None:
        """It is shown, but is no part of the answer."""
        if text:
            self.listener({"type": "thinking", "text": _whole(text)})

    def add_tool_call(
        self, index: int, call_id: str | None, name: str | None, arguments: str | None
    ) -> None:
        partial = self._tool_calls.setdefault(index, _PartialToolCall())
        partial.id = _whole(call_id) or partial.id
        partial.name = _whole(name) or partial.name
        piece = {"index": index, "name": partial.name, "arguments": _whole(arguments)}
        self.listener({"type": "tool_call", **piece})
        partial.arguments.append(arguments or "")

    def has_tool_call(self, index: int) -> bool:
        return index in self._tool_calls

    @property
    def reply(self) -> Message:
        calls = [
            ToolCall(
                id=c.id,
                function=Function(name=c.name, arguments=_whole("".join(c.arguments)) or "{}"),
            )
            for c in self._tool_calls.values()
        ]
        content = _whole("".join(self._text)) or (None if calls else "")
        return Message(role="assistant", content=content, tool_calls=calls or None)


def _whole(text: str | None) -> str:
    """JSON can spell half of a character, as when a server cuts a piece inside an emoji."""
    return (text or "").encode("utf-16", "surrogatepass").decode("utf-16", "replace")
