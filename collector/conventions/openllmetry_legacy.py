"""The numbered messages of older OpenLLMetry releases, which LiteLLM also writes."""

from typing import Any

from collector.conventions.facts import Facts, SentSpan
from collector.model.chat.message import Message
from collector.model.chat.reading import read_messages, text_or_parts
from collector.model.lenient import as_name, as_object, first

_PROMPT, _COMPLETION, _FUNCTIONS = (
    "gen_ai.prompt.",
    "gen_ai.completion.",
    "llm.request.functions.",
)
_PARAMETERS = ("frequency_penalty", "presence_penalty", "top_k")
PREFIXES = (_PROMPT, _COMPLETION, _FUNCTIONS, "llm.user", *(f"llm.{name}" for name in _PARAMETERS))


def read(span: SentSpan) -> Facts:
    attributes = span.attributes
    completions = _numbered(span.under(_COMPLETION))
    settings = {name: attributes.get(f"llm.{name}") for name in _PARAMETERS}
    return Facts(
        input_messages=_messages(_numbered(span.under(_PROMPT)), "user"),
        output_messages=_reply(completions),
        finish_reason=as_name(completions[0].get("finish_reason")) if completions else None,
        tools=[_tool(fields) for fields in _numbered(span.under(_FUNCTIONS))] or None,
        parameters={name: item for name, item in settings.items() if item is not None} or None,
        user_id=as_name(attributes.get("llm.user")),
    )


def _reply(completions: list[dict[str, Any]]) -> list[Message] | None:
    messages = _messages(completions, "assistant")
    if messages and all(
        "function_call.name" in item and "role" not in item for item in completions
    ):
        # LiteLLM numbers the calls of one reply as if each were a reply.
        calls = [call for message in messages for call in message.tool_calls or ()]
        return [Message("assistant", messages[0].content, calls or None)]
    return messages


def _numbered(flat: dict[str, Any]) -> list[dict[str, Any]]:
    """From `0.role` and `1.role` to a list. An SDK's attribute limit can leave gaps."""
    items: dict[int, dict[str, Any]] = {}
    for key, value in flat.items():
        number, _, field = key.partition(".")
        if number.isdecimal() and len(number) < 10:
            items.setdefault(int(number), {})[field] = value
    return [items[number] for number in sorted(items)]


def _messages(items: list[dict[str, Any]], role: str) -> list[Message] | None:
    return read_messages([_message(fields, role) for fields in items], role)


def _message(fields: dict[str, Any], role: str) -> dict[str, Any]:
    prefix = "tool_calls."
    calls = _numbered(
        {key[len(prefix) :]: item for key, item in fields.items() if key.startswith(prefix)}
    )
    if name := fields.get("function_call.name"):
        calls.append({"name": name, "arguments": fields.get("function_call.arguments")})
    content = first(fields, "content", "user")
    if calls and content == "null":
        content = None
    # Only parts with a type: `[{"text": ...}]` is more likely what a model wrote.
    if type(content) is str and '"type"' in content:
        content = text_or_parts(content)
    if fields.get("role") not in (None, "unknown"):
        role = fields["role"]
    return fields | {"role": role, "content": content, "tool_calls": calls}


def _tool(fields: dict[str, Any]) -> dict[str, Any]:
    schema = first(fields, "parameters", "input_schema", "arguments")
    return fields | {"parameters": as_object(schema) or None}
