"""Anthropic's Messages API."""

import re
from typing import Any

from collector.errors import InvalidInputError
from collector.model.chat.bodies import standard_finish_reason
from collector.model.chat.message import Message, Part
from collector.model.chat.tools import function_of
from collector.model.json_text import parsed
from curation.models.chat import Chat
from curation.models.completion import Completion, StreamError

_DATA_URL = re.compile(r"data:([\w./+-]+);base64,")


def request_body(chat: Chat) -> dict[str, Any]:
    body: dict[str, Any] = {**chat.parameters, "model": chat.model}
    choice = _tool_choice(body.pop("tool_choice", "auto"), body.pop("parallel_tool_calls", True))
    if chat.tools:
        body |= {"tools": [_tool(tool) for tool in chat.tools], "tool_choice": choice}
    if schema := body.pop("response_format", {}).get("json_schema"):
        output = {"type": "json_schema", "schema": schema.get("schema", {})}
        body["output_config"] = body.get("output_config", {}) | {"format": output}

    system: list[Part] = []
    turns: list[dict[str, Any]] = []
    for message in chat.messages:
        role = "assistant" if message.role == "assistant" else "user"
        if message.instructs:
            system += _blocks(message)
        elif turns and turns[-1]["role"] == role:
            turns[-1]["content"] += _blocks(message)
        elif blocks := _blocks(message):
            turns.append({"role": role, "content": blocks})
    if not turns:  # The API wants a user's turn.
        turns, system = [{"role": "user", "content": system}], []
    return body | {"messages": turns} | ({"system": system} if system else {})


async def open_stream(client: Any, body: dict[str, Any]) -> Any:
    # As `extra_body` a field can only become JSON, and never an option of the SDK.
    return await client.messages.create(
        model=body["model"],
        max_tokens=body["max_tokens"],
        messages=[],
        stream=True,
        extra_body=body,
    )


def read(event: Any, call: Completion) -> None:
    if event.type == "message_start":
        call.model = event.message.model
        _count(event.message.usage, call)
    elif event.type == "content_block_start" and event.content_block.type == "tool_use":
        call.add_tool_call(event.index, event.content_block.id, event.content_block.name, None)
    elif event.type == "content_block_delta":
        delta = event.delta
        if delta.type == "text_delta":
            call.add_text(delta.text)
        elif delta.type == "thinking_delta":
            call.add_thinking(delta.thinking)
        elif delta.type == "input_json_delta" and call.has_tool_call(event.index):
            call.add_tool_call(event.index, None, None, delta.partial_json)
    elif event.type == "message_delta":
        _count(event.usage, call)
        _finish(event.delta, call)


def _finish(delta: Any, call: Completion) -> None:
    if delta.stop_reason:
        call.finish_reason = standard_finish_reason(delta.stop_reason)
    if delta.stop_reason == "schema_enforcement_failed":
        # The API's documentation says to discard such a response.
        raise StreamError(delta.stop_reason, "The reply did not match the schema.")


def _count(usage: Any, call: Completion) -> None:
    """Counts are running totals, and `input_tokens` leaves out the cached ones."""
    tokens = call.tokens
    tokens["completion"] = usage.output_tokens
    tokens["cache_read"] = read = usage.cache_read_input_tokens or tokens["cache_read"]
    tokens["cache_write"] = written = usage.cache_creation_input_tokens or tokens["cache_write"]
    if usage.input_tokens is not None:
        tokens["prompt"] = usage.input_tokens + (read or 0) + (written or 0)


def _tool_choice(choice: Any, parallel: bool) -> dict[str, Any]:
    serial = {} if parallel or choice == "none" else {"disable_parallel_tool_use": True}
    if isinstance(choice, dict):
        return {"type": "tool", "name": choice["function"]["name"], **serial}
    return {"type": "any" if choice == "required" else choice, **serial}


def _tool(tool: dict[str, Any]) -> dict[str, Any]:
    if not (function := function_of(tool)):
        return tool
    kept = {key: function[key] for key in ("name", "description", "strict") if function.get(key)}
    return kept | {"input_schema": function.get("parameters") or {"type": "object"}}


def _blocks(message: Message) -> list[Part]:
    # The API refuses an empty text block.
    blocks = [_block(part) for part in message.parts if part["type"] != "text" or part["text"]]
    if message.role == "tool":
        return [
            {"type": "tool_result", "tool_use_id": _id(message.tool_call_id), "content": blocks}
        ]
    for call in message.tool_calls or ():
        name, arguments = call.function.name, parsed(call.function.arguments or "{}")
        if not isinstance(arguments, dict):
            raise InvalidInputError(
                f"Anthropic's API needs the arguments of the call to {name!r} as a JSON object."
            )
        blocks.append({"type": "tool_use", "id": _id(call.id), "name": name, "input": arguments})
    return blocks


def _id(call_id: str | None) -> str:
    """Other providers' ids can hold characters that this API refuses."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", call_id or "")


def _block(part: Part) -> Part:
    match part:
        case {"type": "text" | "image" | "document"}:
            return part
        case {"type": "image_url", "image_url": {"url": str(url)}}:
            return {"type": "image", "source": _source(url)}
        case {"type": "file", "file": {"file_data": str(url)}}:
            return {"type": "document", "source": _source(url)}
    raise InvalidInputError(f"Anthropic's API cannot take this {part['type']!r} part. Remove it.")


def _source(url: str) -> Part:
    if inline := _DATA_URL.match(url):
        return {"type": "base64", "media_type": inline[1], "data": url[inline.end() :]}
    return {"type": "url", "url": url}
