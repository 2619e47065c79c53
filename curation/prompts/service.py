"""Named prompts, their versions and their tags. A version never changes; a tag moves."""

import re
import sqlite3
import time
from collections.abc import Mapping
from importlib import resources
from typing import Any

import msgspec

from collector.errors import InvalidInputError, NotFoundError, not_found
from collector.model.chat.conversation import with_call_ids
from collector.model.json_text import as_text
from curation.contract.prompts import PhoenixPromptContent
from curation.database import Database
from curation.models.chat import Chat
from curation.models.parameter_types import checked_types
from curation.prompts.model import StoredPrompt, StoredPromptTag, StoredPromptVersion
from curation.prompts.templates import variables_in

_PROMPTS = """
SELECT p.*, v.number, v.model, v.created_at FROM prompts p
JOIN prompt_versions v ON v.prompt_id = p.id
AND v.number = (SELECT max(number) FROM prompt_versions WHERE prompt_id = p.id)
"""
_VERSIONS = "SELECT v.*, p.name FROM prompt_versions v JOIN prompts p ON p.id = v.prompt_id"
_NAME = re.compile(r"[a-z0-9]([a-z0-9_-]{0,198}[a-z0-9])?")

PromptKey = int | str
"""An id or a name."""


class Prompts:
    def __init__(self, database: Database) -> None:
        self.database = database
        database.create_tables((resources.files(__package__) / "tables.sql").read_text())

    def save(
        self,
        name: str,
        chat: Chat,
        vendor: str,
        description: str | None = None,
        tags: Mapping[str, str | None] | None = None,
        as_sent: PhoenixPromptContent | None = None,
        prompt_description: str | None = None,
        prompt_metadata: Mapping[str, Any] | None = None,
    ) -> StoredPromptVersion:
        """Add a version. The last two arguments count only when the prompt is new."""
        _check_name("prompt", name)
        _check_content(chat)
        stored = as_text(chat.model_copy(update={"messages": with_call_ids(chat.messages)}).plain())
        sent = as_sent and as_text(as_sent)
        with self.database.write() as db:
            db.execute(
                "INSERT INTO prompts (name, description, metadata) SELECT ?1, ?2, ?3"
                " WHERE NOT EXISTS (SELECT 1 FROM prompts WHERE name = ?1)",
                (name, prompt_description, as_text(prompt_metadata or {})),
            )
            (version_id,) = db.execute(
                "INSERT INTO prompt_versions"
                " (prompt_id, number, created_at, vendor, model, description, chat, as_sent)"
                " SELECT id, 1 + (SELECT count(*) FROM prompt_versions WHERE prompt_id = p.id),"
                " ?, ?, ?, ?, ?, ? FROM prompts p WHERE name = ? RETURNING id",
                (time.time_ns(), vendor, chat.model, description, stored, sent, name),
            ).fetchone()
            for tag, about in (tags or {}).items():
                self.tag(version_id, tag, about)
            return self.version(version_id)

    def search(self, text: str = "", after: str = "", limit: int = 100) -> list[StoredPrompt]:
        """Prompts whose name or description holds the text, by name, from the name `after` on."""
        with self.database.read() as db:
            rows = db.execute(
                f"{_PROMPTS} WHERE p.name > ? AND"
                " instr(lower(p.name || ' ' || coalesce(p.description, '')), lower(?))"
                " ORDER BY p.name LIMIT ?",
                (after, text, limit),
            )
            return [_prompt(db, row) for row in rows.fetchall()]

    def get(self, key: PromptKey) -> StoredPrompt:
        column = "p.id" if isinstance(key, int) else "p.name"
        with self.database.read() as db:
            if row := db.execute(f"{_PROMPTS} WHERE {column} = ?", (key,)).fetchone():
                return _prompt(db, row)
            names = [name for (name,) in db.execute("SELECT name FROM prompts")]
        raise not_found("prompt", str(key), names)

    def update(self, key: PromptKey, changes: Mapping[str, Any]) -> StoredPrompt:
        """Replace the `description` or `metadata` that `changes` holds."""
        with self.database.write() as db:
            old = self.get(key)
            new = {"description": old.description, "metadata": old.metadata, **changes}
            db.execute(
                "UPDATE prompts SET description = ?, metadata = ? WHERE id = ?",
                (new["description"], as_text(new["metadata"]), old.id),
            )
            return self.get(old.id)

    def delete(self, key: PromptKey) -> None:
        with self.database.write() as db:
            db.execute("DELETE FROM prompts WHERE id = ?", (self.get(key).id,))

    def versions(
        self, key: PromptKey, before: int | None = None, limit: int = 100
    ) -> list[StoredPromptVersion]:
        """Newest first, with numbers below `before`."""
        prompt = self.get(key)
        before = prompt.version_count + 1 if before is None else before
        condition = "v.prompt_id = ? AND v.number < ? ORDER BY v.number DESC LIMIT ?"
        return self._versions(condition, prompt.id, before, limit)

    def version(self, reference: int | str) -> StoredPromptVersion:
        """By id, or as `name` (the latest), `name@number`, `name@tag` or `name@tag:tag`.

        Digits always mean a number, so that no tag can take a version's place.
        """
        if isinstance(reference, int):
            return self._one("v.id = ?", reference)
        name, has_selector, selector = reference.partition("@")
        prompt = self.get(name)
        if not has_selector:
            return self.numbered(prompt, prompt.version_count)
        if re.fullmatch(r"[0-9]{1,9}", selector):
            return self.numbered(prompt, int(selector))
        return self.tagged(prompt, selector.removeprefix("tag:"))

    def numbered(self, prompt: StoredPrompt, number: int) -> StoredPromptVersion:
        if not 1 <= number <= prompt.version_count:
            is_tag = any(tag.name == str(number) for tag in prompt.tags)
            hint = f" For the tag of that name, write {prompt.name}@tag:{number}." * is_tag
            raise NotFoundError(
                f"{prompt.name} has no version {number}. "
                f"Its latest is {prompt.version_count}.{hint}"
            )
        return self._one("v.prompt_id = ? AND v.number = ?", prompt.id, number)

    def tagged(self, prompt: StoredPrompt, tag: str) -> StoredPromptVersion:
        numbers = {known.name: known.number for known in prompt.tags}
        if tag not in numbers:
            raise not_found(f"version of {prompt.name} tagged", tag, numbers)
        return self.numbered(prompt, numbers[tag])

    def tag(self, reference: int | str, name: str, description: str | None = None) -> None:
        """Put the tag on this version, taking it off any other. It keeps its description."""
        _check_name("tag", name)
        with self.database.write() as db:
            db.execute(
                "INSERT INTO prompt_tags (prompt_id, number, name, description)"
                " SELECT prompt_id, number, ?, ? FROM prompt_versions WHERE id = ?"
                " ON CONFLICT (prompt_id, name) DO UPDATE SET number = excluded.number,"
                " description = coalesce(excluded.description, description)",
                (name, description, self.version(reference).id),
            )

    def untag(self, key: PromptKey, name: str) -> None:
        with self.database.write() as db:
            prompt = self.get(key)
            self.tagged(prompt, name)
            db.execute(
                "DELETE FROM prompt_tags WHERE prompt_id = ? AND name = ?", (prompt.id, name)
            )

    def _one(self, condition: str, *values: int) -> StoredPromptVersion:
        if found := self._versions(condition, *values):
            return found[0]
        raise NotFoundError("There is no such prompt version. Its prompt may have been deleted.")

    def _versions(self, condition: str, *values: int) -> list[StoredPromptVersion]:
        with self.database.read() as db:
            rows = db.execute(f"{_VERSIONS} WHERE {condition}", values).fetchall()
            tags = _tags(db, rows[0]["prompt_id"]) if rows else []
        return [
            StoredPromptVersion(
                id=row["id"],
                prompt=row["name"],
                number=row["number"],
                created_at=row["created_at"],
                vendor=row["vendor"],
                description=row["description"],
                chat=Chat.model_validate(msgspec.json.decode(row["chat"])),
                as_sent=row["as_sent"] and msgspec.json.decode(row["as_sent"]),
                tags=[tag for tag in tags if tag.number == row["number"]],
            )
            for row in rows
        ]


