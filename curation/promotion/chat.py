"""The model call that a span records, in the shape that OpenAI's chat API takes."""

import re
from dataclasses import dataclass
from typing import Any

from openinference.semconv.trace import (
    AudioAttributes,
    DocumentAttributes,
    ImageAttributes,
    ToolAttributes,
    VideoAttributes,
)
from openinference.semconv.trace import MessageAttributes as Message
from openinference.semconv.trace import MessageContentAttributes as Content
from openinference.semconv.trace import SpanAttributes as Key
from openinference.semconv.trace import ToolCallAttributes as Call

from collector.model.json_text import as_text, parsed_object
from collector.model.span import Span
from curation.promotion.payloads import Record, indexed_lists
from curation.promotion.tools import openai_tools

_ROLES = {"human": "user", "ai": "assistant", "model": "assistant", "function": "tool"}
_PLAIN_FIELDS = {Message.MESSAGE_ROLE, Message.MESSAGE_CONTENT}
_NOT_PARAMETERS = {
    "model",
    "model_name",
    "messages",
    "tools",
    "functions",
    "stream_options",
    "stream",
}
_IMAGE_URL = f"{Content.MESSAGE_CONTENT_IMAGE}.{ImageAttributes.IMAGE_URL}"
_AUDIO_URL = f"{Content.MESSAGE_CONTENT_AUDIO}.{AudioAttributes.AUDIO_URL}"
_VIDEO_URL = f"{Content.MESSAGE_CONTENT_VIDEO}.{VideoAttributes.VIDEO_URL}"
_FILE_URL = f"{Content.MESSAGE_CONTENT_DOCUMENT}.{DocumentAttributes.DOCUMENT_URL}"
_FILE_NAME = f"{Content.MESSAGE_CONTENT_DOCUMENT}.{DocumentAttributes.DOCUMENT_NAME}"
_INLINE_AUDIO = re.compile(r"data:audio/(?:x-)?(\w+);base64,")


@dataclass(slots=True)
class ChatCall:
    messages: list[Record]
    """Content is text, or a list of parts when there are images or files."""
    tools: list[Record]
    reply: list[Record]
    parameters: Record
    """Such as `temperature`, as the provider names them. Without model, tools and streaming."""
    model: str | None
    """The one that was asked for, else the one that answered."""
    variables: Record
    """The prompt template's."""


def chat_call(span: Span) -> ChatCall:
    attributes = span.attributes
    lists = indexed_lists(attributes)
    settings = parsed_object(attributes.get(Key.LLM_INVOCATION_PARAMETERS))
    tools = [tool.get(ToolAttributes.TOOL_JSON_SCHEMA) for tool in lists.get(Key.LLM_TOOLS, ())]
    offered = tools or settings.get("tools") or settings.get("functions")
    model = attributes.get(Key.LLM_REQUEST_MODEL_NAME) or settings.get("model")
    return ChatCall(
        messages=_conversation(lists.get(Key.LLM_INPUT_MESSAGES, []), "user"),
        tools=openai_tools(offered) if isinstance(offered, list) else [],
        reply=_conversation(lists.get(Key.LLM_OUTPUT_MESSAGES, []), "assistant"),
        parameters={
            name: value
            for name, value in settings.items()
            if value is not None and name not in _NOT_PARAMETERS and not name.startswith("_")
        },
        model=model if isinstance(model, str) else span.model_name,
        variables=parsed_object(attributes.get(Key.LLM_PROMPT_TEMPLATE_VARIABLES)),
    )


def _conversation(records: list[Record], usual_role: str) -> list[Record]:
    messages: list[Record] = []
    uses_tools = False
    for record in records:
        message = _message(record, usual_role)
        if "tool_calls" in message or message["role"] == "tool":
            uses_tools = True
            # OpenAI's Responses API lists a turn's text and each of its calls as separate items.
            calls_only = "tool_calls" in message and message["content"] is None
            if calls_only and messages and messages[-1]["role"] == "assistant":
                messages[-1].setdefault("tool_calls", []).extend(message["tool_calls"])
                messages[-1]["content"] = messages[-1]["content"] or None
                continue
        messages.append(message)
    if uses_tools:
        _pair_calls_with_results(messages, "call" if usual_role == "user" else "call_reply")
    return messages


