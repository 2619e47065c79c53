"""A checked request to a chat model. Prompts store it, and providers are sent it."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ValidationError

from collector.errors import InvalidInputError
from collector.model.chat.message import ROLES, Message, standard_role
from collector.model.json_text import as_text
from curation.contract.prompts import ChatFields, TemplateFormat


def _with_standard_spelling(sent: Any) -> Any:
    """Takes other frameworks' names for roles, and a call's arguments as an object."""
    if not isinstance(sent, dict):
        return sent
    message = dict(sent)
    if isinstance(role := sent.get("role"), str):
        message["role"] = standard_role(role)
    if isinstance(calls := sent.get("tool_calls"), list):
        message["tool_calls"] = [_with_text_arguments(call) for call in calls]
    return message


def _with_text_arguments(call: Any) -> Any:
    match call:
        case {"function": {"arguments": arguments} as function}:
            text = "{}" if arguments is None else as_text(arguments)
            return {**call, "function": {**function, "arguments": text}}
    return call


def _sendable(message: Message) -> Message:
    if message.role not in ROLES:
        raise ValueError(f"the role must be one of {', '.join(ROLES)}")
    for part in message.parts:
        if not isinstance(part.get("type"), str):
            raise ValueError("each content part needs a `type`")
        if part["type"] == "text" and not isinstance(part.get("text"), str):
            raise ValueError("a text part needs a string under `text`")
    return message


CheckedMessage = Annotated[
    Message, BeforeValidator(_with_standard_spelling), AfterValidator(_sendable)
]
"""The type of a message that comes from outside, in a pydantic model."""


class Chat(BaseModel, extra="forbid"):
    """The contract's `ChatFields`, with its messages checked and in standard spelling."""

    provider: str = ""
    model: str = ""
    messages: list[CheckedMessage] = []
    tools: list[dict[str, Any]] = []
    parameters: dict[str, Any] = {}
    template_format: TemplateFormat = "MUSTACHE"

    def plain(self) -> ChatFields:
        return {
            "provider": self.provider,
            "model": self.model,
            "messages": [message.plain() for message in self.messages],
            "tools": self.tools,
            "parameters": self.parameters,
            "template_format": self.template_format,
        }


def checked_chat(fields: Mapping[str, Any], what: str = "The chat") -> Chat:
    try:
        return Chat.model_validate(fields)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        raise InvalidInputError(f"{what} is not usable: {place}: {first['msg']}.") from None


def conversation_in(record: Mapping[str, Any]) -> list[Message] | None:
    """The messages of a promoted LLM example's input or output. None for flat fields."""
    messages = record.get("messages")
    if not (isinstance(messages, list) and messages):
        return None
    if not all(isinstance(message, dict) and "role" in message for message in messages):
        return None
    return checked_chat({"messages": messages}, "The example").messages
