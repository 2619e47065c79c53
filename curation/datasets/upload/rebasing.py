"""Merges a re-uploaded export, so that it does not undo changes made since it was exported.

This is a three-way merge of the exported version, the file and the latest version, cell by cell.
"""

import re
import sqlite3
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from curation.datasets.content import canonical, input_hash, json_text
from curation.datasets.model import Content
from curation.datasets.revisions import Head, heads
from curation.datasets.upload.rows import UploadRow
from curation.datasets.versions import select_versions

T = TypeVar("T")

_STAMP = re.compile(r"v([0-9]{1,9})-")


class ClashError(Exception):
    """The file and the dataset have changed the same cell, which the message names."""


def exported_examples(
    db: sqlite3.Connection, dataset_id: int, rows: Sequence[UploadRow], matches: Mapping[int, int]
) -> dict[int, Head]:
    """By the place of a row, its example as it was exported. Other datasets' exports have none."""
    places: dict[str, list[int]] = {}
    for place in matches:
        places.setdefault(rows[place].exported_from or "", []).append(place)
    exported: dict[int, Head] = {}
    for stamp, stamped in places.items():
        if not (numbered := _STAMP.match(stamp)):
            continue
        bound = {"dataset": dataset_id, "number": int(numbered[1])}
        for version in select_versions(db, "dataset_id = :dataset AND number = :number", bound):
            ids = [matches[place] for place in stamped] if version.stamp == stamp else []
            then = heads(db, dataset_id, ids, version.number)
            exported |= {p: then[matches[p]] for p in stamped if matches[p] in then}
    return exported


def rebased(exported: Content, edited: Content, latest: Head) -> Content:
    """The latest content, with the cells that differ between `exported` and `edited` put in."""
    now = latest.content
    if latest.removal:
        raise ClashError(f"the example, which was {latest.removal}")
    input_json = _section("input", exported.input_json, edited.input_json, now.input_json)
    if exported.review is None:
        output_json = _section("output", exported.output_json, edited.output_json, now.output_json)
    else:  # Two reviewers' answers are never mixed.
        output_json = _cell("the output", exported.output_json, edited.output_json, now.output_json)
    label = edited if output_json != now.output_json or now.review == exported.review else now
    return replace(
        now,
        key=edited.key or now.key,
        input_json=input_json,
        input_hash=now.input_hash if input_json == now.input_json else _hash(input_json),
        output_json=output_json,
        metadata_json=_section(
            "metadata", exported.metadata_json, edited.metadata_json, now.metadata_json
        ),
        splits=_cell("the splits", exported.splits, edited.splits, now.splits),
        review=label.review,
    )


def _cell(name: str, exported: T, edited: T, latest: T) -> T:
    if edited in (exported, latest):
        return latest
    if latest == exported:
        return edited
    raise ClashError(name)


def _section(name: str, exported: str, edited: str, latest: str) -> str:
    if exported in (edited, latest):
        return latest if edited == exported else edited
    sides = [_cells(json) for json in (exported, edited, latest)]
    values = {
        key: _cell(f"{name}.{key}", *(side.get(key) for side in sides))
        for key in sides[2] | sides[1]
    }
    kept = {key: cell.value for key, cell in values.items() if cell is not None}
    return json_text(kept)


@dataclass(frozen=True)
class _JsonValue:
    """Compares as JSON does: key order is ignored, and 1 is not true."""

    spelling: bytes
    value: Any = field(compare=False)


def _cells(json: str) -> dict[str, _JsonValue]:
    values = msgspec.json.decode(json)
    return {key: _JsonValue(canonical(json_text(value)), value) for key, value in values.items()}


def _hash(input_json: str) -> str:
    return input_hash(msgspec.json.decode(input_json))
