"""How a prompt and an example's input become one conversation."""

from collections.abc import Mapping
from typing import Any

from collector.errors import InvalidInputError, nearest
from collector.model.chat.message import Message
from collector.model.chat.tools import openai_tools
from collector.model.json_text import as_text
from collector.model.paths import value_at
from curation.models.chat import Chat, conversation_in
from curation.prompts.templates import (
    TURN_VARIABLES_ON,
    MissingVariableError,
    fill,
    variables_in,
    variables_turned_off,
)

_Fields = Mapping[str, Any]


def combine(prompt: Chat, given: _Fields, sources: Mapping[str, str]) -> tuple[Chat, list[str]]:
    """The chat to send for this input, and notes. `sources` maps variables to its fields."""
    own = _filled(prompt, given, sources)
    conversation = conversation_in(given)
    turns = [message for message in prompt.messages if not message.instructs]
    ends_with_question = bool(turns) and turns[-1].role != "assistant"
    variables = variables_in(prompt.messages, prompt.template_format)
    notes = []
    if variables_in(turns, prompt.template_format):
        messages = own
    elif conversation:
        if ends_with_question:
            own = [message for message in own if message.instructs]
            if variables_turned_off(prompt):
                notes.append(f"Variables are turned off in this prompt. {TURN_VARIABLES_ON}")
            notes.append(
                "The prompt's turns have no variables, so the input's conversation replaces them."
            )
        messages = _under_instructions(own, conversation)
    elif ends_with_question:
        if not variables and (unused := variables_turned_off(prompt)):
            raise InvalidInputError(
                f"Variables are turned off in this prompt, so {{{{{unused[0]}}}}} would not be "
                f"filled. {TURN_VARIABLES_ON}"
            )
        if not variables:
            raise InvalidInputError(
                "The prompt has no variables, so every example would get the same request. "
                f"Use an input field in it, as {_spelled(next(iter(given), 'name'), prompt)}."
            )
        messages = own
    else:
        used = {sources.get(name, name) for name in variables}
        messages = own + _as_question({k: v for k, v in given.items() if k not in used})
    offered = given.get("tools") if conversation else None
    tools = prompt.tools or (openai_tools(offered) if isinstance(offered, list) else [])
    return prompt.model_copy(update={"messages": messages, "tools": tools}), notes


def _filled(prompt: Chat, given: _Fields, sources: Mapping[str, str]) -> list[Message]:
    values = {name: "" if value is None else value for name, value in given.items()}
    for name, path in sources.items():
        values[name] = values[path] if path in given else value_at(given, path)
        if values[name] is None:
            raise InvalidInputError(f"The input has no field {path!r}, for the variable {name!r}.")
    try:
        return fill(prompt.messages, prompt.template_format, values)
    except MissingVariableError as error:
        likely = "messages.-1.content" if "messages" in given else nearest(error.name, given, 0)
        raise InvalidInputError(
            f"The input has no field {error.name!r}. It has: {', '.join(list(given)[:20])}. "
            f"Say which fills that variable, as in {error.name}={likely or 'FIELD'}."
        ) from None


def _under_instructions(own: list[Message], conversation: list[Message]) -> list[Message]:
    """The prompt's system messages replace the example's. Its sample turns come first."""
    start = next((n for n, m in enumerate(conversation) if not m.instructs), len(conversation))
    kept = [] if any(message.instructs for message in own) else conversation[:start]
    return [*kept, *own, *conversation[start:]]


def _as_question(fields: _Fields) -> list[Message]:
    value = next(iter(fields.values())) if len(fields) == 1 else fields
    return [Message(role="user", content=as_text(value))] if fields else []


def _spelled(name: str, prompt: Chat) -> str:
    return f"{{{name}}}" if prompt.template_format == "F_STRING" else f"{{{{{name}}}}}"
