"""Recording and reading runs and their evaluations."""

import math
import sqlite3
import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Any

import msgspec

from collector.errors import ConflictError, InvalidInputError, NotFoundError
from collector.store.finder import SpanFinder
from curation.datasets.content import checked_name, json_text
from curation.datasets.examples import ExampleSelection
from curation.datasets.model import Example
from curation.datasets.revisions import each, listed
from curation.datasets.service import Datasets
from curation.experiments.model import (
    NO_EXPECTED_OUTPUT,
    EvaluatedRun,
    NewRun,
    StoredEvaluation,
    StoredRun,
)
from curation.experiments.usage import UNKNOWN_USAGE, usage_by_trace

MAX_SCORE = 1e100
"""Sums of scores up to this size cannot overflow."""

_CHUNK = 200


class RunStore:
    """Records and reads the runs of experiments, and their evaluations.

    Each write is one short transaction, whose cost does not grow with the experiment.
    """

    def __init__(self, datasets: Datasets, finder: SpanFinder) -> None:
        self._database, self._datasets, self._finder = datasets.database, datasets, finder

    def record(self, experiment_id: int, run: NewRun) -> int:
        """Returns the run's id. A crashed run is replaced; a successful one is a conflict."""
        values = vars(run) | _error_and_trace(run) | {"experiment": experiment_id}
        values["output"] = json_text(run.output)
        with self._database.write() as db:
            self._check_belongs(_touch(db, experiment_id), run)
            stored = db.execute(
                """INSERT INTO experiment_runs VALUES (NULL, :experiment, :example_id, :repetition,
                       :start_time, :end_time, :trace_id, :error, :output, :note)
                   ON CONFLICT DO UPDATE SET (start_time, end_time, trace_id, error, output, note)
                       = (:start_time, :end_time, :trace_id, :error, :output, :note)
                   WHERE error IS NOT NULL RETURNING id""",
                values,
            ).fetchall()
            if not stored:
                raise ConflictError(
                    f"Repetition {run.repetition} of that example already has a successful run."
                )
            # Any evaluations were of the run that this one replaces.
            db.execute("DELETE FROM experiment_evaluations WHERE run_id = ?", stored[0])
            return int(stored[0]["id"])

    def evaluate(self, run_id: int, evaluation: StoredEvaluation) -> int:
        """Returns the evaluation's id. It replaces the run's evaluation of the same name."""
        checked_name("evaluator name", evaluation.name)
        values = vars(evaluation) | _error_and_trace(evaluation) | {"run": run_id}
        values |= {"score": _storable(evaluation.score), "metadata": json_text(evaluation.metadata)}
        with self._database.write() as db:
            query = "SELECT experiment_id FROM experiment_runs WHERE id = ?"
            if not (run := db.execute(query, [run_id]).fetchone()):
                raise NotFoundError("There is no experiment run with that id.")
            _touch(db, run["experiment_id"])
            stored = db.execute(
                """REPLACE INTO experiment_evaluations VALUES (
                       (SELECT id FROM experiment_evaluations WHERE run_id = :run AND name = :name),
                       :run, :name, :start_time, :end_time, :annotator_kind, :trace_id, :score,
                       :label, :error, :explanation, :metadata) RETURNING id""",
                values,
            )
            return int(stored.fetchall()[0]["id"])

    def page(
        self, experiment_id: int, before: int | None = None, limit: int = -1
    ) -> list[StoredRun]:
        """Newest first: those with an id below `before`, by default all of them."""
        return self._select(
            "experiment_id = :experiment AND id < :before ORDER BY id DESC LIMIT :limit",
            experiment=experiment_id,
            before=before or 2**63 - 1,
            limit=limit,
        )

    def of_examples(self, experiment_id: int, example_ids: Iterable[int]) -> list[StoredRun]:
        return self._select(
            f"""example_id IN {each("examples")} AND experiment_id = :experiment
                ORDER BY example_id, repetition""",
            experiment=experiment_id,
            examples=listed(example_ids),
        )

    def details(self, runs: Sequence[StoredRun]) -> list[EvaluatedRun]:
        """With their evaluations, and what their traces used."""
        evaluations = defaultdict(list)
        with self._database.read() as db:
            for row in db.execute(
                f"SELECT * FROM experiment_evaluations WHERE run_id IN {each('runs')}",
                {"runs": listed(run.id for run in runs)},
            ):
                evaluations[row["run_id"]].append(_evaluation(row))
        usage = usage_by_trace(self._finder, (run.trace_id for run in runs))
        return [
            EvaluatedRun(run, evaluations[run.id], usage.get(run.trace_id, UNKNOWN_USAGE))
            for run in runs
        ]

    def examples(self, experiment_id: int, ids: Collection[int]) -> dict[int, Example]:
        """As they are in the experiment's version."""
        with self._database.read() as db:
            version = self._datasets.version_by_id(experiment_row(db, experiment_id)["version_id"])
        return {e.id: e for e in self._datasets.examples.page(version, ExampleSelection(ids=ids))}

    def incomplete(
        self, experiment_id: int, after: int, limit: int
    ) -> list[tuple[Example, list[int]]]:
        """Examples with an id above `after`, and their repetitions that crashed or never ran."""
        found: list[tuple[Example, list[int]]] = []
        with self._database.read() as db:
            experiment = experiment_row(db, experiment_id)
            version = self._datasets.version_by_id(experiment["version_id"])
            selection = ExampleSelection(msgspec.json.decode(experiment["splits"]))
            repetitions = range(1, experiment["repetitions"] + 1)
            while len(found) < limit and (
                chunk := self._datasets.examples.page(version, selection, after, _CHUNK)
            ):
                runs = self.of_examples(experiment_id, (example.id for example in chunk))
                done = {(run.example_id, run.repetition) for run in runs if not run.error}
                left = [(e, [n for n in repetitions if (e.id, n) not in done]) for e in chunk]
                found += [(example, numbers) for example, numbers in left if numbers]
                after = chunk[-1].id
        return found[:limit]

    def unevaluated(
        self, experiment_id: int, names: Iterable[str], after: int, limit: int
    ) -> list[tuple[StoredRun, list[str]]]:
        """Successful runs with an id above `after`, and evaluators that crashed or never ran."""
        with self._database.read() as db:
            rows = db.execute(
                """SELECT *, (SELECT json_group_array(value) FROM json_each(:names)
                       WHERE NOT EXISTS (SELECT 1 FROM experiment_evaluations AS e
                           WHERE e.run_id = r.id AND e.name = value AND e.error IS NULL)) AS names
                   FROM experiment_runs AS r
                   WHERE experiment_id = :experiment AND id > :after AND error IS NULL
                       AND names != '[]' ORDER BY id LIMIT :limit""",
                {"experiment": experiment_id, "after": after, "limit": limit}
                | {"names": listed(dict.fromkeys(names))},
            )
            return [(_run(row), msgspec.json.decode(row["names"])) for row in rows]

    def first_error(self, experiment_id: int, of_tasks: bool = True) -> str | None:
        """Why the earliest crashed task crashed, or else the earliest crashed evaluator."""
        with self._database.read() as db:
            found = db.execute(
                """SELECT coalesce(
                       (SELECT error FROM experiment_runs
                        WHERE :tasks AND experiment_id = :id AND error IS NOT NULL ORDER BY id),
                       (SELECT e.error FROM experiment_runs AS r
                        JOIN experiment_evaluations AS e ON run_id = r.id
                        WHERE experiment_id = :id AND r.error IS NULL AND e.error != :unlabelled
                        ORDER BY r.id))""",
                {"id": experiment_id, "tasks": of_tasks, "unlabelled": NO_EXPECTED_OUTPUT},
            )
            error: str | None = found.fetchone()[0]
            return error

    def note_counts(self, experiment_id: int) -> dict[str, int]:
        with self._database.read() as db:
            rows = db.execute(
                """SELECT note, count(*) FROM experiment_runs
                   WHERE experiment_id = ? AND note IS NOT NULL GROUP BY note""",
                [experiment_id],
            )
            return dict(rows.fetchall())

    def linked_trace_ids(self) -> set[str]:
        """The traces of every run and evaluation."""
        with self._database.read() as db:
            rows = db.execute(
                """SELECT trace_id FROM experiment_runs
                   UNION ALL SELECT trace_id FROM experiment_evaluations"""
            )
            return {trace_id for (trace_id,) in rows if trace_id}

    def _select(self, condition: str, **bound: object) -> list[StoredRun]:
        with self._database.read() as db:
            rows = db.execute(f"SELECT * FROM experiment_runs WHERE {condition}", bound)
            return [_run(row) for row in rows]

    def _check_belongs(self, experiment: sqlite3.Row, run: NewRun) -> None:
        if not 1 <= run.repetition <= experiment["repetitions"]:
            raise InvalidInputError(
                f"The repetition number must be from 1 to {experiment['repetitions']}, which is "
                "how many repetitions the experiment was created with."
            )
        version = self._datasets.version_by_id(experiment["version_id"])
        splits = msgspec.json.decode(experiment["splits"])
        if not self._datasets.examples.contains(version, run.example_id, splits):
            raise NotFoundError("The experiment's dataset version and splits lack that example.")


