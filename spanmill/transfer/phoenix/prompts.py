"""Copies a prompt with its versions and tags."""

from spanmill.client.connection import segment
from spanmill.transfer.formats.base import Record
from spanmill.transfer.phoenix.migration import Migration, conflict


def copy_prompt(migration: Migration, prompt: Record, exists: bool) -> None:
    """The versions that Spanmill has must be the first of Phoenix's, or it is another prompt."""
    connection, phoenix = migration.client.connection, migration.phoenix
    path = f"/v1/prompts/{segment(prompt['name'])}/versions"
    versions = list(phoenix.pages(path))[::-1]
    migration.count("prompt versions", in_phoenix=len(versions))
    ours = list(connection.pages(path))[::-1] if exists else []
    if any(_content(a) != _content(b) for a, b in zip(ours, versions, strict=False)):
        raise conflict("Spanmill has other versions under that name, which were left as they are.")
    tags_in_use = {tag["name"] for version in ours for tag in connection.pages(_tags(version))}
    about = {part: prompt.get(part) for part in ("name", "description", "metadata")}
    for number, version in enumerate(versions):
        if number == len(ours):
            content = {part: value for part, value in version.items() if part != "id"}
            ours.append(
                connection.data("POST", "/v1/prompts", {"prompt": about, "version": content})
            )
        migration.count("prompt versions", in_spanmill=1)
        for tag in phoenix.pages(_tags(version)):
            if tag["name"] not in tags_in_use:
                with migration.part(f"Tag {tag['name']!r} of prompt {prompt['name']!r}"):
                    body = {"name": tag["name"], "description": tag.get("description")}
                    connection.call("POST", _tags(ours[number]), body)


def _content(version: Record) -> tuple[object, ...]:
    """What tells versions apart. A text and a list of only that text are the same content."""
    contents = [message["content"] for message in version["template"].get("messages", ())]
    parts = [[{"type": "text", "text": c}] if isinstance(c, str) else c for c in contents]
    return parts, version["model_name"], version.get("description") or ""


def _tags(version: Record) -> str:
    return f"/v1/prompt_versions/{segment(version['id'])}/tags"
