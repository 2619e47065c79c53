"""One call to a model: what was asked, and the answer as it arrives."""

import os
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from collector.model.chat.message import Function, Message, ToolCall
from curation.contract.playground import CallTokens, ReplayEvent
from curation.models.chat import Chat

_NOTES = {
    "length": "The reply was cut off at the token limit.",
    "content_filter": "The provider's content filter stopped the reply.",
    "refusal": "The model refused to answer.",
}
_NORMAL_ENDS = (None, "stop", "tool_calls", "eos", "eos_token")


class StreamError(Exception):
    """A failure that the provider reported after it had begun to answer."""

    def __init__(self, code: str | None, message: str) -> None:
        self.body = {"code": code, "message": message}


def _no_tokens() -> CallTokens:
    return CallTokens(prompt=None, completion=None, cache_read=None, cache_write=None)


@dataclass
class _PartialToolCall:
    id: str | None = None
    name: str = ""
    arguments: list[str] = field(default_factory=list)


@dataclass
class Completion:
    chat: Chat
    """Filled in, with the provider's parameter names."""
    body: dict[str, Any]
    notes: list[str]
    plain_body: dict[str, Any] | None = None
    """What to send instead, if the provider turns down the schema in `body`."""
    listener: Callable[[ReplayEvent], None] = lambda event: None
    trace_id: str = field(default_factory=lambda: os.urandom(16).hex())
    span_id: str = field(default_factory=lambda: os.urandom(8).hex())
    start_time: int = field(default_factory=time.time_ns)
    end_time: int = 0
    model: str | None = None
    """The one that answered."""
    tokens: CallTokens = field(default_factory=_no_tokens)
    finish_reason: str | None = None
    error: str | None = None
    error_type: str | None = None
    answered: bool = False
    """The provider took the request, and began to answer."""
    status: int | None = None
    """The HTTP status of a request that the provider turned down."""
    refused: bool = False
    is_fatal: bool = False
    """Any other call to this model would fail too: a wrong key, model name or address."""
    _text: list[str] = field(default_factory=list)
    _tool_calls: dict[int, _PartialToolCall] = field(default_factory=dict)

    def add_text(self, text: str | None) -> None:
        if text:
            self.listener({"type": "text", "text": _well_formed(text)})
            self._text.append(text)

    def add_refusal(self, text: str | None) -> None:
        self.refused |= bool(text)
        self.add_text(text)

    def add_thinking(self, text: str | None) -> None:
        """It is shown, but is no part of the answer."""
        if text:
            self.listener({"type": "thinking", "text": _well_formed(text)})

    def add_tool_call(
        self, index: int, call_id: str | None, name: str | None, arguments: str | None
    ) -> None:
        partial = self._tool_calls.setdefault(index, _PartialToolCall())
        partial.id = _well_formed(call_id) or partial.id
        partial.name = _well_formed(name) or partial.name
        piece = _well_formed(arguments)
        self.listener(
            {"type": "tool_call", "index": index, "name": partial.name, "arguments": piece}
        )
        partial.arguments.append(arguments or "")

    def has_tool_call(self, index: int) -> bool:
        return index in self._tool_calls

    def restart(self) -> None:
        """Forget a part of an answer, before asking again."""
        self._text, self._tool_calls, self.tokens = [], {}, _no_tokens()
        self.finish_reason, self.refused = None, False
        self.listener({"type": "retry"})

    @property
    def note(self) -> str | None:
        """Why the reply is not an ordinary, whole answer."""
        reason = "refusal" if self.refused else self.finish_reason
        if self.error or reason in _NORMAL_ENDS:
            return None
        return _NOTES.get(str(reason), f"The reply ended early: {_well_formed(reason)[:60]}.")

    @property
    def reply(self) -> Message:
        calls = [
            ToolCall(
                id=c.id,
                function=Function(
                    name=c.name, arguments=_well_formed("".join(c.arguments)) or "{}"
                ),
            )
            for c in self._tool_calls.values()
        ]
        content = _well_formed("".join(self._text)) or (None if calls else "")
        return Message(
            "assistant", content, calls or None, refusal=content if self.refused else None
        )


def _well_formed(text: str | None) -> str:
    """JSON can spell half of a character, as when a server cuts a piece inside an emoji."""
    return (text or "").encode("utf-16", "surrogatepass").decode("utf-16", "replace")
