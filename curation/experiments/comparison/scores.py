"""An experiment's results as arrays, and the rules that turn them into one score per example."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from curation.experiments.comparison.statistics import Floats
from curation.experiments.model import Meaning

Ints: TypeAlias = NDArray[np.int64]
Flags: TypeAlias = NDArray[np.bool_]
Kind: TypeAlias = Literal["pass/fail", "score", "label"]

TASK_COMPLETED = "(task completed)"
"""A pass/fail score that is compared like an evaluator's whenever a task has crashed."""

_FLAKY_SHARE_OF_SCALE = 0.25


@dataclass(frozen=True)
class Column:
    """One evaluator's result for each run."""

    scores: Floats
    """NaN where there is none, and infinite where it is not a number."""
    labels: NDArray[Any]
    recorded: Flags
    crashed: Flags

    @classmethod
    def blank(cls, runs: int) -> Self:
        no = np.zeros(runs, bool)
        return cls(np.full(runs, np.nan), np.full(runs, None), no, no.copy())

    @cached_property
    def labelled(self) -> Flags:
        return np.array([label is not None for label in self.labels], bool)

    def meant(self, meaning: Meaning) -> Floats:
        if not meaning.pass_labels:
            return self.scores
        passed = [label in meaning.pass_labels for label in self.labels]
        return np.where(self.labelled, passed, np.nan)


@dataclass(frozen=True)
class Sheet:
    example_ids: Ints
    """Ascending."""
    repetitions: int
    places: Ints
    """For each run, where its example is in `example_ids`."""
    crashed: Flags
    latencies_ms: Floats
    trace_ids: NDArray[Any]
    columns: dict[str, Column]

    @property
    def missing_runs(self) -> int:
        return len(self.example_ids) * self.repetitions - len(self.places)

    def column(self, name: str) -> Column:
        if name in self.columns:
            return self.columns[name]
        blank = Column.blank(len(self.places))
        if name == TASK_COMPLETED:
            return Column(
                (~self.crashed).astype(float), blank.labels, ~blank.recorded, blank.crashed
            )
        return blank

    def per_example(self, amounts: Flags | Floats) -> Floats:
        return np.bincount(self.places, amounts, len(self.example_ids)).astype(float)

    def only(self, example_ids: Ints) -> "Sheet":
        """The part about these examples, which are ascending and all in this sheet."""
        if len(example_ids) == len(self.example_ids):
            return self
        run_examples = self.example_ids[self.places]
        kept = np.flatnonzero(np.isin(run_examples, example_ids))
        return Sheet(
            example_ids,
            self.repetitions,
            np.searchsorted(example_ids, run_examples[kept]),
            self.crashed[kept],
            self.latencies_ms[kept],
            self.trace_ids[kept],
            {
                name: Column(c.scores[kept], c.labels[kept], c.recorded[kept], c.crashed[kept])
                for name, c in self.columns.items()
            },
        )


@dataclass(frozen=True)
class Scale:
    """One way of reading an evaluator, shared by the experiments that are compared."""

    name: str
    meaning: Meaning
    kind: Kind
    lowest: float
    highest: float

    @classmethod
    def of(cls, name: str, meaning: Meaning, sheets: Sequence[Sheet]) -> Self:
        columns = [sheet.column(name) for sheet in sheets]
        pairs = zip(columns, sheets, strict=True)
        given = np.concatenate([c.meant(meaning)[~(c.crashed | s.crashed)] for c, s in pairs])
        seen = np.unique(given[np.isfinite(given)])
        kind: Kind = "pass/fail" if np.isin(seen, (0, 1)).all() else "score"
        scoreless = all(np.isnan(column.meant(meaning)).all() for column in columns)
        if scoreless and any(column.labelled.any() for column in columns):
            kind = "label"
        if len(seen) == 1 and not 0 <= seen[0] <= 1:
            seen = seen * 2  # Or a crash would tie with the only score that there is.
        return cls(name, meaning, kind, float(seen.min(initial=0)), float(seen.max(initial=1)))

    @property
    def worst(self) -> float:
        """What a crash scores."""
        return self.highest if self.meaning.lower_is_better else self.lowest

    @property
    def direction(self) -> int:
        return -1 if self.meaning.lower_is_better else 1

    @property
    def width(self) -> float:
        return self.highest - self.lowest


