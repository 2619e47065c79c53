"""Prompts, their versions and their tags."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NotRequired

from pydantic import with_config
from typing_extensions import TypedDict

from collector.contract.base import Request
from curation.contract.comparisons import DiffPiece

TemplateFormat = Literal["MUSTACHE", "F_STRING", "NONE"]


@with_config(extra="forbid")
class ChatFields(TypedDict, total=False):
    """A request to a chat model, in OpenAI's shape whatever the provider. Replies have each key."""

    provider: str
    model: str
    messages: list[dict[str, Any]]
    tools: list[dict[str, Any]]
    parameters: dict[str, Any]
    """It also holds `tool_choice`, `parallel_tool_calls` and `response_format`."""
    template_format: TemplateFormat


class ChatToSave(Request):
    name: str
    chat: ChatFields
    description: str | None = None
    tags: Sequence[str] = ()


class PromptChanges(Request):
    """Each field that is given replaces the prompt's."""

    description: str | None = None
    metadata: Mapping[str, Any] = {}


class NewPromptTag(Request, extra="ignore"):
    name: str
    description: str | None = None


class Prompt(TypedDict):
    id: str
    name: str
    description: str | None
    metadata: dict[str, Any]
    version_count: int
    model_name: str
    tags: dict[str, int]
    """Each tag, with the number of the version that has it."""
    updated_at: str


class PromptTag(TypedDict):
    id: str
    name: str
    description: str | None


class PhoenixPromptContent(TypedDict):
    """A version's content as the Phoenix clients read it. They test for the last two keys."""

    template: dict[str, Any]
    invocation_parameters: dict[str, Any]
    tools: NotRequired[dict[str, Any]]
    response_format: NotRequired[dict[str, Any]]


class PromptVersion(PhoenixPromptContent):
    id: str
    prompt: str
    number: int
    description: str | None
    tags: list[str]
    variables: list[str]
    created_at: str
    chat: ChatFields
    model_provider: str
    model_name: str
    template_type: Literal["CHAT"]
    template_format: TemplateFormat


class PromptDiff(TypedDict):
    old: str
    new: str
    lines: list[DiffPiece]