def _prompt(db: sqlite3.Connection, row: sqlite3.Row) -> StoredPrompt:
    return StoredPrompt(
        id=row["id"],
        name=row["name"],
        description=row["description"],
        metadata=msgspec.json.decode(row["metadata"]),
        version_count=row["number"],
        model=row["model"],
        updated_at=row["created_at"],
        tags=_tags(db, row["id"]),
    )


def _tags(db: sqlite3.Connection, prompt_id: int) -> list[StoredPromptTag]:
    query = (
        "SELECT id, name, description, number FROM prompt_tags WHERE prompt_id = ? ORDER BY name"
    )
    return [StoredPromptTag(*row) for row in db.execute(query, (prompt_id,))]


def _check_name(noun: str, name: str) -> None:
    if not _NAME.fullmatch(name):
        raise InvalidInputError(
            f"{name[:200]!r} cannot name a {noun}. Use up to 200 lowercase letters and digits, "
            "with _ or - between them."
        )


def _check_content(chat: Chat) -> None:
    if not chat.model or not chat.messages:
        raise InvalidInputError("A prompt needs a model and at least one message.")
    for message in chat.messages:
        if other := next((part for part in message.parts if part["type"] != "text"), None):
            raise InvalidInputError(
                f"A prompt holds only text and tool calls. Remove its {other['type']!r} part."
            )
    variables_in(chat.messages, chat.template_format)
    checked_types(chat.parameters)
