"""Messages as OpenInference's flat attributes, such as `llm.input_messages.0.message.role`."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

from collector.model.chat.message import (
    MODALITIES,
    Function,
    Message,
    Part,
    ToolCall,
    media_in,
    media_part,
    standard_role,
    text_part,
)
from collector.model.json_text import as_text

Record = dict[str, Any]

_INDEXED_KEY = re.compile(r"(.+?)\.(\d{1,9})\.(.+)", re.ASCII)
_PLAIN_FIELDS = {"message.role", "message.content"}
_CALL_KEYS = ("tool_call.function.name", "tool_call.function.arguments")
_MEDIA_KEYS = {modality: f"message_content.{modality}.{modality}.url" for modality in MODALITIES}


@lru_cache(maxsize=8192)
def split_at_index(key: str) -> tuple[str, int, str] | None:
    """`a.0.b.c` becomes `("a", 0, "b.c")`. None for a key without an index."""
    match = _INDEXED_KEY.fullmatch(key)
    return (match[1], int(match[2]), match[3]) if match else None


def indexed_lists(attributes: Mapping[str, Any]) -> dict[str, list[Record]]:
    """`{"a.0.b": 1}` becomes `{"a": [{"b": 1}]}`. Gaps, which dropped attributes leave, close."""
    lists: dict[str, dict[int, Record]] = {}
    for key, value in attributes.items():
        if place := split_at_index(key):
            name, index, field = place
            if (items := lists.get(name)) is None:
                lists[name] = {index: {field: value}}
            elif index in items:
                items[index][field] = value
            else:
                items[index] = {field: value}
    return {name: [items[index] for index in sorted(items)] for name, items in lists.items()}


def read_message(record: Record, usual_role: str) -> Message:
    """One item of a list of messages. `usual_role` is for one that names no role."""
    role = standard_role(as_text(record.get("message.role") or usual_role))
    message = Message(role, _text(record, "message.content"))
    if record.keys() <= _PLAIN_FIELDS:
        return message

    lists = indexed_lists(record)
    listed_parts = lists.get("message.contents", [])
    message.content = _content(listed_parts, _text(record, "message.content"))
    message.name = _text(record, "message.name") or None
    message.refusal = _text(record, "message.refusal") or None
    # Some libraries list a call both ways, so the parts count only when there is no list.
    if calls := _tool_calls(record, lists.get("message.tool_calls") or listed_parts):
        message.role, message.tool_calls = "assistant", calls
    elif call_id := _text(record, "message.tool_call_id"):
        # Anthropic and Gemini hand a tool's result back as a user's message.
        message.role, message.tool_call_id = "tool", call_id
    return message


def write_messages(flat: Record, key: str, messages: Iterable[Message]) -> None:
    """Adds the messages to `flat`, as the list `key`."""
    for index, message in enumerate(messages):
        at = f"{key}.{index}.message."
        flat[at + "role"] = message.role
        if isinstance(message.content, list):
            for number, part in enumerate(message.content):
                _write_part(flat, f"{at}contents.{number}.", part)
        elif message.content is not None:
            flat[at + "content"] = message.content
        if message.name:
            flat[at + "name"] = message.name
        if message.tool_call_id:
            flat[at + "tool_call_id"] = message.tool_call_id
        if message.refusal:
            flat[at + "refusal"] = message.refusal
        for number, call in enumerate(message.tool_calls or ()):
            call_at = f"{at}tool_calls.{number}.tool_call."
            if call.id:
                flat[call_at + "id"] = call.id
            if call.function.name:
                flat[call_at + "function.name"] = call.function.name
            flat[call_at + "function.arguments"] = call.function.arguments


def _write_part(flat: Record, at: str, part: Part) -> None:
    if media := media_in(part):
        flat[at + "message_content.type"], flat[at + _MEDIA_KEYS[media[0]]] = media
        return
    for field in ("type", "text", "data"):
        if part.get(field) is not None:
            flat[f"{at}message_content.{field}"] = part[field]


def _text(record: Record, key: str) -> str | None:
    value = record.get(key)
    return None if value is None else as_text(value)


def _content(records: list[Record], text: str | None) -> str | list[Part] | None:
    parts = [part for record in records if (part := _part(record))]
    if not text:
        return parts or text
    if not any(map(media_in, parts)):
        return text
    return parts if any(part["type"] == "text" for part in parts) else [text_part(text), *parts]


def _part(record: Record) -> Part | None:
    text = _text(record, "message_content.text")
    if record.get("message_content.type") in ("reasoning", "thinking"):
        return {"type": "reasoning", "text": text} if text else None
    if text:
        return text_part(text)
    for modality, key in _MEDIA_KEYS.items():
        if url := _text(record, key):
            filename = _text(record, "message_content.document.document.name")
            return media_part(modality, url, filename)
    return None


def _tool_calls(message: Record, records: list[Record]) -> list[ToolCall]:
    calls = [
        ToolCall(function, _text(record, "tool_call.id") or None)
        for record in records
        if (function := _function(record, *_CALL_KEYS))
    ]
    older = _function(message, "message.function_call_name", "message.function_call_arguments_json")
    return calls or ([ToolCall(older)] if older else [])


def _function(record: Record, name_key: str, arguments_key: str) -> Function | None:
    name = _text(record, name_key)
    return Function(name, _text(record, arguments_key) or "{}") if name else None