def _message(record: Record, usual_role: str) -> Record:
    role = as_text(record.get(Message.MESSAGE_ROLE) or usual_role).lower()
    content = record.get(Message.MESSAGE_CONTENT)
    message: Record = {
        "role": _ROLES.get(role, role),
        "content": "" if content is None else as_text(content),
    }
    if record.keys() <= _PLAIN_FIELDS:
        return message

    lists = indexed_lists(record)
    parts = lists.get(Message.MESSAGE_CONTENTS, [])
    message["content"] = _content(parts, message["content"])
    if name := record.get(Message.MESSAGE_NAME):
        message["name"] = as_text(name)
    if call_id := record.get(Message.MESSAGE_TOOL_CALL_ID):
        # Anthropic and Gemini hand a tool's result back as a user's message.
        message.update(role="tool", tool_call_id=as_text(call_id))
    # Some libraries list a call both ways, so the parts count only when there is no list.
    if calls := _tool_calls(record, lists.get(Message.MESSAGE_TOOL_CALLS) or parts):
        message.pop("tool_call_id", None)
        message.update(role="assistant", content=message["content"] or None, tool_calls=calls)
    return message


def _content(records: list[Record], text: str) -> str | list[Record]:
    parts = [part for record in records if (part := _part(record))]
    texts = [part["text"] for part in parts if part["type"] == "text"]
    if len(texts) == len(parts):
        return text or "\n\n".join(texts)
    return parts if texts or not text else [{"type": "text", "text": text}, *parts]


def _part(record: Record) -> Record | None:
    if record.get(Content.MESSAGE_CONTENT_TYPE) in ("reasoning", "thinking"):
        return None
    if text := record.get(Content.MESSAGE_CONTENT_TEXT):
        return {"type": "text", "text": as_text(text)}
    if url := record.get(_IMAGE_URL):
        return {"type": "image_url", "image_url": {"url": as_text(url)}}
    if url := record.get(_FILE_URL):
        name = as_text(record.get(_FILE_NAME) or "document")
        return {"type": "file", "file": {"filename": name, "file_data": as_text(url)}}
    if (url := record.get(_AUDIO_URL)) and (inline := _INLINE_AUDIO.match(url := as_text(url))):
        audio = {"data": url[inline.end() :], "format": inline[1].replace("mpeg", "mp3")}
        return {"type": "input_audio", "input_audio": audio}
    # OpenAI has no part for these two. Compatible servers such as vLLM take this form.
    for kind, key in (("audio_url", _AUDIO_URL), ("video_url", _VIDEO_URL)):
        if url := record.get(key):
            return {"type": kind, kind: {"url": as_text(url)}}
    return None


def _tool_calls(message: Record, records: list[Record]) -> list[Record]:
    calls = [
        _tool_call(
            record.get(Call.TOOL_CALL_ID), name, record.get(Call.TOOL_CALL_FUNCTION_ARGUMENTS_JSON)
        )
        for record in records
        if (name := record.get(Call.TOOL_CALL_FUNCTION_NAME))
    ]
    if not calls and (name := message.get(Message.MESSAGE_FUNCTION_CALL_NAME)):
        return [_tool_call(None, name, message.get(Message.MESSAGE_FUNCTION_CALL_ARGUMENTS_JSON))]
    return calls


def _tool_call(call_id: Any, name: Any, arguments: Any) -> Record:
    function = {"name": as_text(name), "arguments": as_text(arguments or {})}
    return {"id": as_text(call_id or ""), "type": "function", "function": function}


def _pair_calls_with_results(messages: list[Record], id_prefix: str) -> None:
    """OpenAI wants an id on both, which Gemini and the older function calls do without."""
    unanswered: dict[str, str] = {}
    number = 0
    for message in messages:
        for call in message.get("tool_calls", ()):
            number += 1
            call["id"] = call["id"] or f"{id_prefix}_{number}"
            unanswered[call["id"]] = call["function"]["name"]
        if message["role"] == "tool" and unanswered:
            name = message.pop("name", None)
            if "tool_call_id" not in message:
                named = (
                    call_id for call_id, called in unanswered.items() if name in (called, None)
                )
                message["tool_call_id"] = next(named, next(iter(unanswered)))
            unanswered.pop(message["tool_call_id"], None)
