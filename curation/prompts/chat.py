"""A request to a chat model, in OpenAI's shape. Prompts store it and the playground sends it."""

from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ValidationError, field_validator, model_validator

from collector.errors import InvalidInputError
from collector.model.json_text import as_text

TemplateFormat = Literal["MUSTACHE", "F_STRING", "NONE"]
Part = dict[str, Any]
Model = TypeVar("Model", bound=BaseModel)

_ROLE_ALIASES = {"ai": "assistant", "model": "assistant", "human": "user", "function": "tool"}


def checked(model: type[Model], value: Any, what: str) -> Model:
    """Validate data that no route has, such as a span's or an example's."""
    try:
        return model.model_validate(value)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        raise InvalidInputError(f"{what} is not usable: {place}: {first['msg']}.") from None


class Function(BaseModel):
    name: str
    arguments: str = "{}"

    @field_validator("arguments", mode="before")
    @classmethod
    def _encode(cls, arguments: Any) -> str:
        return "{}" if arguments is None else as_text(arguments)


class ToolCall(BaseModel):
    id: str | None = None
    type: Literal["function"] = "function"
    function: Function


class Message(BaseModel):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: str | list[Part] | None = None
    name: str | None = None
    tool_calls: list[ToolCall] | None = None
    tool_call_id: str | None = None

    @field_validator("role", mode="before")
    @classmethod
    def _standard_role(cls, role: Any) -> Any:
        return _ROLE_ALIASES.get(role.lower(), role.lower()) if isinstance(role, str) else role

    @model_validator(mode="after")
    def _check_parts(self) -> "Message":
        for part in self.parts:
            if not isinstance(part.get("type"), str):
                raise ValueError("each content part needs a `type`")
            if part["type"] == "text" and not isinstance(part.get("text"), str):
                raise ValueError("a text part needs a string under `text`")
        return self

    @property
    def instructs(self) -> bool:
        return self.role in ("system", "developer")

    @property
    def parts(self) -> list[Part]:
        if isinstance(self.content, str):
            return [{"type": "text", "text": self.content}]
        return self.content or []

    @property
    def texts(self) -> list[str]:
        return [part["text"] for part in self.parts if part["type"] == "text"]

    @property
    def text(self) -> str:
        return "\n\n".join(self.texts)

    def plain(self) -> dict[str, Any]:
        return self.model_dump(exclude_none=True)


class Chat(BaseModel, extra="forbid"):
    """`parameters` also holds `tool_choice`, `parallel_tool_calls` and `response_format`."""

    provider: str = ""
    model: str = ""
    messages: list[Message] = []
    tools: list[dict[str, Any]] = []
    parameters: dict[str, Any] = {}
    template_format: TemplateFormat = "MUSTACHE"

    def plain(self) -> dict[str, Any]:
        return dict(self) | {"messages": [message.plain() for message in self.messages]}


def function_of(tool: dict[str, Any]) -> dict[str, Any] | None:
    """A function tool's definition. None for a vendor's own kind of tool, such as web search."""
    function = tool.get("function")
    is_function = isinstance(function, dict) and isinstance(function.get("name"), str)
    return function if is_function else None


def with_call_ids(messages: list[Message]) -> list[Message]:
    """Model APIs insist on ids that pair calls with results, and some traces record none."""
    paired = [message.model_copy(deep=message.role == "assistant") for message in messages]
    unanswered: dict[str, None] = {}
    for place, message in enumerate(paired):
        if message.tool_calls:
            for number, call in enumerate(message.tool_calls):
                call.id = call.id or f"call_{place}_{number}"
            unanswered = dict.fromkeys(str(call.id) for call in message.tool_calls)
        elif message.role == "tool":
            message.tool_call_id = message.tool_call_id or next(iter(unanswered), "")
            unanswered.pop(message.tool_call_id, None)
    return paired
