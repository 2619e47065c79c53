"""Phoenix's form of a prompt version, to and from the chat that Spanmill stores."""

from collections.abc import Iterator
from dataclasses import asdict
from itertools import groupby
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from collector.api.wire import iso_time, node_id
from collector.errors import InvalidInputError
from collector.model.chat.message import Function, Message, ToolCall, standard_role, text_part
from collector.model.chat.tools import function_of
from collector.model.json_text import as_text
from curation.contract.prompts import (
    NewPromptTag,
    PhoenixPromptContent,
    PromptVersion,
    TemplateFormat,
)
from curation.models.chat import Chat
from curation.prompts.model import StoredPromptVersion
from curation.prompts.templates import variables_in

Vendor = Literal[
    "OPENAI", "AZURE_OPENAI", "ANTHROPIC", "GOOGLE", "DEEPSEEK", "XAI", "OLLAMA", "AWS", "CEREBRAS",
    "FIREWORKS", "GROQ", "MOONSHOT", "MINIMAX", "PERPLEXITY", "TOGETHER", "ZAI", "META",
]  # fmt: skip

_OWN_PARAMETER_NAMES = ("anthropic", "google", "aws")
_CHOICES = {"none": "none", "zero_or_more": "auto", "one_or_more": "required"}


class _Kept(BaseModel, extra="allow"):
    """Unknown fields are kept, so that a version comes back as it was sent."""


class _TextPart(_Kept):
    type: Literal["text"]
    text: str


class _SentCall(_Kept):
    name: str
    arguments: Any = None

    def function(self) -> Function:
        return Function(self.name, "{}" if self.arguments is None else as_text(self.arguments))


class _CallPart(_Kept):
    type: Literal["tool_call"]
    tool_call_id: str
    tool_call: _SentCall


class _ResultPart(_Kept):
    type: Literal["tool_result"]
    tool_call_id: str
    tool_result: Any = None


class _SentMessage(_Kept):
    role: Literal["user", "assistant", "model", "ai", "tool", "system", "developer"]
    content: str | list[Annotated[_TextPart | _CallPart | _ResultPart, Field(discriminator="type")]]


class _Template(_Kept):
    type: Literal["chat"]
    messages: list[_SentMessage]


class _Definition(_Kept):
    name: str


class _FunctionTool(_Kept):
    type: Literal["function"]
    function: _Definition


class _RawTool(_Kept):
    type: Literal["raw"]
    raw: dict[str, Any]


class _SentChoice(_Kept):
    type: Literal["none", "zero_or_more", "one_or_more"]


class _FunctionChoice(_Kept):
    type: Literal["specific_function"]
    function_name: str


class _Tools(_Kept):
    type: Literal["tools"] = "tools"
    tools: list[Annotated[_FunctionTool | _RawTool, Field(discriminator="type")]]
    tool_choice: _SentChoice | _FunctionChoice | None = None
    disable_parallel_tool_calls: bool | None = None


class PhoenixVersion(BaseModel):
    description: str | None = None
    model_provider: Vendor
    model_name: str
    template: _Template
    template_format: TemplateFormat = "MUSTACHE"
    invocation_parameters: dict[str, Any] = {}
    tools: _Tools | None = None
    response_format: dict[str, Any] | None = None

    def chat(self) -> Chat:
        tools = self.tools or _Tools(tools=[])
        serial = tools.disable_parallel_tool_calls
        parameters = self._parameters() | {
            "tool_choice": _choice_in(tools.tool_choice),
            "parallel_tool_calls": None if serial is None else not serial,
            "response_format": self.response_format or self._parameters().get("response_format"),
        }
        return Chat(
            provider=self.model_provider.lower(),
            model=self.model_name,
            messages=[made for sent in self.template.messages for made in _messages_in(sent)],
            tools=[
                t.raw if isinstance(t, _RawTool) else t.model_dump(include={"type", "function"})
                for t in tools.tools
            ],
            parameters={name: value for name, value in parameters.items() if value is not None},
            template_format=self.template_format,
        )

    def content(self) -> PhoenixPromptContent:
        kind = self.invocation_parameters.get("type", _parameter_type(self.model_provider))
        content = PhoenixPromptContent(
            template=self.template.model_dump(exclude_unset=True),
            invocation_parameters=self.invocation_parameters or {"type": kind, kind: {}},
        )
        if self.tools:
            content["tools"] = self.tools.model_dump(exclude_none=True)
        if self.response_format:
            content["response_format"] = self.response_format
        for message in content["template"]["messages"]:
            if self._is_left_unfilled(message):
                message["content"] = [text_part(message["content"])]
        return content

    def _is_left_unfilled(self, message: dict[str, Any]) -> bool:
        """For Anthropic, the Phoenix client fills a system message only if it comes as parts."""
        return (
            (self.model_provider, message["role"]) == ("ANTHROPIC", "system")
            and isinstance(message["content"], str)
            and bool(variables_in([Message("system", message["content"])], self.template_format))
        )

    def _parameters(self) -> dict[str, Any]:
        own = _parameter_type(self.model_provider)
        sent = self.invocation_parameters or {"type": own, own: {}}
        kind = sent.get("type")
        fits = kind == own or (kind == "openai" and own not in _OWN_PARAMETER_NAMES)
        if not fits or not isinstance(parameters := sent.get(str(kind)), dict):
            raise InvalidInputError(
                f"For {self.model_provider}, invocation_parameters must have the form "
                f'{{"type": "{own}", "{own}": {{...}}}}.'
            )
        return parameters


