"""An example as a line of an OpenAI chat fine-tuning file."""

from typing import Any

from collector.model.json_text import as_text
from curation.datasets.content import is_blank

_MESSAGE_KEYS = ("role", "content", "name", "tool_call_id", "weight")


def conversation(input: dict[str, Any], output: dict[str, Any]) -> dict[str, Any] | None:
    """None without an input or an expected output. What is not in chat shape becomes one turn."""
    prompt, answer = _messages(input, "user"), _messages(output, "assistant")
    if not prompt or not any(m.get("content") or m.get("tool_calls") for m in answer):
        return None
    line: dict[str, Any] = {"messages": prompt + answer}
    if input.get("tools") and isinstance(input["tools"], list):
        line["tools"] = input["tools"]
    return line


def _messages(section: dict[str, Any], role: str) -> list[dict[str, Any]]:
    messages = section.get("messages")
    if isinstance(messages, list) and all(isinstance(message, dict) for message in messages):
        return [_message(message, role) for message in messages]
    if is_blank(section):
        return []
    [content] = section.values() if len(section) == 1 else [section]
    return [{"role": role, "content": as_text(content)}]


def _message(message: dict[str, Any], role: str) -> dict[str, Any]:
    kept = {"role": role} | {k: message[k] for k in _MESSAGE_KEYS if message.get(k) is not None}
    if not isinstance(kept.get("content", ""), list | str):
        kept["content"] = as_text(kept["content"])
    if message.get("tool_calls") and isinstance(message["tool_calls"], list):
        kept["tool_calls"] = [_tool_call(call) for call in message["tool_calls"]]
    return kept


def _tool_call(call: Any) -> Any:
    """The format wants the arguments as JSON text."""
    if not (isinstance(call, dict) and isinstance(function := call.get("function"), dict)):
        return call
    arguments = as_text(function.get("arguments", {}))
    return call | {"type": "function", "function": function | {"arguments": arguments}}
