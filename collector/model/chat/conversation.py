"""Works on whole conversations: finds the current turn, and makes one that a model API takes."""

import re
from dataclasses import replace

from collector.model.chat.message import MODALITIES, Message, Part, media_in
from collector.model.json_text import parsed_object

_INLINE_AUDIO = re.compile(r"data:audio/(?:x-)?(\w+);base64,")


def turn_start(messages: list[Message]) -> int | None:
    """The index of the user's last message. None if the user says nothing."""
    return next((n for n in reversed(range(len(messages))) if messages[n].role == "user"), None)


def for_openai(messages: list[Message], id_prefix: str = "call") -> list[Message]:
    """Recorded messages as Chat Completions takes them, which is also how examples hold them.

    Reasoning goes, texts are joined, the calls of one turn are in one message, and each has an id.
    """
    made: list[Message] = []
    for message in messages:
        content, calls = _sendable_content(message), message.tool_calls
        if calls and not content and made and made[-1].role == "assistant":
            # OpenAI's Responses API lists a turn's text and each of its calls as separate items.
            made[-1].tool_calls = [*(made[-1].tool_calls or ()), *calls]
            made[-1].content = made[-1].content or None
        else:
            content_or_none = (content or None) if calls else content
            made.append(
                Message(message.role, content_or_none, calls, message.tool_call_id, message.name)
            )
    return with_call_ids(made, id_prefix)


def with_call_ids(messages: list[Message], id_prefix: str = "call") -> list[Message]:
    """Gives each tool call an id, and each result the id of its call. The input is not changed.

    Model APIs insist on these ids, and Gemini and OpenAI's older function calls record none. A
    result without one answers the earliest open call of its name.
    """
    paired: list[Message] = []
    open_calls: dict[str, str] = {}
    number = 0
    for message in messages:
        if message.tool_calls:
            calls = [
                call if call.id else replace(call, id=f"{id_prefix}_{n}")
                for n, call in enumerate(message.tool_calls, number + 1)
            ]
            number += len(calls)
            open_calls |= {str(call.id): call.function.name for call in calls}
            paired.append(replace(message, tool_calls=calls))
        elif message.role == "tool" and open_calls:
            named = (key for key, name in open_calls.items() if message.name in (name, None))
            call_id = message.tool_call_id or next(named, next(iter(open_calls)))
            open_calls.pop(call_id, None)
            paired.append(Message("tool", message.content, None, call_id))
        else:
            paired.append(message)
    return paired


def _sendable_content(message: Message) -> str | list[Part]:
    if not isinstance(message.content, list):
        return message.content or ""
    parts = [sendable for part in message.content if (sendable := _sendable_part(part))]
    if all(part["type"] == "text" for part in parts):
        return message.text
    return parts


def _sendable_part(part: Part) -> Part | None:
    if part["type"] in MODALITIES:  # Media without a URL, such as a file's id, stays as sent.
        return {"type": part["type"]} | parsed_object(part.get("data"))
    return _inline_audio(part) or (part if part["type"] == "text" or media_in(part) else None)


def _inline_audio(part: Part) -> Part | None:
    url = part["audio_url"]["url"] if part["type"] == "audio_url" else ""
    if not (inline := _INLINE_AUDIO.match(url)):
        return None
    audio = {"data": url[inline.end() :], "format": inline[1].replace("mpeg", "mp3")}
    return {"type": "input_audio", "input_audio": audio}
