"""Reads chat messages in the shape of any provider or framework.

A convention says which attribute holds a conversation, but most pass on whatever the application
gave its model: OpenAI chat or Responses, Anthropic, Gemini, Bedrock, LangChain or Vercel messages.
"""

from typing import Any

from collector.model.chat.message import (
    ROLE_NAMES,
    Message,
    Part,
    ToolCall,
    media_in,
    standard_role,
)
from collector.model.chat.parts import Piece, read_part, read_tool_call, result_text
from collector.model.lenient import as_list, as_name, as_object, decoded, first, optional_text

_CONTENT_FIELDS = ("content", "parts", "tool_calls", "function_call", "refusal")
# The Responses API lists these beside its messages.
_ITEMS = (
    "function_call",
    "function_call_output",
    "custom_tool_call",
    "custom_tool_call_output",
    "reasoning",
)


def is_message(item: Any) -> bool:
    """Whether decoded JSON is surely a message, as opposed to an application's own data."""
    if type(item) is not dict:
        return _is_pair(item)
    if item.get("type") in _ITEMS:
        return "call_id" in item
    message, role = (item, item["role"]) if "role" in item else _unwrapped(item)
    has_content = not message.keys().isdisjoint(_CONTENT_FIELDS)
    return has_content and type(role) is str and role.lower() in ROLE_NAMES


def read_messages(value: Any, role: str) -> list[Message] | None:
    """The messages in a list, or a lone one. `role` is for those that name none.

    None if the value is something else, such as text or JSON that was cut short.
    """
    value = decoded(value)
    messages: list[Message] = []
    for item in value if type(value) is list else (value,):
        if type(item) is dict:
            if plain := _plain_message(item):
                messages.append(plain)
            else:
                _add(messages, item, role)
        elif _is_pair(item):
            _add(messages, {"role": item[0], "content": item[1]}, role)
    return messages or None


def _plain_message(item: dict[str, Any]) -> Message | None:
    """A shortcut for the usual message, which has a role and one text and nothing else."""
    role = item.get("role")
    if (
        type(role) is not str
        or role not in ROLE_NAMES
        or len(item) - ("finish_reason" in item) != 2
    ):
        return None
    text = item.get("content")
    if type(parts := item.get("parts")) is list and len(parts) == 1 and type(parts[0]) is dict:
        text = parts[0].get("content") if parts[0].get("type") == "text" else None
    return Message(ROLE_NAMES[role], text) if text and type(text) is str else None


def _is_pair(item: Any) -> bool:
    """LangChain takes a message as `("user", "Hello")` too."""
    return type(item) is list and len(item) == 2 and type(item[0]) is str and item[0] in ROLE_NAMES


def read_content(content: Any, role: str) -> list[Message] | None:
    """The message that has this content: text, or parts."""
    return _assemble(role, _pieces(content)) if content else None


def read_instructions(value: Any) -> list[Message] | None:
    content = text_or_parts(value)
    if type(content) is dict and "parts" in content:
        content = content["parts"]  # Gemini
    return read_content(content, "system")


def text_or_parts(content: Any) -> Any:
    """Decodes content that is a list of parts as JSON text. JSON that a model wrote stays text."""
    if type(content) is str and content.startswith("["):
        parts = decoded(content)
        if type(parts) is list and parts and all(map(_is_part, parts)):
            return parts
    return content


def _is_part(part: Any) -> bool:
    if type(part) is not dict:
        return False
    piece = read_part(part)
    if type(piece) is ToolCall:
        return bool(piece.function.name)
    if not isinstance(piece, dict) or media_in(piece) or piece["type"] == "reasoning":
        return True
    if "type" not in part:
        return part.keys() == {"text"}
    return piece.get("text") is not None and part.keys() <= _TEXT_FIELDS


_TEXT_FIELDS = {
    "type",
    "text",
    "content",
    "cache_control",
    "citations",
    "annotations",
    "index",
    "id",
    "extras",
}


