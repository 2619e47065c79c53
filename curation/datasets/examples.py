"""Reading the examples of a version."""

import sqlite3
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from collector.errors import NotFoundError, not_found
from curation.contract.datasets import ExampleCounts, ReviewState
from curation.database import Database
from curation.datasets.blocks import BlockReader
from curation.datasets.model import REVIEWED, Example, Link, Ref, Version
from curation.datasets.revisions import (
    CONTENT,
    IN_VERSION,
    REMOVED_IN,
    REVISIONS,
    decode_splits,
    each,
    example_ids,
    listed,
    revisions_at,
)
from curation.datasets.search import search_condition

_CHUNK = 2_000
_SAMPLE = 50
_LINKS = "example_links WHERE example_id = r.example_id AND since <= :number AND role != 'cause'"
# A rejected example is in no later version, so it is shown as it was when it left. What an
# erasure leaves of one is a lone revision that was in no version, and is not shown.
_REJECTED = """r.dataset_id = :dataset AND r.removal = 'rejected' AND r.until <= :number
    AND (r.since < r.until OR EXISTS (SELECT 1 FROM example_revisions INDEXED BY revisions_in_order
        WHERE dataset_id = :dataset AND example_id = r.example_id AND since < r.since))
    AND NOT EXISTS (SELECT 1 FROM example_revisions
        INDEXED BY revisions_in_order
        WHERE dataset_id = :dataset AND example_id = r.example_id
          AND since > r.since AND since <= :number)"""

_AS_REJECTED = CONTENT.replace("r.review,", "'rejected',").replace(
    "r.reviewed_by",
    f"(SELECT author FROM dataset_versions WHERE dataset_id = :dataset AND number = {REMOVED_IN})",
)


@dataclass(frozen=True)
class ExampleSelection:
    """Chooses some of a version's examples. All of the conditions must hold."""

    splits: Collection[str] = ()
    """Those in any of these. `reviewed` narrows the choice instead of widening it."""
    review: ReviewState | None = None
    search: str = ""
    """Text in the id, or in a value of the input, output or metadata, in any letter case."""
    ids: Collection[int] | None = None


EVERYTHING = ExampleSelection()


