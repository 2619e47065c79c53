"""Merging uploaded rows into a dataset: which example a row stands for, and what it changes."""

import sqlite3
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from itertools import chain
from typing import Any, Literal, NamedTuple

from msgspec.structs import replace

from collector.errors import InvalidInputError
from curation.datasets.content import canonical, input_hash, is_blank, json_text
from curation.datasets.links import ever_linked
from curation.datasets.model import Content, Link, Removal
from curation.datasets.review import accepted, with_output
from curation.datasets.revisions import OPEN, REVISIONS, ever_had, heads, known_examples
from curation.datasets.versions import Draft

Action = Literal["create", "append", "update"]
"""`create` refuses a name that is in use. `update` also deletes examples that no row matches."""


class Row(NamedTuple):
    number: int
    """Where its author finds it, for messages."""
    content: Content
    span_id: str | None = None
    example_id: int | None = None
    """Set in place of the content's key when the row's id is one that the server made."""
    has_splits: bool = False
    """The upload has a column for splits, even if this row's cell is blank."""


def merge(
    db: sqlite3.Connection,
    dataset_id: int,
    draft: Draft,
    rows: Sequence[Row],
    links: Mapping[str, Link],
    replace_all: bool,
) -> int:
    """Returns how many rows were left out because their example is rejected."""
    matching = _Matching(db, dataset_id, rows)
    results: dict[int, tuple[Row, Content | Removal]] = {}
    skipped = 0
    for place, row in enumerate(rows):
        example_id = matching.examples.get(place)
        head = matching.heads.get(example_id or 0)
        if (head.removal if head else row.content.review) == "rejected":
            skipped += 1
            continue
        if example_id is None or head is None:
            example_id = draft.add(_as_new(row.content))
        else:
            result = _merged(head.content, row, replace_all)
            if example_id in results:
                result = _reconciled(head.content, *results[example_id], row, result)
            results[example_id] = row, result
        if row.span_id and example_id not in matching.linked.get(row.span_id, ()):
            draft.link(example_id, links[row.span_id])
            matching.linked.setdefault(row.span_id, set()).add(example_id)
    for example_id, (_, result) in results.items():
        draft.move(example_id, matching.heads[example_id], result)
    if replace_all:
        query = f"SELECT example_id FROM {REVISIONS} WHERE dataset_id = ? AND until = {OPEN}"
        for (example_id,) in db.execute(query, [dataset_id]):
            if example_id not in results:
                draft.remove(example_id, "replaced")
    return skipped


