"""Reads one piece of a message's content, in the shape of any provider or framework."""

import base64
from collections.abc import Callable
from typing import Any

from collector.model.chat.message import MODALITIES, Function, Message, Part, ToolCall, media_part
from collector.model.lenient import as_name, as_object, first, optional_text, to_json

Piece = Part | ToolCall | Message
"""A tool's result is a message of its own, wherever the sender put it."""

_CALL_ID = ("call_id", "tool_call_id", "toolCallId", "tool_use_id", "toolUseId", "id")


def read_part(part: Any) -> Piece:
    if type(part) is not dict:
        return {"type": "text", "text": optional_text(part)}
    label = as_name(part.get("type") or part.get("part_kind"))
    if label is None:
        return _read_unlabelled(part)
    if read := _BY_TYPE.get(label):
        return read(part)
    return {"type": label, "data": to_json(part)}


def read_tool_call(call: dict[str, Any]) -> ToolCall:
    function = as_object(call.get("function")) or call
    name = as_name(first(function, "name", "toolName", "tool_name"))
    arguments = optional_text(first(function, "arguments", "args", "input"))
    return ToolCall(Function(name or "", arguments or "{}"), as_name(first(call, *_CALL_ID)))


def result_text(result: Any) -> str | None:
    """What a tool returned, without the blocks that some APIs wrap it in."""
    if type(result) is list and result:
        texts = [_block_text(block) for block in result]
        if None not in texts:
            return "\n".join(filter(None, texts))
    return optional_text(result)


def _block_text(block: Any) -> str | None:
    if type(block) is not dict:
        return None
    if block.get("type") in ("text", "input_text"):
        return optional_text(first(block, "text", "content"))
    return optional_text(first(block, "text", "json")) if len(block) == 1 else None


def _read_result(part: dict[str, Any]) -> Message:
    result = first(part, "response", "result", "output", "content")
    if part.get("type") == "tool-result" and type(result) is dict and "type" in result:
        result = result.get("value", result)
    return Message(
        "tool",
        result_text(result),
        tool_call_id=as_name(first(part, *_CALL_ID)),
        name=as_name(first(part, "name", "toolName", "tool_name")),
    )


def _read_text(part: dict[str, Any]) -> Part:
    return {"type": "text", "text": optional_text(first(part, "content", "text", "refusal"))}


def _read_reasoning(part: dict[str, Any]) -> Part:
    thought = first(part, "thinking", "reasoning", "reasoningText", "text", "summary", "content")
    if type(thought) is dict:
        thought = thought.get("text")
    return {"type": "reasoning", "text": result_text(thought or None)}


def _read_media(part: dict[str, Any]) -> Part:
    nested = first(part, "image_url", "input_audio", "source", "file")
    fields = part | nested if type(nested) is dict else part
    media_type = as_name(first(fields, "mime_type", "mimeType", "media_type", "mediaType"))
    hints = f"{as_name(part.get('modality'))} {media_type} {as_name(part.get('type'))}"
    modality = next((name for name in MODALITIES if name in hints), "document")
    url = as_name(first(fields, "url", "uri", "file_uri", "fileUri", "image_url", "file_url"))
    data = first(fields, "data", "content", "base64", "image", "file_data", "bytes")
    if type(data) is bytes:
        data = base64.b64encode(data).decode()
    if url is None and type(data) is str:
        if not media_type and (extension := as_name(fields.get("format"))):
            media_type = f"{'application' if modality == 'document' else modality}/{extension}"
        is_url = data.startswith(("data:", "http:", "https:"))
        url = data if is_url else f"data:{media_type or ''};base64,{data}"
    return media_part(modality, url) if url else {"type": modality, "data": to_json(part)}


def _read_unlabelled(part: dict[str, Any]) -> Piece:
    """Gemini and Bedrock tell a part's type by which of its fields is set."""
    if (text := part.get("text")) is not None:
        return {"type": "reasoning" if part.get("thought") else "text", "text": optional_text(text)}
    for field, inner in part.items():
        if type(inner) is dict and (read := _BY_FIELD.get(field)):
            return read({"modality": field, **inner})
    return {"type": "text", "text": to_json(part)}


def _table(*rows: tuple[Callable[[Any], Piece], str]) -> dict[str, Callable[[Any], Piece]]:
    return {label: read for read, labels in rows for label in labels.split()}


_BY_TYPE = _table(
    (_read_text, "text input_text output_text refusal"),
    (_read_reasoning, "reasoning thinking"),
    (read_tool_call, "tool_call tool-call tool_use function_call function custom_tool_call"),
    (_read_result, "tool_call_response tool-result tool_result tool-return"),
    (_read_result, "function_call_output custom_tool_call_output"),
    (_read_media, "blob uri file binary media image image_url image-url input_image input_file"),
    (_read_media, "audio audio-url input_audio video video-url document document-url"),
)
_BY_FIELD = _table(
    (read_tool_call, "function_call functionCall toolUse"),
    (_read_result, "function_response functionResponse toolResult"),
    (_read_reasoning, "reasoningContent"),
    (_read_media, "inline_data inlineData file_data fileData image video document"),
)
