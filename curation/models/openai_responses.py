"""OpenAI's Responses API, without which its current models take no function tools."""

from typing import Any

from collector.errors import InvalidInputError
from collector.model.chat.bodies import standard_finish_reason
from collector.model.chat.message import Message, Part
from collector.model.chat.tools import Tool, function_of
from curation.models.chat import Chat
from curation.models.completion import Completion, StreamError
from curation.models.openai_chat import token_counts

_THINKING = ("response.reasoning_summary_text.delta", "response.reasoning_text.delta")


def request_body(chat: Chat) -> dict[str, Any]:
    body = dict(chat.parameters)
    if effort := body.pop("reasoning_effort", None):
        body["reasoning"] = {"effort": effort}
    text = {
        "format": _text_format(body.pop("response_format", None)),
        "verbosity": body.pop("verbosity", None),
    }
    if any(text.values()):
        body["text"] = {name: value for name, value in text.items() if value}
    if isinstance(choice := body.get("tool_choice"), dict):
        body["tool_choice"] = {"type": "function", "name": choice["function"]["name"]}
    if chat.tools:
        body["tools"] = [_tool(tool) for tool in chat.tools]
    items = [item for message in chat.messages for item in _items(message)]
    # Unlike Chat Completions, this API keeps every conversation unless it is told not to.
    return {"store": False, **body, "model": chat.model, "input": items}


async def open_stream(client: Any, body: dict[str, Any]) -> Any:
    # As `extra_body` a field can only become JSON, and never an option of the SDK.
    return await client.responses.create(model=body["model"], stream=True, extra_body=body)


def read(event: Any, call: Completion) -> None:
    match event.type:
        case "response.output_text.delta":
            call.add_text(event.delta)
        case "response.refusal.delta":
            call.add_refusal(event.delta)
        case kind if kind in _THINKING:
            call.add_thinking(event.delta)
        case "response.output_item.added" if event.item.type == "function_call":
            call.add_tool_call(event.output_index, event.item.call_id, event.item.name, None)
        case "response.function_call_arguments.delta":
            call.add_tool_call(event.output_index, None, None, event.delta)
        case "response.completed" | "response.incomplete":
            _finish(event.response, call)
        case "response.failed":
            raise StreamError(event.response.error.code, event.response.error.message)
        case "error":
            raise StreamError(event.code, event.message)


def _finish(response: Any, call: Completion) -> None:
    call.model = response.model
    if usage := response.usage:
        call.tokens = token_counts(
            usage.input_tokens, usage.output_tokens, usage.input_tokens_details
        )
    if response.status == "incomplete":
        reason = getattr(response.incomplete_details, "reason", None)
        call.finish_reason = standard_finish_reason(reason or "incomplete")
    else:
        call.finish_reason = "tool_calls" if call.reply.tool_calls else "stop"


def _text_format(response_format: dict[str, Any] | None) -> dict[str, Any] | None:
    if response_format and (schema := response_format.get("json_schema")):
        return {"type": "json_schema", "schema": {"type": "object"}, **schema}
    return response_format


def _tool(tool: Tool) -> Tool:
    if not (function := function_of(tool)):
        return tool
    # This API makes a tool strict unless it is told otherwise, and Chat Completions does not.
    made = {"type": "function", "parameters": None, "strict": False}
    return made | {
        key: function[key] for key in (*made, "name", "description") if function.get(key)
    }


def _items(message: Message) -> list[dict[str, Any]]:
    has_media = any(part["type"] != "text" for part in message.parts)
    content = [_part(part) for part in message.parts] if has_media else message.text
    if message.role == "tool":
        return [
            {"type": "function_call_output", "call_id": message.tool_call_id, "output": content}
        ]
    calls = [
        {
            "type": "function_call",
            "call_id": call.id,
            "name": call.function.name,
            "arguments": call.function.arguments,
        }
        for call in message.tool_calls or ()
    ]
    said = [{"role": message.role, "content": content}] if content or not calls else []
    return [*said, *calls]


def _part(part: Part) -> Part:
    match part:
        case {"type": "text", "text": text}:
            return {"type": "input_text", "text": text}
        case {"type": "image_url", "image_url": {"url": url} as image}:
            return {"type": "input_image", "image_url": url, "detail": image.get("detail", "auto")}
        case {"type": "file", "file": {"file_data": str(url)}} if url.startswith("http"):
            return {"type": "input_file", "file_url": url}
        case {"type": "file", "file": dict(file)}:
            return {"type": "input_file", **file}
    raise InvalidInputError(f"OpenAI's API cannot take this {part['type']!r} part. Remove it.")
