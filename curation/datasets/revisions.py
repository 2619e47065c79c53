"""The SQL that the dataset services share for finding revisions."""

import functools
import sqlite3
from collections.abc import Iterable, Iterator
from typing import Any, Literal, NamedTuple

import msgspec

from collector.errors import NotFoundError
from curation.datasets.blocks import BlockReader
from curation.datasets.model import Content, Ref, Removal

OPEN = 2**31 - 1
"""The `until` of a revision that is in the latest version."""

REVISIONS = "example_revisions AS r INDEXED BY revisions_in_order"
IN_VERSION = "r.dataset_id = :dataset AND r.since <= :number AND r.until > :number"
CONTENT = "r.key, r.input_hash, r.review, r.splits, r.input, r.output, r.metadata, r.reviewed_by"
REMOVED_IN = """iif(r.since < r.until, r.until, (SELECT number FROM dataset_versions
    WHERE dataset_id = r.dataset_id AND created_at = r.created_at))"""
"""The number of the version in which someone removed the example. See `VersionWriter.revert`."""


class Head(NamedTuple):
    """An example's newest revision up to some version."""

    content: Content
    removal: Removal | None
    """Why that version does not hold the example. None if it does."""


def each(parameter: str) -> str:
    """The right side of an `IN` over a list of any length, bound with `listed`."""
    return f"(SELECT value FROM json_each(:{parameter}))"


def listed(values: Iterable[Any]) -> str:
    return msgspec.json.encode(list(values)).decode()


@functools.lru_cache(1024)
def decode_splits(text: str) -> tuple[str, ...]:
    return tuple(msgspec.json.decode(text))


HEAD_ROWS = f"""(SELECT place FROM (SELECT rowid AS place, max(since) FROM {REVISIONS}
    WHERE dataset_id = :dataset AND example_id IN {each("ids")} AND since <= :number
    GROUP BY example_id))"""
"""The rowids of some examples' heads. SQLite takes them from the rows that have the maximum."""


def heads(
    db: sqlite3.Connection, dataset_id: int, example_ids: Iterable[int], number: int = OPEN - 1
) -> dict[int, Head]:
    """Read examples as they stood in version `number`. Those made after it are left out."""
    rows = db.execute(
        f"""SELECT example_id, CASE WHEN until <= :number THEN removal END, {CONTENT}
            FROM example_revisions AS r WHERE rowid IN {HEAD_ROWS}""",
        {"dataset": dataset_id, "ids": listed(example_ids), "number": number},
    )
    text = BlockReader(db).text
    return {
        example_id: Head(
            Content(key, digest, review, decode_splits(splits), text(i), text(o), text(m), by),
            removal,
        )
        for example_id, removal, key, digest, review, splits, i, o, m, by in rows
    }


def revisions_at(db: sqlite3.Connection, rowids: Iterable[int]) -> Iterator[Content]:
    """Read the revisions in these rows, in the order given."""
    rows = db.execute(
        f"""SELECT {CONTENT} FROM json_each(?) AS wanted
            CROSS JOIN example_revisions AS r ON r.rowid = wanted.value""",
        [listed(rowids)],
    )
    text = BlockReader(db).text
    for key, digest, review, splits, i, o, m, by in rows:
        yield Content(key, digest, review, decode_splits(splits), text(i), text(o), text(m), by)


def present_ids(db: sqlite3.Connection, dataset_id: int) -> list[int]:
    """The examples of the latest version."""
    query = f"SELECT example_id FROM {REVISIONS} WHERE dataset_id = ? AND until = {OPEN}"
    return [row[0] for row in db.execute(query, [dataset_id])]


def removals(
    db: sqlite3.Connection, dataset_id: int, example_ids: Iterable[int]
) -> dict[int, Removal]:
    """Find which of the examples the latest version lacks, and why, without reading content."""
    rows = db.execute(
        f"""SELECT example_id, removal, max(since) FROM {REVISIONS}
            WHERE dataset_id = :dataset AND example_id IN {each("ids")} GROUP BY example_id""",
        {"dataset": dataset_id, "ids": listed(example_ids)},
    )
    return {example_id: removal for example_id, removal, _ in rows if removal}


def ever_had(
    db: sqlite3.Connection,
    dataset_id: int,
    column: Literal["key", "input_hash"],
    values: Iterable[str],
) -> dict[str, list[int]]:
    """For each key or input hash, find the examples that have or once had it, oldest first."""
    index = "revisions_by_key" if column == "key" else "revisions_by_input"
    rows = db.execute(
        f"""SELECT DISTINCT r.{column}, example_id
            FROM json_each(:values) AS wanted CROSS JOIN example_revisions AS r INDEXED BY {index}
            WHERE dataset_id = :dataset AND r.{column} = wanted.value ORDER BY example_id""",
        {"dataset": dataset_id, "values": listed(values)},
    )
    found: dict[str, list[int]] = {}
    for value, example_id in rows:
        found.setdefault(value, []).append(example_id)
    return found


def known_examples(db: sqlite3.Connection, dataset_id: int, refs: Iterable[Ref]) -> dict[Ref, int]:
    """Look up examples by id or key, removed ones too. Unknown ones are left out."""
    refs = list(refs)
    by_key = ever_had(db, dataset_id, "key", (ref for ref in refs if isinstance(ref, str)))
    rows = db.execute(
        f"SELECT id FROM dataset_examples WHERE id IN {each('ids')} AND +dataset_id = :dataset",
        {"dataset": dataset_id, "ids": listed(ref for ref in refs if isinstance(ref, int))},
    )
    known: dict[Ref, int] = {key: ids[0] for key, ids in by_key.items()}
    return known | {row["id"]: row["id"] for row in rows}


def example_ids(db: sqlite3.Connection, dataset_id: int, refs: Iterable[Ref]) -> list[int]:
    """Look up examples in the order given. Raises `NotFoundError` for an unknown one."""
    refs = list(refs)
    known = known_examples(db, dataset_id, refs)
    for ref in refs:
        if ref not in known:
            raise NotFoundError(f"The dataset has no example {ref!r}.")
    return [known[ref] for ref in refs]
