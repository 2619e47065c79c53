"""Finding a dataset's versions, and writing the next one."""

import functools
import re
import sqlite3
import time
from collections.abc import Collection, Iterator, Mapping
from typing import Any

import msgspec
from msgspec.structs import astuple

from collector.errors import NotFoundError, not_found
from curation.database import insert_rows
from curation.datasets.blocks import LONG_TEXT, BlockWriter, StoredText
from curation.datasets.model import Change, Content, Link, Ref, Removal, Version
from curation.datasets.revisions import (
    CONTENT,
    HEAD_ROWS,
    OPEN,
    REMOVED_IN,
    REVISIONS,
    Head,
    each,
    heads,
    listed,
)

LATEST = "latest"
NUMBER = re.compile(r"[vV]?([0-9]{1,18})")

_encode_splits = functools.lru_cache(1024)(listed)


def select_versions(
    db: sqlite3.Connection, where: str, bound: Mapping[str, Any], limit: int = 1
) -> list[Version]:
    """Read the versions that meet an SQL condition, newest first."""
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


class VersionWriter:
    """Collects changes, and writes them as the next version. Use it inside `Database.write`.

    This is the only code that writes revisions and links. Give it each example at most once.
    """

    def __init__(self, db: sqlite3.Connection, dataset_id: int) -> None:
        self._db, self._dataset_id = db, dataset_id
        found = select_versions(db, "dataset_id = :dataset", {"dataset": dataset_id})
        self._latest = found[0] if found else None
        used = db.execute("SELECT seq FROM sqlite_sequence WHERE name = 'dataset_examples'")
        self._first_new_id = self._next_id = int((used.fetchone() or [0])[0]) + 1
        self.written: dict[int, Content] = {}
        """The examples that the version adds or updates."""
        self.closed: dict[int, Removal | None] = {}
        """Those that it removes, and why, and with None those that it updates."""
        self._replaced: dict[int, Content] = {}
        self._links: list[tuple[int, Link]] = []
        self._removed_again: dict[int, list[int]] = {}
        """By the number of a version that lacked them, the examples that are to be as in it."""

    def add(self, content: Content, example_id: int | None = None) -> int:
        """Add a new example or, given its id, bring back one that was removed."""
        if example_id is None:
            example_id, self._next_id = self._next_id, self._next_id + 1
        self.written[example_id] = content
        return example_id

    def remove(self, example_id: int, why: Removal) -> None:
        self.closed[example_id] = why

    def move(self, example_id: int, head: Head, to: Content | Removal) -> None:
        """Update, remove or bring back an example so that it becomes `to`.

        No change is no write.
        """
        if isinstance(to, str):
            if not head.removal:
                self.remove(example_id, to)
        elif head.removal:
            self.add(to, example_id)
        elif to != head.content:
            self.closed[example_id] = None
            self.written[example_id], self._replaced[example_id] = to, head.content

    def revert(self, example_ids: Collection[int], number: int) -> None:
        """Make these examples what they were in the version with this number.

        One that had been removed by then gets a revision that is in no version. It has the content
        and the time of that removal, so that the removal stays its author's.
        """
        past = heads(self._db, self._dataset_id, example_ids, number)
        for example_id, head in heads(self._db, self._dataset_id, example_ids).items():
            then = past.get(example_id)
            self.move(example_id, head, "undone" if then is None else then.removal or then.content)
            if then and then.removal and not head.removal:
                self._removed_again.setdefault(number, []).append(example_id)

    def link(self, example_id: int, link: Link) -> None:
        self._links.append((example_id, link))

    def commit(self, description: str, author: str | None = None) -> Change:
        """Write the version, if anything changed. A new dataset gets its first even if empty."""
        if self._latest and not (self.written or self.closed or self._links):
            return Change(self._latest)
        number, now = self._latest.number + 1 if self._latest else 1, time.time_ns()
        self._write_examples(number, now)

        added_ids = self.written.keys() - self.closed.keys()
        added = len(added_ids)
        updated = len(self.written) - added
        removed = len(self.closed) - updated
        linked = sum(i not in added_ids and link.role != "cause" for i, link in self._links)
        count = (self._latest.example_count if self._latest else 0) + added - removed
        counts = added, updated, removed, linked
        self._db.execute(
            "INSERT INTO dataset_versions VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (self._dataset_id, number, description, now, count, *counts, author),
        )
        return Change(find_version(self._db, self._dataset_id), *counts)

    def _write_examples(self, number: int, now: int) -> None:
        db, dataset_id = self._db, self._dataset_id
        new_ids = range(self._first_new_id, self._next_id)
        insert_rows(db, "dataset_examples", f"?, {dataset_id}", zip(new_ids))
        revisions = self._revision_rows(self._unchanged_texts())
        db.executemany(
            f"""UPDATE {REVISIONS} SET until = {number}, removal = ?2
                WHERE dataset_id = {dataset_id} AND example_id = ?1 AND until = {OPEN}""",
            self.closed.items(),
        )
        insert_rows(
            db,
            "example_revisions",
            f"{dataset_id}, ?, {number}, {OPEN}, NULL, {now}, ?, ?, ?, ?, ?, ?, ?, ?",
            revisions,
        )
        for past, ids in self._removed_again.items():
            db.execute(
                f"""INSERT INTO example_revisions SELECT r.dataset_id, example_id, {number},
                        {number}, removal, v.created_at, {CONTENT}
                    FROM example_revisions AS r CROSS JOIN dataset_versions AS v
                        ON v.dataset_id = r.dataset_id AND v.number = {REMOVED_IN}
                    WHERE r.rowid IN {HEAD_ROWS}""",
                {"dataset": dataset_id, "ids": listed(ids), "number": past},
            )
        insert_rows(
            db,
            "example_links",
            f"?, {dataset_id}, {number}, ?, ?, ?, ?, ?, ?",
            ((example_id, *astuple(link)) for example_id, link in self._links),
        )

    def _unchanged_texts(self) -> dict[int, dict[str, StoredText]]:
        """Where updated examples have their long texts now, so that a new label copies no input."""
        ids = (i for i, old in self._replaced.items() if max(map(len, old.texts)) >= LONG_TEXT)
        rows = self._db.execute(
            f"""SELECT example_id, input, output, metadata FROM {REVISIONS}
                WHERE dataset_id = :dataset AND example_id IN {each("ids")} AND until = {OPEN}""",
            {"dataset": self._dataset_id, "ids": listed(ids)},
        )
        return {i: dict(zip(self._replaced[i].texts, stored, strict=True)) for i, *stored in rows}

    def _revision_rows(
        self, known: Mapping[int, Mapping[str, StoredText]]
    ) -> Iterator[tuple[object, ...]]:
        blocks = BlockWriter(self._db, self._dataset_id)
        for example_id, content in self.written.items():
            c = content.whole()
            if stored := known.get(example_id):
                texts = [stored.get(text) or blocks.store(text) for text in c.texts]
            else:
                texts = list(map(blocks.store, c.texts))
            splits = _encode_splits(c.splits)
            yield example_id, c.key, c.input_hash, c.review, splits, *texts, c.reviewed_by
        blocks.flush()
