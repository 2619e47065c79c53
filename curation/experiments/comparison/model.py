"""What the comparison service takes and returns. `api/comparisons.py` makes replies of these."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from curation.contract.comparisons import (
    CandidateFindings,
    ComparisonSummary,
    ExampleChange,
    FlakyScores,
    ReadingOptions,
)
from curation.datasets.model import Example
from curation.experiments.model import EvaluatedRun, StoredExperiment


@dataclass(frozen=True)
class ComparisonSetup:
    baseline: StoredExperiment
    candidates: Sequence[StoredExperiment]
    options: ReadingOptions = field(default_factory=ReadingOptions)


@dataclass(frozen=True)
class CandidateResult:
    experiment: StoredExperiment
    findings: CandidateFindings
    flaky: list[tuple[Example, FlakyScores]]


@dataclass(frozen=True)
class ComparisonResult:
    summary: ComparisonSummary
    candidates: list[CandidateResult]


@dataclass(frozen=True)
class ExampleRuns:
    """One experiment's runs of one example."""

    runs: list[EvaluatedRun]
    crashed: list[EvaluatedRun]
    failed: list[EvaluatedRun]
    """Those that did not crash, and failed a pass/fail evaluator."""
    shown: EvaluatedRun | None
    change: ExampleChange
    """For the baseline it holds only its own scores."""


@dataclass(frozen=True)
class ExampleRow:
    example: Example
    baseline: ExampleRuns
    candidates: list[ExampleRuns]
