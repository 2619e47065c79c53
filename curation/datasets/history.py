"""A dataset's past: listing, tagging, comparing and restoring versions."""

import sqlite3
from bisect import bisect_right
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from itertools import chain
from typing import Literal

from collector.errors import ConflictError, InvalidInputError, NotFoundError
from curation.database import Database
from curation.datasets.blocks import erase_texts
from curation.datasets.conflicts import check_unchanged
from curation.datasets.content import checked_name
from curation.datasets.examples import Examples, ExampleSelection
from curation.datasets.model import ANONYMOUS, Change, Content, Example, Ref, Version, WriteContext
from curation.datasets.revisions import (
    HEAD_ROWS,
    IN_VERSION,
    OPEN,
    REMOVED_IN,
    REVISIONS,
    each,
    example_ids,
    listed,
    revisions_at,
)
from curation.datasets.versions import LATEST, NUMBER, VersionWriter, select_versions

_FIELDS = {
    "id": "key",
    "input": "input_json",
    "output": "output_json",
    "metadata": "metadata_json",
    "splits": "splits",
    "review": "review",
}


@dataclass(frozen=True)
class Difference:
    example_id: int
    before: Example | None
    after: Example | None

    @property
    def kind(self) -> Literal["added", "updated", "removed"]:
        return "added" if self.before is None else "removed" if self.after is None else "updated"

    @property
    def fields(self) -> list[str]:
        """The parts of an updated example that differ."""
        if self.before is None or self.after is None:
            return []
        return changed_fields(self.before, self.after)


def changed_fields(old: Content, new: Content) -> list[str]:
    return [name for name, part in _FIELDS.items() if getattr(old, part) != getattr(new, part)]


@dataclass(frozen=True)
class Diff:
    added: int
    updated: int
    removed: int
    differences: list[Difference]
    """One page of them. The counts are of all."""


