"""The links between examples and spans, in both directions."""

import sqlite3
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from msgspec.structs import replace

from collector.query.language.parse import expr
from collector.query.select import Query
from collector.store.interface import SpanStore
from curation.contract.datasets import ReviewState
from curation.database import Database
from curation.datasets.model import Link, Version
from curation.datasets.revisions import OPEN, REVISIONS, each, listed

_IDENTITY = ("span_id", "trace_id", "project", "start_time")
LINK = ", ".join(f"k.{name}" for name in Link.__struct_fields__)
_LIVE_LINKS = f"""example_links AS k CROSS JOIN {REVISIONS}
    ON r.dataset_id = k.dataset_id AND r.example_id = k.example_id AND r.until = {OPEN}"""


@dataclass(frozen=True)
class LinkedSpan:
    """A link, checked against the span store."""

    span_id: str
    trace_id: str | None
    project: str | None
    status: Literal["stored", "gone", "unknown"]
    """`gone`: the span was deleted. `unknown`: it was not stored when linked, and is not now."""


@dataclass(frozen=True)
class HoldingExample:
    """An example in a dataset's latest version that links to a span."""

    dataset_id: int
    dataset_name: str
    example_id: int
    example_key: str | None
    review: ReviewState | None


@dataclass(frozen=True)
class Linked:
    trace_ids: set[str]
    span_ids: set[str]
    """The spans whose trace was not known when they were linked."""


class Links:
    def __init__(self, database: Database, spans: SpanStore) -> None:
        self._database, self._spans = database, spans

    def of_example(
        self, version: Version, example_id: int, offset: int = 0, limit: int = 100
    ) -> list[LinkedSpan]:
        """Oldest first."""
        with self._database.read() as db:
            rows = db.execute(
                """SELECT span_id, trace_id, project, start_time FROM example_links
                   WHERE example_id = ? AND since <= ? ORDER BY since, rowid LIMIT ? OFFSET ?""",
                (example_id, version.number, limit, offset),
            )
            links = [Link(*row) for row in rows]
        return self.resolve(links)

    def resolve(self, links: Sequence[Link]) -> list[LinkedSpan]:
        """Look the spans up, with one query."""
        return [
            LinkedSpan(span.span_id, span.trace_id, span.project, "stored")
            if span
            else LinkedSpan(k.span_id, k.trace_id, k.project, "gone" if k.trace_id else "unknown")
            for k, span in zip(links, self._stored(links), strict=True)
        ]

    def completed(self, links: Sequence[Link]) -> list[Link]:
        """The links with the whole identity of their spans, where those are stored."""
        return [span or link for link, span in zip(links, self._stored(links), strict=True)]

    def complete_stored(self) -> None:
        """Give links of data format 1 their start times, which only the span store knows."""
        with self._database.read() as db:
            rows = db.execute(
                """SELECT rowid, span_id, trace_id, project FROM example_links
                   WHERE start_time IS NULL AND trace_id NOT NULL"""
            ).fetchall()
        spans = self._stored([Link(*row[1:]) for row in rows])
        if times := [(s.start_time, row[0]) for row, s in zip(rows, spans, strict=True) if s]:
            with self._database.write() as db:
                db.executemany("UPDATE example_links SET start_time = ? WHERE rowid = ?", times)

    def _stored(self, links: Sequence[Link]) -> list[Link | None]:
        """For each link the oldest span that fits it, from its own project if that has one."""
        stored: dict[str, list[Link]] = {}
        if links:
            where = expr("span_id in ids", ids=list({link.span_id for link in links}))
            rows = self._spans.select(Query(None, where, {name: expr(name) for name in _IDENTITY}))
            for found in map(Link, *(rows[name].to_pylist() for name in _IDENTITY)):
                stored.setdefault(found.span_id, []).append(found)

        def best(link: Link) -> Link | None:
            anywhere = replace(link, project=None)
            return min(
                (span for span in stored.get(link.span_id, ()) if is_same_span(anywhere, span)),
                key=lambda span: (span.project != link.project, span.project, span.start_time),
                default=None,
            )

        return list(map(best, links))

    def holders(
        self, span_ids: Collection[str], start_time: int | None = None
    ) -> dict[str, list[HoldingExample]]:
        """By span id. Spans that no dataset holds are left out.

        `start_time` tells one span from others that were sent with its id.
        """
        found: dict[str, list[HoldingExample]] = {}
        with self._database.read() as db:
            for span_id, *holder in db.execute(
                f"""SELECT k.span_id, d.id, d.name, r.example_id, r.key, r.review
                    FROM {_LIVE_LINKS} JOIN datasets AS d ON d.id = k.dataset_id
                    WHERE k.span_id IN {each("ids")} AND coalesce(k.start_time = :start, true)
                    GROUP BY d.name, r.example_id, k.span_id ORDER BY d.name, r.example_id""",
                {"ids": listed(span_ids), "start": start_time},
            ):
                found.setdefault(span_id, []).append(HoldingExample(*holder))
        return found

    def span_ids(self, dataset_id: int) -> dict[str, list[int | None]]:
        """The spans that the latest version links to: by id, their start times."""
        found: dict[str, list[int | None]] = {}
        with self._database.read() as db:
            rows = db.execute(
                f"""SELECT k.span_id, k.start_time FROM {REVISIONS} CROSS JOIN example_links AS k
                    WHERE r.dataset_id = ? AND r.until = {OPEN} AND k.example_id = r.example_id""",
                [dataset_id],
            )
            for span_id, start_time in rows:
                found.setdefault(span_id, []).append(start_time)
        return found

    def all_linked(self) -> Linked:
        """What any version of any dataset links to, and so what retention spares."""
        linked = Linked(set(), set())
        with self._database.read() as db:
            for trace_id, span_id in db.execute("SELECT trace_id, span_id FROM example_links"):
                (linked.trace_ids if trace_id else linked.span_ids).add(trace_id or span_id)
        return linked


def is_same_span(link: Link, span: Link) -> bool:
    """What the link does not know fits any span."""
    return (
        link.span_id == span.span_id
        and link.trace_id in (None, span.trace_id)
        and link.start_time in (None, span.start_time)
        and link.project in (None, span.project)
    )


def ever_linked(
    db: sqlite3.Connection, dataset_id: int, span_ids: Iterable[str]
) -> dict[str, set[int]]:
    """By span id, the examples that were made of it, removed ones too."""
    found: dict[str, set[int]] = {}
    for span_id, example_id in db.execute(
        f"""SELECT span_id, example_id FROM example_links
            WHERE span_id IN {each("ids")} AND dataset_id = :dataset AND role != 'cause'""",
        {"dataset": dataset_id, "ids": listed(span_ids)},
    ):
        found.setdefault(span_id, set()).add(example_id)
    return found
