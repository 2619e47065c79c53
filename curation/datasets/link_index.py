"""Keeps a dataset's links to spans in memory while a promotion adds to them."""

import sqlite3
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from curation.datasets.links import LINK, is_same_span
from curation.datasets.model import Link
from curation.datasets.revisions import each, listed


class LinkIndex:
    """One dataset's links to some spans, removed examples' too, and the changes made to them."""

    def __init__(self, db: sqlite3.Connection, dataset_id: int, spans: Iterable[Link]) -> None:
        self._db = db
        self._links: dict[tuple[str, int | None], tuple[tuple[int, Link], ...]] = {}
        """By span id and start time. Tuples, which the garbage collector need not look through."""
        self._by_example: dict[tuple[int, str], Link] = {}
        self._new: list[tuple[int, Link]] = []
        self._marked: dict[tuple[int, Link], str] = {}
        for example_id, *link in db.execute(
            f"""SELECT example_id, {LINK} FROM example_links AS k
                WHERE span_id IN {each("ids")} AND dataset_id = :dataset ORDER BY rowid""",
            {"dataset": dataset_id, "ids": listed({span.span_id for span in spans})},
        ):
            self._index(example_id, Link(*link))

    def __bool__(self) -> bool:
        return bool(self._links)

    def example_ids(self) -> set[int]:
        return {example_id for example_id, _ in self._by_example}

    def examples_of(self, span: Link) -> list[int]:
        """Those that link to the span in the same role."""
        return [example_id for example_id, _ in self._of(span)]

    def first_with_span_id(self, example_id: int, span_id: str) -> Link | None:
        return self._by_example.get((example_id, span_id))

    def marks(self, example_id: int, span: Link) -> str | None:
        """What the example has taken from the span so far. Blank if it has no link to it."""
        link = self._find(example_id, span)
        return self._marked.get((example_id, link), link.marks) if link else ""

    def is_news(self, example_id: int, span: Link) -> bool:
        """Whether the span has a mark that the example has not taken from it."""
        return bool(span.marks and new_marks(span.marks, self.marks(example_id, span)))

    def add(self, example_id: int, span: Link) -> None:
        """Link the example to the span, or add the span's marks to the link that it has."""
        if (link := self._find(example_id, span)) is None:
            self._index(example_id, span)
            self._new.append((example_id, span))
        elif news := new_marks(span.marks or "", seen := self.marks(example_id, span)):
            self._marked[example_id, link] = " ".join([*(seen or "").split(), *news])

    def new(self) -> list[tuple[int, Link]]:
        return self._new

    def save_marks(self) -> None:
        save_marks(self._db, ((i, replace(k, marks=text)) for (i, k), text in self._marked.items()))

    def _index(self, example_id: int, link: Link) -> None:
        key = link.span_id, link.start_time
        self._links[key] = (*self._links.get(key, ()), (example_id, link))
        self._by_example.setdefault((example_id, link.span_id), link)

    def _of(self, span: Link) -> Iterator[tuple[int, Link]]:
        for start_time in {span.start_time, None}:
            for example_id, link in self._links.get((span.span_id, start_time), ()):
                if link.role == span.role and is_same_span(link, span):
                    yield example_id, link

    def _find(self, example_id: int, span: Link) -> Link | None:
        if (example_id, span.span_id) not in self._by_example:
            return None
        return next((link for i, link in self._of(span) if i == example_id), None)


def links_to_traces(
    db: sqlite3.Connection, trace_ids: Iterable[str]
) -> Iterator[tuple[int, int, Link]]:
    """The dataset, the example and the link, for each span of these traces that made an example."""
    for dataset_id, example_id, *link in db.execute(
        f"""SELECT dataset_id, example_id, {LINK} FROM example_links AS k
            WHERE trace_id IN {each("ids")} AND role != 'cause'""",
        {"ids": listed(trace_ids)},
    ):
        yield dataset_id, example_id, Link(*link)


def unreviewed_traces(db: sqlite3.Connection, project: str) -> list[str]:
    """Those with a span whose example may have an output that nobody has reviewed."""
    rows = db.execute(
        """SELECT DISTINCT trace_id FROM unreviewed_outputs JOIN example_links USING (example_id)
           WHERE project = ? AND trace_id IS NOT NULL""",
        [project],
    )
    return [trace_id for (trace_id,) in rows]


def new_marks(marks: str, seen: str | None) -> list[str]:
    known = set((seen or "").split())
    return [mark for mark in marks.split() if mark not in known]


def save_marks(db: sqlite3.Connection, links: Iterable[tuple[int, Link]]) -> None:
    """Marks are no part of any version, so they change in place."""
    db.executemany(
        """UPDATE example_links INDEXED BY links_by_span SET marks = ? WHERE span_id = ?
           AND example_id = ? AND trace_id IS ? AND start_time IS ? AND role = ?""",
        ((k.marks, k.span_id, i, k.trace_id, k.start_time, k.role) for i, k in links),
    )
