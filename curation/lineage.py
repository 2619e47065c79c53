"""What datasets and experiments hold of a set of traces, for retention and erasure."""

import sqlite3
from collections.abc import Collection
from dataclasses import dataclass

import msgspec

from collector.errors import InvalidInputError, NotFoundError
from curation.datasets.model import Ref
from curation.datasets.revisions import each, known_examples, listed
from curation.datasets.service import Datasets

SPARED_LINKS = 5
"""Retention spares this many of an example's first traces, and as many of its latest."""
_SPARED_TURNS = 200

# A link lacks its trace and start if the span had not arrived when it was made.
_LINK_MATCHES = f"""(
    trace_id IN {each("traces")} OR (trace_id IS NULL AND span_id IN {each("spans")})
    OR trace_id || span_id || coalesce(start_time, '') IN {each("copies")})"""
_EXAMPLES = f"""
    SELECT example_id FROM example_links WHERE {_LINK_MATCHES}
    UNION SELECT value FROM json_each(:examples)"""
_RUNS = f"""
    SELECT id FROM experiment_runs WHERE example_id IN ({_EXAMPLES}) OR trace_id IN {each("traces")}
    UNION SELECT run_id FROM experiment_evaluations WHERE trace_id IN {each("traces")}"""


class Origins(msgspec.Struct, array_like=True):
    """The traces, spans and examples that an erasure removes, with all that came from them."""

    trace_ids: set[str] = set()
    """Whole traces."""
    span_ids: set[str] = set()
    """Of all the spans that go, for whatever names a span without its trace."""
    copies: set[tuple[str, str, int]] = set()
    """The trace id, span id and start of spans whose trace id other requests used too."""
    example_ids: set[int] = set()
    annotation_ids: set[int] = set()
    """Of those on a session that the erasure names, which may have no span."""


@dataclass(frozen=True)
class Derived:
    examples_by_dataset: dict[str, int]
    runs: int
    evaluations: int
    trace_ids: set[str]
    """Of those runs and evaluations, as their senders gave them."""


class Lineage:
    def __init__(self, datasets: Datasets) -> None:
        self._datasets, self._database = datasets, datasets.database

    def derived_from(self, origins: Origins) -> Derived:
        """Count the examples, in any version, and the runs made on them or traced there."""
        bound = _bound(origins)
        with self._database.read() as db:
            examples = db.execute(
                f"""SELECT d.name, count(*) FROM dataset_examples AS e
                    JOIN datasets AS d ON d.id = e.dataset_id
                    WHERE e.id IN ({_EXAMPLES}) GROUP BY d.name""",
                bound,
            ).fetchall()
            runs, evaluations = (
                [row[0] for row in db.execute(f"SELECT trace_id FROM {rows} IN ({_RUNS})", bound)]
                for rows in ("experiment_runs WHERE id", "experiment_evaluations WHERE run_id")
            )
        return Derived(dict(examples), len(runs), len(evaluations), {*runs, *evaluations} - {None})

    def erase(self, origins: Origins) -> None:
        """Remove all that `derived_from` counts."""
        bound = _bound(origins)
        with self._database.write() as db:
            db.execute(f"DELETE FROM experiment_runs WHERE id IN ({_RUNS})", bound)
            example_ids = {row[0] for row in db.execute(_EXAMPLES, bound)}
            _leave_tombstones(db, bound)
            self._datasets.history.erase(example_ids)

    def find_example(self, example: Ref, dataset: Ref | None) -> int:
        """Find an example that a dataset has or once had. Without a dataset, look in all."""
        datasets = [self._datasets.get(dataset)] if dataset else self._datasets.page()
        with self._database.read() as db:
            found = {d.name: known_examples(db, d.id, [example]).get(example) for d in datasets}
        holders = {name: example_id for name, example_id in found.items() if example_id}
        if not holders:
            raise NotFoundError("There is no example with that id.")
        if len(holders) > 1:
            names = ", ".join(map(repr, sorted(holders)))
            raise InvalidInputError(f"That id is in use in {names}. Say which dataset is meant.")
        return holders.popitem()[1]

    def linked_traces(self, project: str, span_ids: Collection[str]) -> set[str]:
        """The traces that links name for these spans."""
        with self._database.read() as db:
            rows = db.execute(
                f"""SELECT trace_id FROM example_links
                    WHERE span_id IN {each("spans")} AND project = :project""",
                {"spans": listed(span_ids), "project": project},
            )
            return {row[0] for row in rows}

    def spared(self) -> tuple[set[str], set[str]]:
        """The traces that retention spares for examples, and the spans whose trace is not known.

        An example keeps only a few of its duplicates, or a common question would keep everything.
        The turns of a conversation are no duplicates, so many more of them stay.
        """
        with self._database.read() as db:
            rows = db.execute(
                f"""SELECT trace_id, span_id FROM (
                        SELECT trace_id, span_id, role, count(*) OVER example AS links,
                               row_number() OVER (example ORDER BY rowid) AS place
                        FROM example_links WHERE role != 'cause'
                        WINDOW example AS (PARTITION BY example_id))
                    WHERE place <= {SPARED_LINKS} OR place > links - {SPARED_LINKS}
                        OR (role = 'session' AND place <= {_SPARED_TURNS})"""
            ).fetchall()
        return {trace for trace, _ in rows if trace}, {span for trace, span in rows if not trace}


def _bound(origins: Origins) -> dict[str, str]:
    copies = (f"{t}{s}{start}" for t, s, known in origins.copies for start in (known, ""))
    return {
        "traces": listed(origins.trace_ids),
        "spans": listed(origins.span_ids),
        "copies": listed(copies),
        "examples": listed(origins.example_ids),
    }


def _leave_tombstones(db: sqlite3.Connection, bound: dict[str, str]) -> None:
    """Keep a person's decision against an example for its spans that are not being erased.

    Those links move to a new example that has no content and belongs to no version. Without it,
    the next promotion would bring back what was rejected, deleted or erased by its id.
    """
    others = f"{_LINK_MATCHES} IS NOT TRUE"
    shared = db.execute(
        f"""SELECT example_id, dataset_id, max(since) AS since, created_at, input_hash, removal,
                   example_id IN {each("examples")} AS is_named
            FROM example_revisions WHERE (dataset_id, example_id) IN (
                SELECT dataset_id, example_id FROM example_links
                WHERE example_id IN ({_EXAMPLES}) AND {others})
            GROUP BY example_id""",
        bound,
    )
    for head in shared.fetchall():
        if not (head["is_named"] or head["removal"] in ("rejected", "deleted")):
            continue
        made = db.execute(
            "INSERT INTO dataset_examples (dataset_id) VALUES (?)", [head["dataset_id"]]
        )
        removal = "rejected" if head["removal"] == "rejected" else "deleted"
        values = {**bound, **head, "tombstone": made.lastrowid, "removal": removal}
        db.execute(
            """INSERT INTO example_revisions (dataset_id, example_id, since, until, removal,
                   created_at, input_hash, splits, input, output, metadata)
               VALUES (:dataset_id, :tombstone, :since, :since, :removal,
                   :created_at, :input_hash, '[]', '{}', '{}', '{}')""",
            values,
        )
        db.execute(
            f"""UPDATE example_links SET example_id = :tombstone
                WHERE example_id = :example_id AND {others}""",
            values,
        )
