"""Users' values, made ready to show: exact, escaped, and cut to a size that a page can carry."""

import json
import re
from base64 import b64encode
from typing import Any

import msgspec
from markupsafe import Markup, escape

from collector.model.chat.bodies import listed_messages
from collector.model.chat.reading import read_messages
from collector.model.json_text import parsed

SHOWN_CHARACTERS = 20_000

_TOKENS = re.compile(
    r'(?P<key>"(?:[^"\\]|\\.)*+")(?=:)|(?P<string>"(?:[^"\\]|\\.)*+"?)'
    r"|(?P<literal>-?\d[\d.eE+-]*|true|false|null|NaN|-?Infinity)|[^\"\w-]+|.",
    re.DOTALL,
)


def structure(value: Any) -> Any:
    """What JSON text holds, be it a string or stored bytes. Anything else comes back as it is."""
    return msgspec.json.decode(value) if isinstance(value, msgspec.Raw) else parsed(value)


def json_text(value: Any, indent: int | None = 2) -> str:
    # The standard encoder, because an attribute can be NaN and msgspec would show it as null.
    return json.dumps(value, indent=indent, ensure_ascii=False, default=_encodable)


def json_start(value: Any, length: int) -> str:
    """Stops soon after `length` characters, so that the time does not follow the value's size."""
    text = ""
    encoder = json.JSONEncoder(indent=2, ensure_ascii=False, default=_encodable)
    for piece in encoder.iterencode(value):
        text += piece
        if len(text) > length:
            break
    return text


def json_html(text: str) -> Markup:
    """JSON text, which may be cut short, with its tokens marked for colour."""
    return Markup(
        "".join(
            f'<span class="json-{token.lastgroup}">{escape(token[0])}</span>'
            if token.lastgroup
            else escape(token[0])
            for token in _TOKENS.finditer(text)
        )
    )


def messages_in(value: Any) -> list[dict[str, Any]]:
    """The chat messages that a value is, or holds under `messages`. Empty for any other shape."""
    found = value.get("messages") if isinstance(value, dict) else value
    is_chat = isinstance(found, list) and all(
        isinstance(message, dict) and isinstance(message.get("role"), str) for message in found
    )
    return found if is_chat else []  # type: ignore[return-value]


def preview(value: Any, length: int = 160) -> str:
    """One line for a table cell: of a conversation its last message, of one field its value."""
    value = structure(value)
    if messages := messages_in(value):
        value = _gist(messages[-1])
    elif listed := listed_messages(value, ("messages",)):  # In a framework's own shape.
        value = _gist(last[-1].plain()) if (last := read_messages(listed[-1:], "user")) else value
    while isinstance(value, dict) and len(value) == 1:
        (value,) = value.values()
    if value in (None, {}):
        return ""
    text = value if isinstance(value, str) else json_text(value, None)
    line = " ".join(text[: length * 4].split())
    return line if len(line) <= length else f"{line[: length - 1]}…"


def question(value: Any, length: int = 160) -> str:
    """As `preview`, but of a conversation what the user last said, which tool results follow."""
    asked = [message for message in messages_in(value) if message["role"] == "user"]
    return preview(asked or value, length) or "(empty)"


def _gist(message: dict[str, Any]) -> Any:
    match message:
        case {"content": [{"text": str(text)}, *_]} | {"content": str(text)} if text:
            return text
        case {"tool_calls": [{"function": {"name": name, "arguments": arguments}}, *_]}:
            return f"{name}({arguments})"
    is_empty = message.keys() <= {"role", "content"}
    return message.get("content") or ("(empty message)" if is_empty else message)


def _encodable(value: Any) -> Any:
    if isinstance(value, msgspec.Raw):
        return msgspec.json.decode(value)
    return b64encode(value).decode() if isinstance(value, bytes) else msgspec.to_builtins(value)
