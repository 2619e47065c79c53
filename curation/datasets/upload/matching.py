"""Decides which example each uploaded row stands for."""

import sqlite3
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import chain
from typing import Any

from collector.errors import InvalidInputError
from curation.datasets.content import canonical, input_hash, is_blank
from curation.datasets.links import ever_linked
from curation.datasets.model import Content
from curation.datasets.revisions import ever_had, heads, known_examples, present_ids
from curation.datasets.upload.rows import ParsedUpload, UploadRow

_CHUNK = 2_000


class RowMatcher:
    """Pairs rows with examples: by id, then by source span, then by content or chosen columns."""

    def __init__(self, db: sqlite3.Connection, dataset_id: int, upload: ParsedUpload) -> None:
        self._rows = rows = upload.rows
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
        if upload.match_on:
            self._match_columns(db, dataset_id, upload.match_on)
        self._match_rejected()
        inputs = {head.content.input_hash for head in self.heads.values() if not head.removal}
        self.look_alikes = [
            row.number
            for place, row in enumerate(rows)
            if place not in self.examples and row.content.input_hash in inputs
        ]
        """The numbers of the unmatched rows that have the input of some example."""

    def _match_ids(self, db: sqlite3.Connection, dataset_id: int) -> None:
        refs = [row.example_id or row.content.key for row in self._rows]
        known = known_examples(db, dataset_id, filter(None, refs))
        seen: dict[Hashable, UploadRow] = {}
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

    def _match_columns(
        self, db: sqlite3.Connection, dataset_id: int, places: Sequence[tuple[str, ...]]
    ) -> None:
        ids = present_ids(db, dataset_id)
        keyed: list[tuple[Hashable, int]] = []
        keyless: list[tuple[Hashable, int]] = []
        for start in range(0, len(ids), _CHUNK):
            for i, (content, _) in sorted(
                heads(db, dataset_id, ids[start : start + _CHUNK]).items()
            ):
                (keyed if content.key else keyless).append((_identity(content, places), i))
        self._pair(keyless, lambda row: _identity(row.content, places))
        # A row with an id of its own is not an example that has another.
        self._pair(keyed, lambda row: not row.content.key and _identity(row.content, places))
        self.heads |= heads(db, dataset_id, set(self.examples.values()) - self.heads.keys())

    def _match_rejected(self) -> None:
        """A row that only repeats a rejected example must not bring it back as a new one."""
        rejected = {i: head.content for i, head in self.heads.items() if head.removal == "rejected"}
        self._pair(
            ((_whole(content), i) for i, content in rejected.items()),
            lambda row: row.content.key is None and _whole(row.content),
        )

    def _pair(
        self, examples: Iterable[tuple[Hashable, int]], row_key: Callable[[UploadRow], Hashable]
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


def _identity(content: Content, places: Sequence[tuple[str, ...]]) -> Hashable:
    """Equal where the values at these places are, but for spacing. False if they are all blank."""
    values = []
    for section, *path in places:
        value: Any = getattr(content, section)
        for key in path:
            value = value.get(key) if isinstance(value, dict) else None
        # A number in a spreadsheet is read as text.
        values.append(str(value) if type(value) is int else value)
    return not all(map(is_blank, values)) and input_hash(values)