def _add(messages: list[Message], item: dict[str, Any], role: str) -> None:
    if (said := item.get("role")) is None:
        if item.get("type") in _ITEMS:
            _add_item(messages, read_part(item))
            return
        item, said = _unwrapped(item)
    content = item.get("parts") or item.get("content")
    # LangChain keeps the provider's own fields apart, and may have the calls only there.
    fields = as_object(item["additional_kwargs"]) if "additional_kwargs" in item else {}
    calls = item.get("tool_calls") or item.get("function_call")
    calls = calls or fields.get("tool_calls") or fields.get("function_call")
    refusal = as_name(item.get("refusal") or fields.get("refusal")) or _refusal_in(content)
    if said is None and content is None and calls is None and refusal is None:
        return
    if type(said) is str and said:
        role = standard_role(said)
    pieces = _pieces(content or refusal or content)
    if calls:
        _add_calls(pieces, calls)
    if role == "tool" and all(type(piece) is dict for piece in pieces):
        call_id = as_name(first(item, "tool_call_id", "id"))
        name = as_name(item.get("name"))
        messages.append(Message(role, result_text(content), tool_call_id=call_id, name=name))
        return
    messages += _assemble(role, pieces, as_name(item.get("name")))
    messages[-1].refusal = refusal


def _refusal_in(content: Any) -> str | None:
    """OpenAI's Responses API marks a refusal with a type of part."""
    for part in content if type(content) is list else ():
        if type(part) is dict and part.get("type") == "refusal":
            return as_name(first(part, "refusal", "content", "text"))
    return None


def _unwrapped(item: dict[str, Any]) -> tuple[dict[str, Any], Any]:
    """A message and its role, out of a choice, a candidate or a LangChain object."""
    inner = item.get("message") or item.get("content")
    if type(inner) is dict and ("message" in item or "parts" in inner):
        item = inner
    if "lc" in item:
        class_path = as_list(item.get("id"))
        return as_object(item.get("kwargs")), class_path[-1] if class_path else None
    label = as_name(item.get("type"))
    if label not in ROLE_NAMES:
        return item, item.get("role")
    return as_object(item.get("data")) or item, label


def _add_item(messages: list[Message], piece: Piece) -> None:
    """Calls that follow one another were made in one turn."""
    if type(piece) is ToolCall and messages and messages[-1].role == "assistant":
        turn = messages[-1]
        turn.tool_calls = turn.tool_calls or []
        turn.tool_calls.append(piece)
    elif not isinstance(piece, dict) or piece.get("text"):
        messages += _assemble("assistant", [piece])


def _add_calls(pieces: list[Piece], calls: Any) -> None:
    """LangChain lists a call both in the content and beside it."""
    known = {piece.id for piece in pieces if type(piece) is ToolCall}
    listed = [read_tool_call(call) for call in as_list(calls) if type(call) is dict]
    pieces += [call for call in listed if call.id not in known]


def _pieces(content: Any) -> list[Piece]:
    if type(content) is list:
        return [read_part(part) for part in content]
    if type(content) is dict and "type" not in content and "text" not in content:
        return [{"type": "text", "text": optional_text(content)}]
    return [] if content is None else [read_part(content)]


def _assemble(role: str, pieces: list[Piece], name: str | None = None) -> list[Message]:
    """One message, and one more for each tool result in it."""
    parts: list[Part] = []
    calls: list[ToolCall] = []
    results: list[Message] = []
    for piece in pieces:
        if isinstance(piece, dict):
            if piece.get("text") or piece.get("data") or media_in(piece):
                parts.append(piece)
        elif isinstance(piece, ToolCall):
            calls.append(piece)
        else:
            results.append(piece)
    if calls:
        parts, calls = _without_repeated_calls(parts, calls)
    if results and not parts and not calls:
        return results
    content = parts[0]["text"] if len(parts) == 1 and parts[0]["type"] == "text" else parts or None
    message = Message(role, content, calls or None, name=name)
    # A result follows its call, and comes before what the user says next.
    return [message, *results] if calls else [*results, message]


def _without_repeated_calls(
    parts: list[Part], calls: list[ToolCall]
) -> tuple[list[Part], list[ToolCall]]:
    """Through OpenLLMetry, LangChain repeats a call as JSON text, or as a call with no id."""
    ids = {call.id for call in calls if call.id}
    functions = {(call.function.name, call.function.arguments) for call in calls if call.id}

    def repeats(part: Part) -> bool:
        block = as_object(part.get("text"))
        return block.get("type") == "tool_use" and as_name(block.get("id")) in ids

    return (
        [part for part in parts if not repeats(part)],
        [
            call
            for call in calls
            if call.id or (call.function.name, call.function.arguments) not in functions
        ],
    )