def experiment_row(db: sqlite3.Connection, experiment_id: int) -> sqlite3.Row:
    query = "SELECT * FROM experiments WHERE id = ?"
    row: sqlite3.Row | None = db.execute(query, [experiment_id]).fetchone()
    if row is None:
        raise NotFoundError("There is no experiment with that id.")
    return row


def _touch(db: sqlite3.Connection, experiment_id: int) -> sqlite3.Row:
    db.execute(
        "UPDATE experiments SET updated_at = max(?, updated_at + 1) WHERE id = ?",
        (time.time_ns(), experiment_id),
    )
    return experiment_row(db, experiment_id)


def _error_and_trace(result: NewRun | StoredEvaluation) -> dict[str, Any]:
    return {"error": result.error or None, "trace_id": (result.trace_id or "").lower() or None}


def _storable(score: float | None) -> float | None:
    if score is not None and not math.isfinite(score):
        return math.inf
    if score is not None and abs(score) > MAX_SCORE:
        raise InvalidInputError(f"A score must be between -{MAX_SCORE:g} and {MAX_SCORE:g}.")
    return score


def _run(row: sqlite3.Row) -> StoredRun:
    fields = {name: row[name] for name in StoredRun.__dataclass_fields__}
    return StoredRun(**fields | {"output": msgspec.json.decode(row["output"])})


def _evaluation(row: sqlite3.Row) -> StoredEvaluation:
    fields = {name: row[name] for name in StoredEvaluation.__dataclass_fields__}
    fields["score"] = math.nan if row["score"] == math.inf else row["score"]
    return StoredEvaluation(**fields | {"metadata": msgspec.json.decode(row["metadata"])})