class Examples:
    """Reads the examples of a version, in the order in which they were made."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def page(
        self,
        version: Version,
        selection: ExampleSelection = EVERYTHING,
        after: int = 0,
        limit: int = -1,
    ) -> list[Example]:
        """Read the selected examples with an id above `after`, by default all of them."""
        with self._database.read() as db:
            where, bound = _condition(db, version, selection)
            # Given a range as well as a list of ids, SQLite would scan the range.
            where += f" AND {'' if selection.ids is None else '+'}r.example_id > :after"
            columns = _AS_REJECTED if selection.review == "rejected" else CONTENT
            rows = db.execute(
                f"""SELECT {columns}, r.example_id, r.created_at,
                        k.span_id, k.trace_id, k.project,
                        CASE WHEN k.rowid IS NULL THEN 0 ELSE (SELECT count(*) FROM {_LINKS}) END
                    FROM {REVISIONS} LEFT JOIN example_links AS k
                        ON k.rowid = (SELECT rowid FROM {_LINKS} ORDER BY since, rowid LIMIT 1)
                    WHERE {where} ORDER BY r.example_id LIMIT :limit""",
                bound | {"after": after, "limit": limit},
            )
            rows.row_factory = None
            blocks = BlockReader(db)
            return [_example(row, blocks) for row in rows]

    def stream(
        self, version: Version, selection: ExampleSelection = EVERYTHING
    ) -> Iterator[list[Example]]:
        """Read the examples in chunks.

        Versions never change, so no transaction has to stay open.
        """
        after = 0
        while chunk := self.page(version, selection, after, _CHUNK):
            yield chunk
            after = chunk[-1].id

    def get(self, version: Version, ref: Ref) -> Example:
        """Read one example. A rejected one is found too, so that it can be seen and reopened."""
        with self._database.read() as db:
            ids = example_ids(db, version.dataset_id, [ref])
        for selection in (ExampleSelection(ids=ids), ExampleSelection(ids=ids, review="rejected")):
            for example in self.page(version, selection):
                return example
        raise NotFoundError(f"Version {version.number} of the dataset does not hold that example.")

    def ids(
        self,
        version: Version,
        selection: ExampleSelection = EVERYTHING,
        offset: int = 0,
        limit: int = -1,
        after: int = 0,
    ) -> list[int]:
        with self._database.read() as db:
            where, bound = _condition(db, version, selection)
            rows = db.execute(
                f"""SELECT r.example_id FROM {REVISIONS} WHERE {where}
                    {"AND r.example_id > :after" if after else ""}
                    ORDER BY r.example_id LIMIT :limit OFFSET :offset""",
                bound | {"offset": offset, "after": after, "limit": limit},
            )
            return [row[0] for row in rows]

    def neighbours(
        self, version: Version, selection: ExampleSelection, example_id: int
    ) -> tuple[int | None, int | None]:
        """The selected examples just before and after this one, which need not be selected."""
        with self._database.read() as db:
            where, bound = _condition(db, version, selection)
            nearest = f"SELECT r.example_id FROM {REVISIONS} WHERE {where} AND r.example_id"
            before, after = db.execute(
                f"""SELECT ({nearest} < :id ORDER BY r.example_id DESC LIMIT 1),
                           ({nearest} > :id ORDER BY r.example_id LIMIT 1)""",
                bound | {"id": example_id},
            ).fetchone()
            return before, after

    def count(self, version: Version, selection: ExampleSelection = EVERYTHING) -> int:
        with self._database.read() as db:
            where, bound = _condition(db, version, selection)
            query = f"SELECT count(*) FROM {REVISIONS} WHERE {where}"
            return int(db.execute(query, bound).fetchone()[0])

    def contains(self, version: Version, example_id: int, splits: Collection[str] = ()) -> bool:
        return self.count(version, ExampleSelection(splits, ids=[example_id])) > 0

    def check_splits(self, version: Version, names: Iterable[str]) -> None:
        """Raises `NotFoundError` for a split that no example had up to this version."""
        if wanted := set(names) - {REVIEWED}:
            with self._database.read() as db:
                rows = db.execute(
                    f"SELECT DISTINCT splits FROM {REVISIONS} WHERE dataset_id = ? AND since <= ?",
                    (version.dataset_id, version.number),
                )
                known = {name for (splits,) in rows for name in decode_splits(splits)}
            for name in sorted(wanted - known):
                raise not_found("split", name, [*known, REVIEWED])

    def summary(self, version: Version) -> ExampleCounts:
        splits: Counter[str] = Counter()
        review: dict[ReviewState, int] = {"needs_review": 0, "accepted": 0, "corrected": 0}
        with self._database.read() as db:
            for names, state, count in db.execute(
                f"""SELECT splits, review, count(*) FROM {REVISIONS}
                    WHERE {IN_VERSION} GROUP BY splits, review""",
                {"dataset": version.dataset_id, "number": version.number},
            ):
                splits.update(dict.fromkeys(decode_splits(names), count))
                if state:
                    review[state] += count
        review["rejected"] = self.count(version, ExampleSelection(review="rejected"))
        return {"splits": dict(sorted(splits.items())), "review": review}

    def keys(self, version: Version) -> dict[str, list[str]]:
        """The keys that the first examples have in each section."""
        first = self.page(version, limit=_SAMPLE)
        return {
            section: list({key: None for e in first for key in getattr(e, section)})
            for section in ("input", "output", "metadata")
        }

    def same_in_both(self, first: Version, second: Version) -> set[int]:
        """The examples whose input, output and metadata are equal in two versions of a dataset."""
        with self._database.read() as db:
            rows = db.execute(
                f"""SELECT r.example_id, r.rowid, s.rowid, r.since = s.since
                        OR (r.input, r.output, r.metadata) = (s.input, s.output, s.metadata)
                    FROM {REVISIONS} CROSS JOIN example_revisions AS s INDEXED BY revisions_in_order
                    WHERE {IN_VERSION} AND s.dataset_id = :other AND s.example_id = r.example_id
                      AND s.since <= :second AND s.until > :second""",
                {"dataset": first.dataset_id, "number": first.number}
                | {"other": second.dataset_id, "second": second.number},
            ).fetchall()
            # Equal texts can be stored in two places, so the others are compared as text.
            unsure = [row for row in rows if not row[3]]
            sides = (revisions_at(db, [row[side] for row in unsure]) for side in (1, 2))
            equal = (row for row, a, b in zip(unsure, *sides, strict=True) if a.texts == b.texts)
            return {row[0] for row in rows if row[3]} | {row[0] for row in equal}


def _example(row: tuple[Any, ...], blocks: BlockReader) -> Example:
    key, digest, review, splits, i, o, m, by, example_id, time, span, trace, project, spans = row
    text = blocks.text
    return Example(
        *(key, digest, review, decode_splits(splits), text(i), text(o), text(m), by),
        id=example_id,
        updated_at=time,
        source=Link(span, trace, project) if span else None,
        span_count=spans,
    )


def _condition(
    db: sqlite3.Connection, version: Version, selection: ExampleSelection
) -> tuple[str, dict[str, Any]]:
    conditions = [_REJECTED if selection.review == "rejected" else IN_VERSION]
    bound: dict[str, Any] = {"dataset": version.dataset_id, "number": version.number}
    if selection.review not in (None, "rejected"):
        conditions.append("r.review = :review")
        bound["review"] = selection.review
    if REVIEWED in selection.splits:
        conditions.append("r.review IS NOT 'needs_review'")
    if named := set(selection.splits) - {REVIEWED}:
        conditions.append(f"EXISTS (SELECT 1 FROM json_each(r.splits) WHERE value IN {each('s')})")
        bound["s"] = listed(named)
    if selection.ids is not None:
        conditions.append(f"r.example_id IN {each('ids')}")
        bound["ids"] = listed(selection.ids)
    if selection.search:
        condition, searched = search_condition(db, selection.search)
        conditions.append(condition)
        bound |= searched
    return " AND ".join(conditions), bound
