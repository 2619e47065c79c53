"""Stores reviewers' opinions and notes, and the share of a dataset that gets two opinions."""

import hashlib
import sqlite3
import time
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

from curation.datasets.revisions import OPEN, REVISIONS, each, listed
from curation.review.decisions import Decision

# An edit or an upload can give an example its label while opinions on it are still open.
_IS_OPEN = f"""e.is_opinion AND e.settled_in IS NULL AND EXISTS (SELECT 1 FROM {REVISIONS}
    WHERE r.dataset_id = e.dataset_id AND r.example_id = e.example_id
      AND r.until = {OPEN} AND r.review = 'needs_review')"""


class Opinion(NamedTuple):
    reviewer: str
    decision: Decision


class StoredEntry(NamedTuple):
    reviewer: str | None
    created_at: int
    decision: Decision | None
    note: str | None
    is_open: bool


class NewEntry(NamedTuple):
    example_id: int
    reviewer: str | None
    decision: Decision | None
    note: str | None
    is_opinion: bool = False
    made_version: int | None = None


class ReviewEntries:
    """One dataset's entries, inside a transaction."""

    def __init__(self, db: sqlite3.Connection, dataset_id: int) -> None:
        self._db, self._dataset_id = db, dataset_id

    def share(self) -> float:
        query = "SELECT second_opinion_share FROM review_settings WHERE dataset_id = ?"
        return float((self._db.execute(query, [self._dataset_id]).fetchone() or [0])[0])

    def set_share(self, share: float) -> None:
        self._db.execute("REPLACE INTO review_settings VALUES (?, ?)", (self._dataset_id, share))

    def add(self, entries: Iterable[NewEntry]) -> None:
        now = time.time_ns()
        self._db.executemany(
            f"INSERT INTO review_entries VALUES (NULL, {self._dataset_id}, ?, ?, {now}, "
            "?, ?, ?, ?, ?, NULL)",
            (
                (example_id, reviewer, said and said.kind, said and said.output_json, *rest)
                for example_id, reviewer, said, *rest in entries
            ),
        )

    def open_opinions(self) -> dict[int, list[Opinion]]:
        """By example: one opinion while it waits for a second, and two if they differ."""
        return dict(self._rounds(_IS_OPEN))

    def pairs(self) -> list[list[Opinion]]:
        """Both opinions, each time that an example has had two."""
        return [opinions for _, opinions in self._rounds("e.is_opinion") if len(opinions) == 2]

    def of_example(self, example_id: int, viewer: str | None) -> list[StoredEntry]:
        """Oldest first, but nothing by a colleague whose opinion still waits for a second."""
        rows = self._db.execute(
            f"""SELECT *, {_IS_OPEN} AS is_open FROM review_entries AS e
                WHERE example_id = ? ORDER BY id""",
            [example_id],
        ).fetchall()
        waiting = [row["reviewer"] for row in rows if row["is_open"]]
        hidden = set(waiting) - {viewer} if len(waiting) == 1 else set()
        return [
            StoredEntry(
                row["reviewer"],
                row["created_at"],
                row["decision"] and Decision(row["decision"], row["output"]),
                row["note"],
                bool(row["is_open"]),
            )
            for row in rows
            if row["reviewer"] not in hidden
        ]

    def settle(self, example_ids: Iterable[int], number: int) -> None:
        self._db.execute(
            f"""UPDATE review_entries SET settled_in = :number
                WHERE example_id IN {each("ids")} AND is_opinion AND settled_in IS NULL""",
            {"ids": listed(example_ids), "number": number},
        )

    def supersede(self, example_ids: Iterable[int], reviewer: str | None) -> None:
        """A reviewer's open opinions no longer count. They stay on record, with their text."""
        self._db.execute(
            f"""UPDATE review_entries AS e SET is_opinion = 0
                WHERE example_id IN {each("ids")} AND reviewer = :reviewer AND {_IS_OPEN}""",
            {"ids": listed(example_ids), "reviewer": reviewer},
        )

    def withdraw(self, example_id: int, reviewer: str | None) -> bool:
        """Take back a reviewer's open opinion. Returns whether there was one."""
        found = self._db.execute(
            f"""SELECT id FROM review_entries AS e
                WHERE example_id = ? AND reviewer = ? AND {_IS_OPEN}""",
            [example_id, reviewer],
        ).fetchone()
        if found:
            self._take_back("id = ?", found["id"])
        return found is not None

    def undo(self, number: int) -> None:
        """Take back the decisions that made a version, and open the opinions that it settled."""
        self._take_back("dataset_id = ? AND made_version = ?", self._dataset_id, number)
        self._db.execute(
            """UPDATE review_entries SET settled_in = NULL
               WHERE dataset_id = ? AND is_opinion AND settled_in = ?""",
            [self._dataset_id, number],
        )

    def _take_back(self, condition: str, *values: int) -> None:
        """Delete decisions, but keep the notes that came with them."""
        self._db.execute(f"DELETE FROM review_entries WHERE {condition} AND note IS NULL", values)
        self._db.execute(
            f"""UPDATE review_entries SET decision = NULL, output = NULL, is_opinion = 0,
                made_version = NULL, settled_in = NULL WHERE {condition}""",
            values,
        )

    def _rounds(self, condition: str) -> Iterator[tuple[int, list[Opinion]]]:
        """Opinions, grouped by their example and by the version that settled them."""
        rows = self._db.execute(
            f"""SELECT example_id, settled_in, reviewer, decision, output FROM review_entries AS e
                WHERE dataset_id = ? AND {condition} ORDER BY example_id, settled_in, reviewer""",
            [self._dataset_id],
        )
        for (example_id, _), group in groupby(rows, lambda row: (row[0], row[1])):
            yield example_id, [Opinion(row[2], Decision(row[3], row[4])) for row in group]


def needs_two_opinions(example_id: int, share: float) -> bool:
    """A fixed pseudo-random draw, so that raising the share keeps the examples that were in it."""
    draw = int.from_bytes(hashlib.blake2b(b"%d" % example_id, digest_size=4).digest())
    return draw < share * 2**32
