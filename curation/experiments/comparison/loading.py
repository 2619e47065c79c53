"""Loading an experiment's results into arrays."""

import functools
from collections import defaultdict

import msgspec
import numpy as np

from curation.datasets.examples import ExampleSelection
from curation.datasets.service import Datasets
from curation.experiments.comparison.scores import EvaluatorColumn, RunTable
from curation.experiments.model import NO_EXPECTED_OUTPUT, StoredExperiment
from curation.experiments.runs import experiment_row

CacheKey = tuple[int, int, int]


def cache_key(experiment: StoredExperiment) -> CacheKey:
    """Changes whenever the experiment's results do, be it by a write or by an erasure."""
    return experiment.id, experiment.updated_at, experiment.example_count


class RunTables:
    """Loads run tables. It keeps the last few, which each page of a comparison needs again."""

    def __init__(self, datasets: Datasets) -> None:
        self._datasets = datasets
        self.get = functools.lru_cache(maxsize=6)(self._load)

    def _load(self, key: CacheKey) -> RunTable:
        with self._datasets.database.read() as db:
            experiment = experiment_row(db, key[0])
            cursor = db.cursor()
            cursor.row_factory = None
            runs = cursor.execute(
                """SELECT id, example_id, error IS NOT NULL, (end_time - start_time) / 1e6, trace_id
                   FROM experiment_runs WHERE experiment_id = ? ORDER BY id""",
                key[:1],
            ).fetchall()
            results = defaultdict(list)
            for result in cursor.execute(
                """SELECT name, run_id, score, label, e.error IS NOT :unlabelled,
                       coalesce(e.error != :unlabelled, FALSE)
                   FROM experiment_runs AS r JOIN experiment_evaluations AS e ON run_id = r.id
                   WHERE experiment_id = :id""",
                {"id": key[0], "unlabelled": NO_EXPECTED_OUTPUT},
            ):
                results[result[0]].append(result)
        version = self._datasets.version_by_id(experiment["version_id"])
        selection = ExampleSelection(msgspec.json.decode(experiment["splits"]))
        example_ids = np.array(self._datasets.examples.ids(version, selection), np.int64)
        table = np.array(runs, object).reshape(-1, 5)
        run_ids, run_examples = table[:, :2].astype(np.int64).T
        columns = {name: EvaluatorColumn.blank(len(runs)) for name in results}
        for name, column in columns.items():
            _, ids, scores, labels, recorded, crashed = zip(*results[name], strict=True)
            places = np.searchsorted(run_ids, ids)
            column.scores[places], column.labels[places] = scores, labels
            column.recorded[places], column.crashed[places] = recorded, crashed
        return RunTable(
            example_ids,
            experiment["repetitions"],
            np.searchsorted(example_ids, run_examples),
            table[:, 2].astype(bool),
            table[:, 3].astype(float),
            table[:, 4].copy(),
            columns,
            any_answered=not table[:, 2].all(),
        )
