"""`Client.prompts`. A `version` is an id, or `name` (the latest), `name@tag` or `name@number`."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from spanmill.client.connection import Connection, segment

Record = dict[str, Any]


class Prompts:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def list(self, search: str | None = None) -> Iterator[Record]:
        return self._connection.pages("/v1/prompts", search=search)

    def get(self, version: str) -> Record:
        """The version. Its `chat` has the messages, tools and parameters in OpenAI's shape."""
        return self._record("GET", _version_path(version))

    def versions(self, prompt: str) -> Iterator[Record]:
        """Newest first."""
        return self._connection.pages(f"{_prompt_path(prompt)}/versions")

    def save(
        self,
        name: str,
        chat: Mapping[str, Any],
        description: str | None = None,
        tags: Sequence[str] = (),
    ) -> Record:
        """Add a version. `chat` has a provider, a model, messages, and any tools and parameters."""
        body = {"name": name, "chat": chat, "description": description, "tags": tags}
        return self._record("POST", "/v1/playground/prompts", body)

    def diff(self, version: str, against: str | None = None) -> Record:
        """What changed since `against`, which defaults to the version before."""
        return self._record("GET", f"{_version_path(version)}/diff", against=against)

    def tag(self, version: str, name: str, description: str | None = None) -> None:
        """Put the tag on this version, taking it off any other of the same prompt."""
        body = {"name": name, "description": description}
        self._connection.call("POST", f"{_version_path(version)}/tags", body)

    def untag(self, prompt: str, name: str) -> None:
        self._connection.call("DELETE", f"{_prompt_path(prompt)}/tags/{segment(name)}")

    def update(self, prompt: str, **changes: Any) -> Record:
        """Replace the prompt's `description` or `metadata`."""
        return self._record("PATCH", _prompt_path(prompt), changes)

    def delete(self, prompt: str) -> None:
        """With all its versions and tags."""
        self._connection.call("DELETE", _prompt_path(prompt))

    def _record(self, method: str, path: str, body: Any = None, **params: Any) -> Record:
        record: Record = self._connection.data(method, path, body, **params)
        return record


def _prompt_path(prompt: str) -> str:
    return f"/v1/prompts/{segment(prompt)}"


def _version_path(version: str) -> str:
    return f"/v1/prompt_versions/{segment(version)}"
