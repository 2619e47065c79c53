"""Finds the conversation in a request body, a response body or a framework's state."""

from collections.abc import Iterator
from typing import Any

from collector.model.chat.message import Message
from collector.model.chat.reading import is_message, read_instructions, read_messages
from collector.model.lenient import as_name, first

CONVERSATION_FIELDS = ("messages", "contents", "input", "prompt")
INSTRUCTION_FIELDS = ("system", "instructions", "system_instruction", "systemInstruction")
REPLY_FIELDS = ("choices", "candidates", "generations", "messages", "message", "output")

_FINISH_FIELDS = ("finish_reason", "finishReason", "stop_reason", "stopReason", "done_reason")
_ENVELOPE_FIELDS = {*_FINISH_FIELDS, "choices", "candidates", "generations", "messages", "usage"}
# Where responses keep the object that has a finish reason.
_FINISH_HOLDERS = (
    *REPLY_FIELDS,
    *("generation_info", "generationInfo", "response_metadata", "kwargs", "data", "raw"),
)
_FINISH_REASONS = {
    "end_turn": "stop",
    "stop_sequence": "stop",
    "tool_call": "tool_calls",
    "tool-calls": "tool_calls",
    "tool_use": "tool_calls",
    "function_call": "tool_calls",
    "max_tokens": "length",
    "max_output_tokens": "length",
    "model_context_window_exceeded": "length",
    "content-filter": "content_filter",
    "content_filtered": "content_filter",
}


def listed_messages(body: Any, fields: tuple[str, ...]) -> list[Any] | None:
    """The raw messages that decoded JSON is, or has in one of these fields.

    None for other data, such as a tool's arguments or structured output that a model wrote.
    """
    holders = [body[name] for name in fields if name in body] if type(body) is dict else []
    for found in (*holders, body):
        items = found if type(found) is list else [found]
        if len(items) == 1 and type(items[0]) is list and any(map(is_message, items[0][-1:])):
            return items[0]  # LangChain's batch of one
        if any(map(is_message, reversed(items))):
            return items
    return None


def request_messages(body: Any) -> list[Message]:
    """The conversation in a decoded request or state, after any instructions beside it."""
    messages = read_messages(listed_messages(body, CONVERSATION_FIELDS), "user") or []
    if messages and type(body) is dict and not messages[0].instructs:
        config = body["config"] if type(body.get("config")) is dict else {}  # Gemini
        return [*(read_instructions(first(body | config, *INSTRUCTION_FIELDS)) or ()), *messages]
    return messages


def response_messages(body: Any) -> list[Message]:
    """The messages in a decoded response or state. A state has the whole conversation."""
    return read_messages(listed_messages(body, REPLY_FIELDS), "assistant") or []


def is_own_data(body: Any) -> bool:
    """Whether decoded JSON without messages is plain data, such as a model's structured output.

    The alternative is a request or a response in a shape that is not known here.
    """
    if type(body) is not dict:
        return type(body) is not list or not any(type(item) in (dict, list) for item in body)
    is_flat = all(type(item) is not dict and is_own_data(item) for item in body.values())
    return is_flat and _ENVELOPE_FIELDS.isdisjoint(body)


def completion_text(body: Any) -> str | None:
    """The text that a decoded response is, or that one of the older completion APIs holds."""
    match body:
        case str(text) | {"choices": [{"text": str(text)}, *_]}:
            return text
        case {"generations": [[{"text": str(text)}, *_]]}:
            return text
    return None


def finish_reason_in(body: Any) -> str | None:
    """Why the reply in a decoded response ended, in OpenAI's words."""
    for holder in _holders(body, depth=6):
        if reason := as_name(first(holder, *_FINISH_FIELDS)):
            return standard_finish_reason(reason)
        match holder:
            case {"incomplete_details": {"reason": str(reason)}}:  # OpenAI's Responses API
                return standard_finish_reason(reason)
    return None


def standard_finish_reason(sent: str) -> str:
    """`stop`, `length`, `tool_calls` or `content_filter`, else the provider's word in lowercase."""
    sent = sent.lower().removeprefix("finishreason.")
    return _FINISH_REASONS.get(sent, sent)


def _holders(value: Any, depth: int) -> Iterator[dict[str, Any]]:
    if depth and type(value) is list and value:
        yield from _holders(value[0], depth - 1)
    elif depth and type(value) is dict:
        yield value
        for name in _FINISH_HOLDERS:
            if inner := value.get(name):
                # Of choices the first counts, and of a conversation the last message.
                last = inner[-1] if name == "messages" and type(inner) is list else inner
                yield from _holders(last, depth - 1)
