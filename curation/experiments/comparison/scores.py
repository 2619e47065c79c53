"""An experiment's results as arrays, and the rules that turn them into one score per example."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from curation.contract.comparisons import TASK_COMPLETED, ScoreKind
from curation.contract.experiments import ScoreSummary
from curation.experiments.comparison.statistics import Floats
from curation.experiments.model import Meaning

Ints: TypeAlias = NDArray[np.int64]
Flags: TypeAlias = NDArray[np.bool_]

_FLAKY_SHARE_OF_SCALE = 0.25


@dataclass(frozen=True)
class EvaluatorColumn:
    """One evaluator's result for each run."""

    scores: Floats
    """NaN where there is none, and infinite where it is not a number."""
    labels: NDArray[Any]
    recorded: Flags
    crashed: Flags
    """The evaluator crashed, so the score is missing."""

    @classmethod
    def blank(cls, runs: int) -> Self:
        no = np.zeros(runs, bool)
        return cls(np.full(runs, np.nan), np.full(runs, None), no, no.copy())

    @cached_property
    def labelled(self) -> Flags:
        return np.array([label is not None for label in self.labels], bool)

    def as_scores(self, meaning: Meaning) -> Floats:
        """The scores, or 1 and 0 for labels if some are known to pass."""
        if not meaning.pass_labels:
            return self.scores
        passed = [label in meaning.pass_labels for label in self.labels]
        return np.where(self.labelled, passed, np.nan)


@dataclass(frozen=True)
class RunTable:
    """The runs of one experiment, as parallel arrays."""

    example_ids: Ints
    """Ascending."""
    repetitions: int
    example_index: Ints
    """For each run, where its example is in `example_ids`."""
    crashed: Flags
    latencies_ms: Floats
    trace_ids: NDArray[Any]
    columns: dict[str, EvaluatorColumn]
    any_answered: bool = True
    """Whether some task of the whole experiment did not crash."""

    @property
    def missing_runs(self) -> int:
        return len(self.example_ids) * self.repetitions - len(self.example_index)

    def column(self, name: str) -> EvaluatorColumn:
        if name in self.columns:
            return self.columns[name]
        blank = EvaluatorColumn.blank(len(self.example_index))
        if name == TASK_COMPLETED:
            return EvaluatorColumn(
                (~self.crashed).astype(float), blank.labels, ~blank.recorded, blank.crashed
            )
        return blank

    def per_example(self, amounts: Flags | Floats) -> Floats:
        return np.bincount(self.example_index, amounts, len(self.example_ids)).astype(float)

    @cached_property
    def ran(self) -> Flags:
        """The examples that have a run."""
        return np.bincount(self.example_index, minlength=len(self.example_ids)) > 0

    def only(self, example_ids: Ints) -> "RunTable":
        """The part about these examples, which are ascending and all in this table."""
        if len(example_ids) == len(self.example_ids):
            return self
        run_examples = self.example_ids[self.example_index]
        kept = np.flatnonzero(np.isin(run_examples, example_ids))
        return RunTable(
            example_ids,
            self.repetitions,
            np.searchsorted(example_ids, run_examples[kept]),
            self.crashed[kept],
            self.latencies_ms[kept],
            self.trace_ids[kept],
            {
                name: EvaluatorColumn(
                    c.scores[kept], c.labels[kept], c.recorded[kept], c.crashed[kept]
                )
                for name, c in self.columns.items()
            },
            self.any_answered,
        )


@dataclass(frozen=True)
class Scale:
    """The range and direction of an evaluator's scores.

    All the experiments of a comparison share one, so that each has a single score for an example.
    """

    name: str
    meaning: Meaning
    kind: ScoreKind
    extremes: tuple[float, ...]
    """The least and the greatest score that was given, if any."""

    @classmethod
    def of(cls, name: str, meaning: Meaning, tables: Sequence[RunTable]) -> Self:
        columns = [table.column(name) for table in tables]
        pairs = zip(columns, tables, strict=True)
        given = np.concatenate([c.as_scores(meaning)[~(c.crashed | s.crashed)] for c, s in pairs])
        seen = np.unique(given[np.isfinite(given)])
        kind: ScoreKind = "pass/fail" if np.isin(seen, (0, 1)).all() else "score"
        scoreless = all(np.isnan(column.as_scores(meaning)).all() for column in columns)
        if scoreless and any(column.labelled.any() for column in columns):
            kind = "label"
        return cls(name, meaning, kind, tuple(seen[[0, -1]].tolist()) if len(seen) else ())

    @cached_property
    def lowest(self) -> float:
        return min(0.0, *self._limits)

    @cached_property
    def highest(self) -> float:
        return max(1.0, *self._limits)

    @property
    def _limits(self) -> list[float]:
        seen = set(self.extremes) or {0.0}
        # A lone score is doubled, or a crash would tie with it.
        return [2 * score if len(seen) == 1 and not 0 <= score <= 1 else score for score in seen]

    @property
    def worst(self) -> float:
        """What a crashed task scores."""
        return self.highest if self.meaning.lower_is_better else self.lowest

    @property
    def direction(self) -> int:
        return -1 if self.meaning.lower_is_better else 1

    @property
    def width(self) -> float:
        return self.highest - self.lowest

    def is_failure(self, score: float | None, label: str | None) -> bool:
        if self.meaning.pass_labels:
            return label is not None and label not in self.meaning.pass_labels
        return self.kind == "pass/fail" and score == self.worst


