"""An example as a test case of promptfoo, Inspect or DeepEval. None if it has no input."""

import re
from typing import Any

from collector.model.chat.message import Message, ToolCall, media_in
from collector.model.json_text import parsed_object
from curation.datasets.exports.conversation import ExampleConversation
from curation.datasets.model import Content

Case = dict[str, Any]

_NUNJUCKS_MARK = re.compile(r"\{(?=[{%#])|#(?=\})")


def promptfoo_test(example: Content, name: str) -> Case | None:
    """The input's keys are the variables. A label must be equal, and a reply the same in fact."""
    chat, variables, output = ExampleConversation.of(example), example.input, example.output
    if not chat.prompt:
        return None
    if chat.is_chat:
        variables["messages"] = [message.plain() for message in chat.prompt]
    checks: list[Case] = []
    if chat.calls and not chat.answer:
        names = [_literal(call.function.name) for call in chat.calls]
        checks.append({"type": "tool-call-f1", "value": names})
    elif chat.answer:
        is_reply = chat.is_chat or not output.keys().isdisjoint(("messages", "tool_calls"))
        is_json = not is_reply and len(output) > 1 and "file://" not in example.output_json
        value = output if is_json else _literal(chat.answer)
        checks.append({"type": "factuality" if is_reply else "equals", "value": value})
    return {
        "description": _literal(name),
        "vars": {key: _literal(v) if isinstance(v, str) else v for key, v in variables.items()},
        "assert": checks,
        "metadata": {"splits": list(map(_literal, example.splits))},
        # Otherwise a list makes one test of each of its items.
        "options": {"disableVarExpansion": True},
    }


def _literal(text: str) -> str:
    """promptfoo runs text as a template, and loads the file or package that it starts by naming."""
    quoted = _NUNJUCKS_MARK.sub(r'{{ "\g<0>" }}', text)
    return '{{ "" }}' + quoted if quoted.startswith(("file://", "package:")) else quoted


def inspect_sample(example: Content, name: str) -> Case | None:
    chat = ExampleConversation.of(example)
    if not chat.prompt:
        return None
    calls = [_inspect_call(call) for call in chat.calls]
    names = {call.id: call.function.name for m in chat.prompt for call in m.tool_calls or ()}
    is_text = not chat.is_chat and len(chat.prompt) == 1
    extras = {"splits": example.splits, "tools": chat.tools, "expected_tool_calls": calls}
    return {
        "id": name,
        "input": chat.prompt[0].text
        if is_text
        else [_inspect_message(m, names) for m in chat.prompt],
        "target": chat.answer or _calls_text(chat.calls),
        "metadata": example.metadata | {key: value for key, value in extras.items() if value},
    }


def _inspect_message(message: Message, names: dict[str | None, str]) -> Case:
    made: Case = {"role": message.role, "content": message.text}
    if any(map(media_in, message.parts)):
        made["content"] = [_inspect_part(part) for part in message.parts]
    if message.tool_calls:
        made["tool_calls"] = [_inspect_call(call) for call in message.tool_calls]
    if message.role == "tool":
        made |= {"tool_call_id": message.tool_call_id, "function": names[message.tool_call_id]}
    return made


def _inspect_part(part: dict[str, Any]) -> Case:
    """Inspect reads an image from any path that it is given, so only URLs go in as images."""
    modality, url = media_in(part) or ("", "")
    if modality == "image" and url.startswith(("data:", "https://", "http://")):
        return {"type": "image", "image": url}
    return {"type": "text", "text": part.get("text") or f"[{modality or part['type']}]"}


def _inspect_call(call: ToolCall) -> Case:
    arguments = parsed_object(call.function.arguments)
    return {"id": call.id, "function": call.function.name, "arguments": arguments}


def deepeval_golden(example: Content, name: str) -> Case | None:
    """A golden's input is one text: the user's last message. The rest goes in its metadata."""
    chat = ExampleConversation.of(example)
    if not chat.prompt:
        return None
    asked = [message for message in chat.prompt if message.role == "user"] or chat.prompt
    messages = [message.plain() for message in chat.prompt] if len(chat.prompt) > 1 else []
    extras = {"splits": example.splits, "messages": messages, "tools": chat.tools}
    return {
        "name": name,
        "input": asked[-1].text,
        "expected_output": chat.answer or None,
        "expected_tools": [
            {"name": call.function.name, "input_parameters": parsed_object(call.function.arguments)}
            for call in chat.calls
        ]
        or None,
        "additional_metadata": example.metadata | {k: v for k, v in extras.items() if v},
    }


def _calls_text(calls: list[ToolCall]) -> str:
    return "\n".join(f"{call.function.name}({call.function.arguments})" for call in calls)