class History:
    def __init__(self, database: Database, examples: Examples) -> None:
        self._database, self._examples = database, examples

    def versions(
        self,
        dataset_id: int,
        before: int | None = None,
        limit: int = -1,
        example: Ref | None = None,
    ) -> list[Version]:
        """List versions below `before`, newest first.

        With an example, only those that changed it.
        """
        where = "dataset_id = :dataset AND number < :before"
        if example is not None:
            where += f""" AND EXISTS (SELECT 1 FROM {REVISIONS} WHERE r.dataset_id = :dataset
                AND r.example_id = :example AND v.number IN (r.since, r.until))"""
        bound = {"dataset": dataset_id, "before": before or OPEN}
        with self._database.read() as db:
            if example is not None:
                [bound["example"]] = example_ids(db, dataset_id, [example])
            return select_versions(db, where, bound, limit)

    def removal(self, version: Version, example: Ref) -> Version | None:
        """The version in which someone removed an example that this one lacks."""
        where = f"""dataset_id = :dataset AND number = (SELECT {REMOVED_IN}
            FROM example_revisions AS r WHERE r.rowid IN {HEAD_ROWS} AND r.until <= :number)"""
        with self._database.read() as db:
            ids = listed(example_ids(db, version.dataset_id, [example]))
            bound = {"dataset": version.dataset_id, "ids": ids, "number": version.number}
            return next(iter(select_versions(db, where, bound)), None)

    def tag(self, version: Version, name: str) -> None:
        """Name a version. A tag that is on another version of the dataset moves here."""
        if checked_name("tag", name) == LATEST or NUMBER.fullmatch(name):
            raise InvalidInputError(f"{name!r} already names a version. Choose another tag.")
        with self._database.write() as db:
            db.execute(
                "REPLACE INTO dataset_tags SELECT id, ?, ? FROM datasets WHERE id = ?",
                (name, version.number, version.dataset_id),
            )

    def untag(self, dataset_id: int, name: str) -> None:
        with self._database.write() as db:
            query = "DELETE FROM dataset_tags WHERE dataset_id = ? AND name = ?"
            if not db.execute(query, (dataset_id, name)).rowcount:
                raise NotFoundError(f"The dataset has no tag {name!r}.")

    def diff(
        self, old: Version | None, new: Version, after: int = 0, limit: int | None = None
    ) -> Diff:
        """Compare two versions, and list the differences of the examples with an id above `after`.

        Without an old version, everything counts as added.
        """
        with self._database.read() as db:
            added, updated, removed = _changed(
                db, new.dataset_id, old.number if old else 0, new.number
            )
        changed = sorted(added | updated | removed)
        ids = changed[bisect_right(changed, after) :][:limit]
        was, now = (
            {e.id: e for e in self._examples.page(version, ExampleSelection(ids=ids))}
            if version
            else {}
            for version in (old, new)
        )
        differences = [Difference(i, was.get(i), now.get(i)) for i in ids]
        return Diff(len(added), len(updated), len(removed), differences)

    def restore(
        self, version: Version, examples: Iterable[Ref] | None = None, by: WriteContext = ANONYMOUS
    ) -> Change:
        """A new version in which these examples, or all, are as they were. Links are kept."""
        dataset_id = version.dataset_id
        with self._database.write() as db:
            if examples is None:
                ids = set().union(*_changed(db, dataset_id, version.number, OPEN - 1))
            else:
                ids = set(example_ids(db, dataset_id, examples))
            return _revert(db, dataset_id, ids, version.number, f"Restored v{version.number}", by)

    def undo(self, version: Version, by: WriteContext = ANONYMOUS) -> Change:
        """A new version that takes back what this one did, and keeps what later ones did."""
        dataset_id, number = version.dataset_id, version.number
        with self._database.write() as db:
            ids = set().union(*_changed(db, dataset_id, number - 1, number))
            if any(ids & later for later in _changed(db, dataset_id, number, OPEN - 1)):
                raise ConflictError(
                    f"v{number} cannot be undone: a later version changed the same examples. "
                    "Undo that one first, or restore a version."
                )
            return _revert(db, dataset_id, ids, number - 1, f"Undid v{number}", by)

    def erase(self, ids: Collection[int]) -> int:
        """Remove examples from every version, with their links and whatever refers to them.

        This is the one exception to versions never changing. Returns how many there were.
        """
        chosen = f"SELECT dataset_id, id FROM dataset_examples WHERE id IN {each('ids')}"
        with self._database.write() as db:
            pairs = [tuple(row) for row in db.execute(chosen, {"ids": listed(ids)})]
            ranges = db.execute(
                f"""SELECT count(*), r.dataset_id, since, until FROM ({chosen}) AS e
                    CROSS JOIN {REVISIONS} ON r.dataset_id = e.dataset_id AND r.example_id = e.id
                    GROUP BY r.dataset_id, since, until""",
                {"ids": listed(ids)},
            )
            db.executemany(
                """UPDATE dataset_versions SET example_count = example_count - ?
                   WHERE dataset_id = ? AND number >= ? AND number < ?""",
                map(tuple, ranges.fetchall()),
            )
            texts = db.execute(
                f"""SELECT input, output, metadata FROM ({chosen}) AS e CROSS JOIN {REVISIONS}
                    ON r.dataset_id = e.dataset_id AND r.example_id = e.id""",
                {"ids": listed(ids)},
            )
            erase_texts(db, chain.from_iterable(texts))
            db.executemany(
                f"DELETE FROM {REVISIONS} WHERE dataset_id = ? AND example_id = ?", pairs
            )
            db.executemany("DELETE FROM dataset_examples WHERE dataset_id = ? AND id = ?", pairs)
            return len(pairs)


def _changed(
    db: sqlite3.Connection, dataset_id: int, old: int, new: int
) -> tuple[set[int], set[int], set[int]]:
    """The examples added, updated and removed from one version number to another."""

    def only_in(number: int, other: int) -> dict[int, int]:
        rows = db.execute(
            f"""SELECT example_id, rowid FROM {REVISIONS}
                WHERE {IN_VERSION} AND (since > :other OR until <= :other)""",
            {"dataset": dataset_id, "number": number, "other": other},
        )
        return dict(rows.fetchall())

    was, now = only_in(old, new), only_in(new, old)
    # An example that was changed and changed back has two equal revisions.
    both = sorted(was.keys() & now.keys())
    sides = (revisions_at(db, [side[i] for i in both]) for side in (was, now))
    updated = {i for i, a, b in zip(both, *sides, strict=True) if changed_fields(a, b)}
    return now.keys() - was.keys(), updated, was.keys() - now.keys()


def _revert(
    db: sqlite3.Connection,
    dataset_id: int,
    ids: set[int],
    number: int,
    description: str,
    by: WriteContext,
) -> Change:
    check_unchanged(db, by.base, ids)
    writer = VersionWriter(db, dataset_id)
    writer.revert(ids, number)
    return writer.commit(description, by.author)
