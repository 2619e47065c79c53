"""Prompts, versions and tags as they are stored."""

from dataclasses import dataclass
from typing import Any

from curation.contract.prompts import PhoenixPromptContent
from curation.models.chat import Chat
from curation.prompts.templates import variables_in


@dataclass(frozen=True, slots=True)
class StoredPromptTag:
    id: int
    name: str
    description: str | None
    number: int


@dataclass(frozen=True, slots=True)
class StoredPrompt:
    """A prompt as it is stored. `model` and `updated_at` are those of the latest version."""

    id: int
    name: str
    description: str | None
    metadata: dict[str, Any]
    version_count: int
    model: str
    updated_at: int
    tags: list[StoredPromptTag]


@dataclass(frozen=True, slots=True)
class StoredPromptVersion:
    """One version of a prompt, as it is stored.

    `vendor`, such as ANTHROPIC, says whose names the chat's parameters go by.
    """

    id: int
    prompt: str
    number: int
    created_at: int
    vendor: str
    description: str | None
    chat: Chat
    as_sent: PhoenixPromptContent | None
    """What a Phoenix client saved, which has details that a chat cannot hold."""
    tags: list[StoredPromptTag]

    @property
    def label(self) -> str:
        return f"{self.prompt}@{self.number}"

    @property
    def variables(self) -> list[str]:
        return variables_in(self.chat.messages, self.chat.template_format)
