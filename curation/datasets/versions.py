"""Finding a dataset's versions, and writing the next one."""

import functools
import re
import sqlite3
import time
from collections.abc import Mapping
from typing import Any

import msgspec
from msgspec.structs import astuple

from collector.errors import NotFoundError, not_found
from curation.database import insert_rows
from curation.datasets.model import Change, Content, Link, Ref, Removal, Version
from curation.datasets.revisions import OPEN, REVISIONS, Head, listed

LATEST = "latest"
NUMBER = re.compile(r"[vV]?([0-9]{1,18})")

_encode_splits = functools.lru_cache(1024)(listed)


def select_versions(
    db: sqlite3.Connection, where: str, bound: Mapping[str, Any], limit: int = 1
) -> list[Version]:
    """Newest first."""
    rows = db.execute(
        f"""SELECT v.*, (SELECT json_group_array(name) FROM dataset_tags AS t
                         WHERE t.dataset_id = v.dataset_id AND t.number = v.number)
            FROM dataset_versions AS v WHERE {where} ORDER BY number DESC LIMIT :limit""",
        {**bound, "limit": limit},
    )
    return [Version(*fields, tags=tuple(msgspec.json.decode(tags))) for *fields, tags in rows]  # type: ignore[misc]


def find_version(db: sqlite3.Connection, dataset_id: int, ref: Ref | None = None) -> Version:
    where = "number = :ref"
    value: Ref | None = ref
    if ref is None or ref == LATEST:
        where = "true"
    elif isinstance(ref, int):
        where = "id = :ref"
    elif numbered := NUMBER.fullmatch(ref):
        value = int(numbered[1])
    else:
        rows = db.execute(
            "SELECT name, number FROM dataset_tags WHERE dataset_id = ?", [dataset_id]
        )
        tags = dict(rows.fetchall())
        if ref not in tags:
            raise not_found("version or tag", ref, [*tags, LATEST])
        value = tags[ref]
    bound = {"dataset": dataset_id, "ref": value}
    for version in select_versions(db, f"dataset_id = :dataset AND {where}", bound):
        return version
    if where == "true":
        raise NotFoundError("There is no such dataset.")
    raise NotFoundError(
        f"The dataset has no version {ref if isinstance(ref, str) else 'with that id'}."
    )


class Draft:
    """The changes that will make up the next version. Use it inside `Database.write`.

    This is the only code that writes revisions and links. Give it each example at most once.
    """

    def __init__(self, db: sqlite3.Connection, dataset_id: int) -> None:
        self._db, self._dataset_id = db, dataset_id
        found = select_versions(db, "dataset_id = :dataset", {"dataset": dataset_id})
        self._latest = found[0] if found else None
        used = db.execute("SELECT seq FROM sqlite_sequence WHERE name = 'dataset_examples'")
        self._first_new_id = self._next_id = int((used.fetchone() or [0])[0]) + 1
        self._written: dict[int, Content] = {}
        self._closed: dict[int, Removal | None] = {}
        self._links: list[tuple[int, Link]] = []

    def add(self, content: Content, example_id: int | None = None) -> int:
        """A new example or, given its id, one that was removed."""
        if example_id is None:
            example_id, self._next_id = self._next_id, self._next_id + 1
        self._written[example_id] = content
        return example_id

    def remove(self, example_id: int, why: Removal) -> None:
        self._closed[example_id] = why

    def move(self, example_id: int, head: Head, to: Content | Removal) -> None:
        """Whatever it takes, if anything, to get an example from where it stands to `to`."""
        if isinstance(to, str):
            if not head.removal:
                self.remove(example_id, to)
        elif head.removal:
            self.add(to, example_id)
        elif to != head.content:
            self._closed[example_id] = None
            self._written[example_id] = to

    def link(self, example_id: int, link: Link) -> None:
        self._links.append((example_id, link))

    def commit(self, description: str) -> Change:
        """A new dataset gets its first version even if that is empty."""
        if self._latest and not (self._written or self._closed or self._links):
            return Change(self._latest)
        number, now = self._latest.number + 1 if self._latest else 1, time.time_ns()
        self._write_examples(number, now)

        added_ids = self._written.keys() - self._closed.keys()
        added = len(added_ids)
        updated = len(self._written) - added
        removed = len(self._closed) - updated
        linked = sum(i not in added_ids and link.role != "cause" for i, link in self._links)
        count = (self._latest.example_count if self._latest else 0) + added - removed
        self._db.execute(
            "INSERT INTO dataset_versions VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (self._dataset_id, number, description, now, count, added, updated, removed, linked),
        )
        return Change(find_version(self._db, self._dataset_id), added, updated, removed, linked)

    def _write_examples(self, number: int, now: int) -> None:
        db, dataset_id = self._db, self._dataset_id
        new_ids = range(self._first_new_id, self._next_id)
        insert_rows(db, "dataset_examples", f"?, {dataset_id}", zip(new_ids))
        db.executemany(
            f"""UPDATE {REVISIONS} SET until = {number}, removal = ?2
                WHERE dataset_id = {dataset_id} AND example_id = ?1 AND until = {OPEN}""",
            self._closed.items(),
        )
        insert_rows(
            db,
            "example_revisions",
            f"{dataset_id}, ?, {number}, {OPEN}, NULL, {now}, ?, ?, ?, ?, ?, ?, ?",
            ((example_id, *_columns(content)) for example_id, content in self._written.items()),
        )
        insert_rows(
            db,
            "example_links",
            f"?, {dataset_id}, {number}, ?, ?, ?, ?, ?, ?",
            ((example_id, *astuple(link)) for example_id, link in self._links),
        )


def _columns(content: Content) -> tuple[str | None, ...]:
    texts = content.input_json, content.output_json, content.metadata_json
    return content.key, content.input_hash, content.review, _encode_splits(content.splits), *texts
