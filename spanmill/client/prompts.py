"""`Client.prompts`. A `version` is an id, or `name` (the latest), `name@tag` or `name@number`."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from curation.contract.prompts import ChatFields, Prompt, PromptChanges, PromptDiff, PromptVersion
from spanmill.client.connection import Connection, options_of, segment


class Prompts:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def list(self, search: str | None = None) -> Iterator[Prompt]:
        return self._connection.pages("/v1/prompts", search=search)

    def get(self, version: str) -> PromptVersion:
        """The version. Its `chat` has the messages, tools and parameters in OpenAI's shape."""
        found: PromptVersion = self._connection.data("GET", _version_path(version))
        return found

    def versions(self, prompt: str) -> Iterator[PromptVersion]:
        """Newest first."""
        return self._connection.pages(f"{_prompt_path(prompt)}/versions")

    def save(
        self,
        name: str,
        chat: ChatFields | Mapping[str, Any],
        description: str | None = None,
        tags: Sequence[str] = (),
    ) -> PromptVersion:
        """Add a version. `chat` has a provider, a model, messages, and any tools and parameters."""
        body = {"name": name, "chat": chat, "description": description, "tags": tags}
        saved: PromptVersion = self._connection.data("POST", "/v1/playground/prompts", body)
        return saved

    def diff(self, version: str, against: str | None = None) -> PromptDiff:
        """What changed since `against`, which defaults to the version before."""
        path = f"{_version_path(version)}/diff"
        found: PromptDiff = self._connection.data("GET", path, against=against)
        return found

    def tag(self, version: str, name: str, description: str | None = None) -> None:
        """Put the tag on this version, taking it off any other of the same prompt."""
        body = {"name": name, "description": description}
        self._connection.call("POST", f"{_version_path(version)}/tags", body)

    def untag(self, prompt: str, name: str) -> None:
        self._connection.call("DELETE", f"{_prompt_path(prompt)}/tags/{segment(name)}")

    @options_of(PromptChanges)
    def update(self, prompt: str, **changes: Any) -> Prompt:
        """Replace the prompt's `description` or `metadata`."""
        updated: Prompt = self._connection.data("PATCH", _prompt_path(prompt), changes)
        return updated

    def delete(self, prompt: str) -> None:
        """With all its versions and tags."""
        self._connection.call("DELETE", _prompt_path(prompt))


def _prompt_path(prompt: str) -> str:
    return f"/v1/prompts/{segment(prompt)}"


def _version_path(version: str) -> str:
    return f"/v1/prompt_versions/{segment(version)}"