class _Matching:
    """Pairs rows with examples, surest evidence first. Equal rows pair off with equal examples."""

    def __init__(self, db: sqlite3.Connection, dataset_id: int, rows: Sequence[Row]) -> None:
        self._rows = rows
        self.examples: dict[int, int] = {}
        """By the place of a row, the id of its example."""
        self._match_ids(db, dataset_id)

        self.linked = ever_linked(db, dataset_id, {row.span_id for row in rows if row.span_id})
        hashes = {row.content.input_hash for row in rows if row.content.key is None}
        by_input = ever_had(db, dataset_id, "input_hash", hashes)
        ids = set(chain(self.examples.values(), *self.linked.values(), *by_input.values()))
        self.heads = heads(db, dataset_id, ids)
        self._match_spans()
        self._match_content()

    def _match_ids(self, db: sqlite3.Connection, dataset_id: int) -> None:
        refs = [row.example_id or row.content.key for row in self._rows]
        known = known_examples(db, dataset_id, filter(None, refs))
        seen: dict[Hashable, Row] = {}
        for place, (row, ref) in enumerate(zip(self._rows, refs, strict=True)):
            if ref is None:
                continue
            first = seen.setdefault(known.get(ref, ref), row)
            if first is not row:
                shown = f" {ref!r}" if isinstance(ref, str) else ""
                raise InvalidInputError(
                    f"Rows {first.number} and {row.number} have the same example id{shown}."
                )
            if ref in known:
                self.examples[place] = known[ref]

    def _match_spans(self) -> None:
        # A promoted example's recorded hash is that of its input before masking. Either will do.
        hashes = {
            i: {head.content.input_hash, input_hash(head.content.input)}
            for i in set().union(*self.linked.values())
            if (head := self.heads[i]).removal in (None, "rejected")
        }
        links = [
            ((span, digest), i)
            for span, ids in self.linked.items()
            for i in sorted(ids)
            for digest in hashes.get(i, ())
        ]
        by_id = set(self.examples.values())
        self._pair(
            (((link, _whole(self.heads[i].content)), i) for link, i in links),
            lambda row: (
                row.span_id and ((row.span_id, row.content.input_hash), _whole(row.content))
            ),
        )
        self._pair(links, lambda row: (row.span_id, row.content.input_hash))
        # An example with several spans can have a row for each of them.
        served = {(self._rows[place].span_id, i) for place, i in self.examples.items()}
        shared = {link: i for link, i in links if (link[0], i) not in served}
        for place, row in enumerate(self._rows):
            link = (row.span_id or "", row.content.input_hash)
            if link in shared and (row.content.key is None or shared[link] not in by_id):
                self.examples.setdefault(place, shared[link])

    def _match_content(self) -> None:
        present = {i: head.content for i, head in sorted(self.heads.items()) if not head.removal}

        def pair(
            example_key: Callable[[Content], Hashable], row_key: Callable[[Content], Hashable]
        ) -> None:
            self._pair(
                ((example_key(content), i) for i, content in present.items()),
                lambda row: not (row.content.key or row.span_id) and row_key(row.content),
            )

        self._pair(
            ((_whole(content), i) for i, content in present.items()),
            lambda row: row.content.key is None and _whole(row.content),
        )
        # Labels for examples that wait for one, and then blank rows for labelled examples.
        pair(lambda c: c.review == "needs_review" and canonical(c.input_json), _input_if_labelled)
        pair(lambda c: is_blank(c.output) and _but_output(c), _but_output)
        pair(_but_output, lambda c: is_blank(c.output) and _but_output(c))

    def _pair(
        self, examples: Iterable[tuple[Hashable, int]], row_key: Callable[[Row], Hashable]
    ) -> None:
        """Give each unmatched row an unmatched example with its key. False keys match nothing."""
        if len(self.examples) == len(self._rows):
            return
        taken = set(self.examples.values())
        waiting: dict[Hashable, deque[int]] = {}
        for key, example_id in examples:
            if key and example_id not in taken:
                waiting.setdefault(key, deque()).append(example_id)
        for place, row in enumerate(self._rows if waiting else ()):
            queue = None if place in self.examples else waiting.get(row_key(row))
            while queue and place not in self.examples:
                if (example_id := queue.popleft()) not in taken:
                    taken.add(example_id)
                    self.examples[place] = example_id


def _whole(content: Content) -> Hashable:
    return _but_output(content), canonical(content.output_json)


def _but_output(content: Content) -> Hashable:
    return canonical(content.input_json), canonical(content.metadata_json)


def _input_if_labelled(content: Content) -> Hashable:
    return not is_blank(content.output) and canonical(content.input_json)


def _as_new(content: Content) -> Content:
    if content.review == "needs_review" and not is_blank(content.output):
        return replace(content, review="corrected")
    return content


def _merged(old: Content, row: Row, replace_all: bool) -> Content | Removal:
    new = row.content
    if new.review == "rejected":
        return "rejected"
    merged = replace(old, key=new.key or old.key)
    if not _same(new.input_json, old.input_json):
        merged = replace(merged, input_json=new.input_json, input_hash=new.input_hash)
    if new.metadata_json != old.metadata_json:
        metadata = new.metadata_json if replace_all else json_text(old.metadata | new.metadata)
        if not _same(metadata, old.metadata_json):
            merged = replace(merged, metadata_json=metadata)
    if new.splits or (replace_all and row.has_splits):
        merged = replace(merged, splits=new.splits)
    if new.output_json != old.output_json:
        merged = with_output(merged, json_text(_keeping_labels(old.output, new.output)))
    return accepted(merged) if (old.review, new.review) == ("needs_review", "accepted") else merged


def _keeping_labels(old: Any, new: Any) -> Any:
    """The new value, but a blank in it never replaces something that was filled in."""
    if is_blank(new):
        return old if new == {} or not is_blank(old) else new
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: _keeping_labels(old[key], v) if key in old else v for key, v in new.items()}
    return new


def _reconciled(
    old: Content, first_row: Row, first: Content | Removal, row: Row, second: Content | Removal
) -> Content | Removal:
    """What two rows for one example make of it: the row that changes its label wins."""

    def label(result: Content | Removal) -> Hashable:
        return result if isinstance(result, str) else canonical(result.output_json)

    if label(second) in (label(old), label(first)):
        return first
    if label(first) == label(old):
        return second
    raise InvalidInputError(
        f"Rows {first_row.number} and {row.number} give different outputs for one example, "
        "which links to both of their spans."
    )


def _same(first_json: str, second_json: str) -> bool:
    return first_json == second_json or canonical(first_json) == canonical(second_json)