def scales_of(tables: Sequence[RunTable], meanings: Mapping[str, Meaning]) -> dict[str, Scale]:
    return {
        name: Scale.of(name, meanings.get(name, Meaning()), tables)
        for name in evaluator_names(tables)
    }


def evaluator_names(tables: Sequence[RunTable]) -> list[str]:
    names = sorted({name for table in tables for name in table.columns} - {TASK_COMPLETED})
    return names + [TASK_COMPLETED] * any(table.crashed.any() for table in tables)


class Scores:
    """What one evaluator says of one experiment."""

    def __init__(self, table: RunTable, scale: Scale) -> None:
        self.table, self.scale = table, scale
        self._column = column = table.column(scale.name)
        given = column.as_scores(scale.meaning)
        # Evaluators are also called on a crashed task's empty output, and may like what they see.
        self.crashed = table.crashed
        self.errors = column.crashed & ~table.crashed
        has_result = column.labelled if scale.kind == "label" else np.isfinite(given)
        self.scored = has_result & ~self.crashed & ~self.errors
        self.unscored = ~self.crashed & ~self.scored
        self.of_runs = np.where(self.crashed, scale.worst, np.where(self.scored, given, np.nan))
        unused = scale.name not in (*table.columns, TASK_COMPLETED) and table.any_answered
        if scale.kind == "label" or unused:
            self.of_runs = np.full(len(given), np.nan)

    @cached_property
    def failed(self) -> Flags:
        """The runs whose task crashed, or that failed a pass/fail evaluator."""
        is_worst: Flags = self.of_runs == self.scale.worst
        return self.crashed | (is_worst & (self.scale.kind == "pass/fail"))

    @cached_property
    def of_examples(self) -> Floats:
        """NaN for an example without a score."""
        counts = self.table.per_example(~np.isnan(self.of_runs))
        sums = self.table.per_example(np.nan_to_num(self.of_runs))
        return sums / np.where(counts, counts, np.nan)

    @cached_property
    def scored_examples(self) -> Flags:
        """Where the evaluator itself gave a result."""
        return self.table.per_example(self.scored) > 0

    @cached_property
    def result_count(self) -> int:
        """How many examples have a label or a score, be it that of a crash."""
        return int((self.scored_examples | ~np.isnan(self.of_examples)).sum())

    @cached_property
    def label_sets(self) -> list[set[str]]:
        """For each example, the labels that its runs got."""
        sets: list[set[str]] = [set() for _ in self.table.example_ids]
        places, labels = self.table.example_index[self.scored], self._column.labels[self.scored]
        for place, label in zip(places.tolist(), labels, strict=True):
            sets[place].add(label)
        return sets

    def summary(self, within: Flags | None = None, averaged: Flags | None = None) -> ScoreSummary:
        """Counts the runs of the examples `within`. The mean is over those, or over `averaged`."""
        within = np.ones(len(self.table.example_ids), bool) if within is None else within
        runs = within[self.table.example_index]
        scored, crashed = int(self.scored[runs].sum()), int(self.crashed[runs].sum())
        not_a_number = int((self.unscored & self._column.recorded & ~self.errors)[runs].sum())
        labels = self._column.labels[runs & self.scored] if self.scale.kind == "label" else ()
        return ScoreSummary(
            mean=mean_of(self.of_examples[within if averaged is None else averaged]),
            scored=scored,
            crashed=crashed,
            not_a_number=not_a_number,
            missing=int(within.sum()) * self.table.repetitions - scored - crashed - not_a_number,
            evaluator_errors=int(self.errors[runs].sum()),
            labels=dict(Counter(labels).most_common(20)),
        )

    def results_at(self, place: int) -> list[float | str]:
        """The score or label of each run of one example."""
        results = self._column.labels if self.scale.kind == "label" else self.of_runs
        counted = self.scored if self.scale.kind == "label" else ~np.isnan(self.of_runs)
        return list(results[(self.table.example_index == place) & counted].tolist())

    @cached_property
    def flaky(self) -> Flags:
        """The examples whose repetitions disagree."""
        if self.scale.kind == "label":
            return np.array([len(labels) > 1 for labels in self.label_sets], bool)
        lowest, highest = np.full((2, len(self.table.example_ids)), np.nan)
        np.fmin.at(lowest, self.table.example_index, self.of_runs)
        np.fmax.at(highest, self.table.example_index, self.of_runs)
        flaky: Flags = highest - lowest >= _FLAKY_SHARE_OF_SCALE * self.scale.width
        return flaky


def mean_of(values: Floats) -> float | None:
    numbers = values[~np.isnan(values)]
    return float(numbers.mean()) if len(numbers) else None
