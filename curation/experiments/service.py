"""Creating, finding, tagging and deleting experiments."""

import functools
import secrets
import sqlite3
import time
from collections.abc import Collection, Mapping
from contextlib import suppress
from importlib import resources
from typing import Any

import msgspec

from collector.edits import projects
from collector.errors import InvalidInputError, NotFoundError, not_found
from collector.store.finder import SpanFinder
from curation.database import Database
from curation.datasets.content import checked_name, json_text
from curation.datasets.examples import ExampleSelection
from curation.datasets.model import Ref
from curation.datasets.service import Datasets
from curation.experiments.comparison.service import Comparisons
from curation.experiments.model import StoredExperiment
from curation.experiments.runs import RunStore, experiment_row

MAX_REPETITIONS = 1000

_NUMBERED = "name || ' #' || id"
_TAGGED = "id IN (SELECT experiment_id FROM experiment_tags WHERE name = :text)"
_NEWEST_AT_COMMIT = """id IN (SELECT max(id) FROM experiments
    WHERE :text != '' AND instr(json_extract(metadata, '$.git_sha'), :text) = 1
    GROUP BY dataset_id, json_extract(metadata, '$.git_sha'))"""


class Experiments:
    def __init__(self, database: Database, datasets: Datasets, finder: SpanFinder) -> None:
        database.create_tables((resources.files(__package__) / "tables.sql").read_text())
        self._database, self._finder = database, finder
        self.datasets = datasets
        self.runs = RunStore(datasets, finder)
        self.comparisons = Comparisons(datasets, self.runs, finder)
        # Only an erasure changes a version, and that changes its count of examples, and so the key.
        self._example_count = functools.lru_cache(maxsize=1000)(
            lambda version, splits: datasets.examples.count(version, ExampleSelection(splits))
        )

    def create(
        self,
        dataset: Ref,
        *,
        version: Ref | None = None,
        name: str | None = None,
        description: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        splits: Collection[str] = (),
        repetitions: int = 1,
    ) -> StoredExperiment:
        """It stays pinned to the version, which by default is the latest."""
        if not 1 <= repetitions <= MAX_REPETITIONS:
            raise InvalidInputError(f"Repetitions must be from 1 to {MAX_REPETITIONS}.")
        suffix = secrets.token_hex(12)
        with self._database.write() as db:
            pinned = self.datasets.version(self.datasets.get(dataset).id, version)
            self.datasets.examples.check_splits(pinned, splits)
            made = db.execute(
                """INSERT INTO experiments VALUES (NULL, :dataset, :version, :name, :splits,
                   :repetitions, :project, :now, :now, :description, :metadata) RETURNING *""",
                {
                    "dataset": pinned.dataset_id,
                    "version": pinned.id,
                    "name": checked_name("experiment name", name or f"experiment-{suffix[:8]}"),
                    "splits": json_text(sorted(set(splits))),
                    "repetitions": repetitions,
                    "project": f"Experiment-{suffix}",
                    "now": time.time_ns(),
                    "description": description,
                    "metadata": json_text(metadata or {}),
                },
            )
            return self._experiment(db, made.fetchall()[0])

    def get(self, experiment_id: int) -> StoredExperiment:
        with self._database.read() as db:
            return self._experiment(db, experiment_row(db, experiment_id))

    def require(self, experiment_id: int) -> int:
        """Raises `NotFoundError` like `get`, without the work of counting runs."""
        with self._database.read() as db:
            return int(experiment_row(db, experiment_id)["id"])

    def page(
        self, dataset_id: int, before: int | None = None, limit: int = -1, search: str = ""
    ) -> list[StoredExperiment]:
        """Newest first: those with an id below `before` and `search` in their name."""
        return self._select(
            "id < :before AND instr(lower(name), lower(:search))",
            dataset_id,
            limit,
            before=before or 2**63 - 1,
            search=search,
        )

    def named(
        self, text: str, dataset_id: int | None = None, limit: int = 20
    ) -> list[StoredExperiment]:
        """Those that a name or tag, `tag:TAG` or `git:SHA` may mean. Raises if there is none."""
        checked_name("experiment name", text)
        kind, _, rest = text.partition(":")
        prefixed = {"tag": _TAGGED, "git": _NEWEST_AT_COMMIT}.get(kind, "FALSE")
        found = self._select(prefixed, dataset_id, limit, text=rest)
        if found := found or self._select(
            f":text IN (name, {_NUMBERED}) OR {_TAGGED}", dataset_id, limit, text=text
        ):
            return found
        with self._database.read() as db:
            known = db.execute(
                """SELECT name FROM experiments WHERE dataset_id = coalesce(:dataset, dataset_id)
                   UNION SELECT name FROM experiment_tags
                   WHERE dataset_id = coalesce(:dataset, dataset_id)""",
                {"dataset": dataset_id},
            )
            raise not_found("experiment named or tagged", text, [name for (name,) in known])

    def tag(self, experiment_id: int, tag: str) -> StoredExperiment:
        """A tag is on one experiment of a dataset at a time."""
        with self._database.write() as db:
            dataset_id = experiment_row(db, experiment_id)["dataset_id"]
            db.execute(
                "REPLACE INTO experiment_tags VALUES (?, ?, ?)",
                (dataset_id, checked_name("tag", tag), experiment_id),
            )
            return self.get(experiment_id)

    def untag(self, experiment_id: int, tag: str) -> StoredExperiment:
        with self._database.write() as db:
            if tag not in (tags := self.get(experiment_id).tags):
                raise not_found("tag on this experiment named", tag, tags)
            query = "DELETE FROM experiment_tags WHERE experiment_id = ? AND name = ?"
            db.execute(query, (experiment_id, tag))
            return self.get(experiment_id)

    def delete(self, experiment_id: int, delete_project: bool = False) -> None:
        """With its runs and evaluations, and if asked the project that holds its task spans."""
        if delete_project:
            # First, so that a failure here can be retried.
            with suppress(NotFoundError):
                projects.delete_project(self._finder, self.get(experiment_id).project_name)
        with self._database.write() as db:
            db.execute("DELETE FROM experiments WHERE id = ?", [self.require(experiment_id)])

    def _select(
        self, condition: str, dataset_id: int | None, limit: int, **bound: object
    ) -> list[StoredExperiment]:
        within = "TRUE" if dataset_id is None else "dataset_id = :dataset"
        with self._database.read() as db:
            rows = db.execute(
                f"""SELECT * FROM experiments WHERE {within} AND ({condition})
                    ORDER BY id DESC LIMIT :limit""",
                bound | {"dataset": dataset_id, "limit": limit},
            )
            return [self._experiment(db, row) for row in rows]

    def _experiment(self, db: sqlite3.Connection, row: sqlite3.Row) -> StoredExperiment:
        runs, crashed, tags, label = db.execute(
            f"""SELECT (SELECT count(*) FROM experiment_runs WHERE experiment_id = :id),
                   (SELECT count(*) FROM experiment_runs
                    WHERE experiment_id = :id AND error IS NOT NULL),
                   (SELECT json_group_array(name) FROM experiment_tags WHERE experiment_id = :id),
                   CASE WHEN EXISTS (SELECT 1 FROM experiments
                       WHERE dataset_id = e.dataset_id AND name = e.name AND id != :id)
                   THEN {_NUMBERED} ELSE name END
               FROM experiments AS e WHERE id = :id""",
            {"id": row["id"]},
        ).fetchone()
        fields = dict(row) | {key: msgspec.json.decode(row[key]) for key in ("splits", "metadata")}
        version = self.datasets.version_by_id(row["version_id"])
        examples = self._example_count(version, tuple(fields["splits"]))
        return StoredExperiment(
            **fields,
            label=label,
            tags=sorted(msgspec.json.decode(tags)),
            example_count=examples,
            successful_run_count=runs - crashed,
            failed_run_count=crashed,
            missing_run_count=examples * row["repetitions"] - runs,
        )
