"""Merges a re-uploaded export, so that it does not undo changes made since it was exported.

This is a three-way merge of the exported version, the file and the latest version, cell by cell.
"""

import re
import sqlite3
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any, NamedTuple, TypeVar

import msgspec
from msgspec.structs import replace

from curation.datasets.content import canonical, input_hash, json_text
from curation.datasets.model import Content
from curation.datasets.revisions import Head, heads
from curation.datasets.upload.earlier import Update
from curation.datasets.upload.rows import UploadRow
from curation.datasets.versions import select_versions

T = TypeVar("T")

_STAMP = re.compile(r"v([0-9]{1,9})-")


class ClashError(Exception):
    """The file and the dataset have changed the same cell, which the message names."""


class Exported(NamedTuple):
    number: int
    """Of the version."""
    head: Head


def exported_examples(
    db: sqlite3.Connection, dataset_id: int, rows: Sequence[UploadRow], matches: Mapping[int, int]
) -> dict[int, Exported]:
    """By the place of a row, its example as it was exported. Other datasets' exports have none."""
    places: dict[str, list[int]] = {}
    for place in matches:
        places.setdefault(rows[place].exported_from or "", []).append(place)
    exported: dict[int, Exported] = {}
    for stamp, stamped in places.items():
        if not (numbered := _STAMP.match(stamp)):
            continue
        bound = {"dataset": dataset_id, "number": int(numbered[1])}
        for version in select_versions(db, "dataset_id = :dataset AND number = :number", bound):
            ids = [matches[place] for place in stamped] if version.stamp == stamp else []
            then = heads(db, dataset_id, ids, version.number)
            exported |= {
                p: Exported(version.number, then[matches[p]]) for p in stamped if matches[p] in then
            }
    return exported


def rebased(
    exported: Content, edited: Content, latest: Head, own: Sequence[Update] = ()
) -> Content:
    """The latest content, with the cells that differ between `exported` and `edited` put in.

    `own` is what the file's author has uploaded since the export, which is no one else's change.
    """
    now = latest.content
    sides = _Sides(exported, edited, now, own)
    if latest.removal:
        raise ClashError(f"the example, which was {latest.removal}")
    input_json = sides.section("input", lambda c: c.input_json)
    if exported.review is None:
        output_json = sides.section("output", lambda c: c.output_json)
    else:  # Two reviewers' answers are never mixed.
        output_json = sides.cell("the output", lambda c: c.output_json)
    label = edited if output_json != now.output_json or now.review == exported.review else now
    return replace(
        now,
        key=edited.key or now.key,
        input_json=input_json,
        input_hash=now.input_hash if input_json == now.input_json else _hash(input_json),
        output_json=output_json,
        metadata_json=sides.section("metadata", lambda c: c.metadata_json),
        splits=sides.cell("the splits", lambda c: c.splits),
        review=label.review,
    )


def check_rejectable(exported: Content, latest: Content, own: Sequence[Update] = ()) -> None:
    """A file cannot reject an example whose label someone else has changed since the export."""
    unchanged = (
        exported,
        *(update.after for update in own if _label(update.before) != _label(update.after)),
    )
    if _label(latest) not in map(_label, unchanged):
        raise ClashError("the review")


def _label(content: Content) -> tuple[str | None, str]:
    return content.review, content.output_json


@dataclass(frozen=True)
class _JsonValue:
    """Compares as JSON does: key order is ignored, and 1 is not true."""

    spelling: bytes
    value: Any = field(compare=False)


@dataclass(frozen=True)
class _Sides:
    exported: Content
    edited: Content
    latest: Content
    own: Sequence[Update]

    def cell(self, name: str, read: Callable[[Content], T]) -> T:
        exported, edited, latest = map(read, (self.exported, self.edited, self.latest))
        if edited in (exported, latest):
            return latest
        uploaded = [read(after) for before, after in self.own if read(before) != read(after)]
        if latest == exported or latest in uploaded:
            return edited
        if edited in uploaded:  # Someone has changed it since, and the file says nothing new.
            return latest
        raise ClashError(name)

    def section(self, name: str, read: Callable[[Content], str]) -> str:
        exported, edited, latest = map(read, (self.exported, self.edited, self.latest))
        if exported in (edited, latest):
            return latest if edited == exported else edited
        cells, kept = cache(_cells), {}

        def value_at(key: str, content: Content) -> _JsonValue | None:
            return cells(read(content)).get(key)

        for key in cells(latest) | cells(edited):
            if cell := self.cell(f"{name}.{key}", partial(value_at, key)):
                kept[key] = cell.value
        return json_text(kept)


def _cells(json: str) -> dict[str, _JsonValue]:
    values = msgspec.json.decode(json)
    return {key: _JsonValue(canonical(json_text(value)), value) for key, value in values.items()}


def _hash(input_json: str) -> str:
    return input_hash(msgspec.json.decode(input_json))