class _PromptHeader(BaseModel):
    name: str
    description: str | None = None
    metadata: dict[str, Any] | None = None


class NewPrompt(BaseModel):
    prompt: _PromptHeader
    version: PhoenixVersion


class NewPromptVersion(BaseModel):
    version: PhoenixVersion
    tags: list[NewPromptTag] = []


def prompt_version_json(version: StoredPromptVersion) -> PromptVersion:
    return {
        **(version.as_sent or _content_of(version.chat, _parameter_type(version.vendor))),
        "id": node_id("PromptVersion", version.id),
        "description": version.description,
        "model_provider": version.vendor,
        "model_name": version.chat.model,
        "template_type": "CHAT",
        "template_format": version.chat.template_format,
        "prompt": version.prompt,
        "number": version.number,
        "tags": [tag.name for tag in version.tags],
        "variables": version.variables,
        "created_at": iso_time(version.created_at),
        "chat": version.chat.plain(),
    }


def _content_of(chat: Chat, kind: str) -> PhoenixPromptContent:
    parameters = dict(chat.parameters)
    content = PhoenixPromptContent(
        template={"type": "chat", "messages": list(_messages_out(chat.messages))},
        invocation_parameters={"type": kind, kind: parameters},
    )
    if chat.tools:
        content["tools"] = _tools_out(
            chat, parameters.pop("tool_choice", None), parameters.pop("parallel_tool_calls", None)
        )
    if parameters.get("response_format", {}).get("type") == "json_schema":
        content["response_format"] = parameters.pop("response_format")
    return content


def _parameter_type(vendor: str) -> str:
    return "openai" if vendor == "MINIMAX" else vendor.lower()


def _choice_in(choice: _SentChoice | _FunctionChoice | None) -> Any:
    if isinstance(choice, _FunctionChoice):
        return {"type": "function", "function": {"name": choice.function_name}}
    return choice and _CHOICES[choice.type]


def _tools_out(chat: Chat, choice: Any, parallel: bool | None) -> dict[str, Any]:
    tools = [
        {"type": "function", "function": function}
        if (function := function_of(tool))
        else {"type": "raw", "raw": tool}
        for tool in chat.tools
    ]
    made: dict[str, Any] = {"type": "tools", "tools": tools}
    if isinstance(choice, dict):
        name = choice["function"]["name"]
        made["tool_choice"] = {"type": "specific_function", "function_name": name}
    elif choice:
        made["tool_choice"] = {"type": next(k for k, v in _CHOICES.items() if v == choice)}
    if parallel is not None:
        made["disable_parallel_tool_calls"] = not parallel
    return made


def _messages_in(sent: _SentMessage) -> Iterator[Message]:
    if isinstance(sent.content, str):
        yield Message(standard_role(sent.role), sent.content)
        return
    results = [part for part in sent.content if isinstance(part, _ResultPart)]
    for call_id, parts in groupby(results, lambda part: part.tool_call_id):
        result = "\n".join(_result_text(part.tool_result) for part in parts)
        yield Message(role="tool", tool_call_id=call_id, content=result)
    texts = [part for part in sent.content if isinstance(part, _TextPart)]
    calls = [
        ToolCall(id=part.tool_call_id, function=part.tool_call.function())
        for part in sent.content
        if isinstance(part, _CallPart)
    ]
    if texts or calls:
        content = texts[0].text if len(texts) == 1 else [text_part(text.text) for text in texts]
        # Anthropic lets a user's words share a turn with tool results.
        role = "user" if sent.role == "tool" else sent.role
        yield Message(standard_role(role), content or ("" if texts else None), calls or None)


def _result_text(result: Any) -> str:
    """Anthropic's tool results can be a list of text parts."""
    is_list = isinstance(result, list) and result
    if is_list and all(isinstance(p, dict) and isinstance(p.get("text"), str) for p in result):
        return "\n".join(part["text"] for part in result)
    return as_text(result)


def _messages_out(messages: list[Message]) -> Iterator[dict[str, Any]]:
    """As parts: for Anthropic, the client fills no variables in a plain system string."""
    for are_results, group in groupby(messages, lambda message: message.role == "tool"):
        if are_results:
            results = [
                {"type": "tool_result", "tool_call_id": m.tool_call_id, "tool_result": m.text}
                for m in group
            ]
            yield {"role": "tool", "content": results}
            continue
        for message in group:
            calls = [
                {
                    "type": "tool_call",
                    "tool_call_id": call.id,
                    "tool_call": {"type": "function", **asdict(call.function)},
                }
                for call in message.tool_calls or ()
            ]
            texts = [{"type": "text", "text": text} for text in message.texts]
            yield {"role": message.role, "content": [*texts, *calls]}