def evaluator_names(sheets: Sequence[Sheet]) -> list[str]:
    names = sorted({name for sheet in sheets for name in sheet.columns} - {TASK_COMPLETED})
    return names + [TASK_COMPLETED] * any(sheet.crashed.any() for sheet in sheets)


@dataclass(frozen=True)
class ScoreSummary:
    """The four counts are of runs, and add up to examples times repetitions."""

    mean: float | None
    """Over the examples, each averaged first. It includes crashes, at the worst score."""
    scored: int
    crashed: int
    not_a_number: int
    missing: int
    """Never run, or never evaluated."""
    labels: dict[str, int]
    """The most common labels of an evaluator that gives no scores."""


class Scores:
    """What one evaluator says of one experiment."""

    def __init__(self, sheet: Sheet, scale: Scale) -> None:
        self.sheet, self.scale = sheet, scale
        self._column = column = sheet.column(scale.name)
        given = column.meant(scale.meaning)
        # Evaluators are also called on a crashed task's empty output, and may like what they see.
        self.crashed = sheet.crashed | column.crashed
        self.scored = ~self.crashed & (
            column.labelled if scale.kind == "label" else np.isfinite(given)
        )
        self.unscored = ~self.crashed & ~self.scored
        self.of_runs = np.where(self.crashed, scale.worst, np.where(self.scored, given, np.nan))
        unused = not column.recorded.any() and not sheet.crashed.all()
        if scale.kind == "label" or unused:
            self.of_runs = np.full(len(given), np.nan)

    @cached_property
    def of_examples(self) -> Floats:
        """NaN for an example without a score."""
        counts = self.sheet.per_example(~np.isnan(self.of_runs))
        sums = self.sheet.per_example(np.nan_to_num(self.of_runs))
        return sums / np.where(counts, counts, np.nan)

    @cached_property
    def scored_examples(self) -> Flags:
        """Where the evaluator itself gave a result."""
        return self.sheet.per_example(self.scored) > 0

    @cached_property
    def label_sets(self) -> list[set[str]]:
        """For each example, the labels that its runs got."""
        sets: list[set[str]] = [set() for _ in self.sheet.example_ids]
        places, labels = self.sheet.places[self.scored], self._column.labels[self.scored]
        for place, label in zip(places.tolist(), labels, strict=True):
            sets[place].add(label)
        return sets

    def summary(self, within: Flags | None = None) -> ScoreSummary:
        within = np.ones(len(self.sheet.example_ids), bool) if within is None else within
        runs = within[self.sheet.places]
        scored, crashed = int(self.scored[runs].sum()), int(self.crashed[runs].sum())
        not_a_number = int((self.unscored & self._column.recorded)[runs].sum())
        missing = int(within.sum()) * self.sheet.repetitions - scored - crashed - not_a_number
        labels = self._column.labels[runs & self.scored] if self.scale.kind == "label" else ()
        common = dict(Counter(labels).most_common(20))
        mean = mean_of(self.of_examples[within])
        return ScoreSummary(mean, scored, crashed, not_a_number, missing, common)

    def results_at(self, place: int) -> list[float | str]:
        """The score or label of each run of one example."""
        results = self._column.labels if self.scale.kind == "label" else self.of_runs
        counted = self.scored if self.scale.kind == "label" else ~np.isnan(self.of_runs)
        return list(results[(self.sheet.places == place) & counted].tolist())

    @cached_property
    def flaky(self) -> Flags:
        """The examples whose repetitions disagree."""
        if self.scale.kind == "label":
            return np.array([len(labels) > 1 for labels in self.label_sets], bool)
        lowest, highest = np.full((2, len(self.sheet.example_ids)), np.nan)
        np.fmin.at(lowest, self.sheet.places, self.of_runs)
        np.fmax.at(highest, self.sheet.places, self.of_runs)
        flaky: Flags = highest - lowest >= _FLAKY_SHARE_OF_SCALE * self.scale.width
        return flaky


def mean_of(values: Floats) -> float | None:
    numbers = values[~np.isnan(values)]
    return float(numbers.mean()) if len(numbers) else None
