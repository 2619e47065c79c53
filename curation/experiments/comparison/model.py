"""What a comparison is asked for, and what it reports."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from curation.experiments.comparison.examples import Flaky
from curation.experiments.comparison.gate import Check
from curation.experiments.comparison.verdicts import EvaluatorResult, Verdict
from curation.experiments.model import Experiment


@dataclass(frozen=True)
class Setup:
    """What to compare. The evaluator options add to what is marked on the dataset."""

    baseline: Experiment
    candidates: Sequence[Experiment]
    lower_is_better: Collection[str] = ()
    pass_labels: Mapping[str, Sequence[str]] = field(default_factory=dict)
    ignore: Collection[str] = ()


@dataclass(frozen=True)
class LeftOut:
    changed: int
    """Their input, output or metadata differs between the two dataset versions."""
    only_in_baseline: int
    only_in_candidate: int


@dataclass(frozen=True)
class Totals:
    """Over the compared examples."""

    runs: int
    crashed: int
    missing: int
    median_latency_ms: float | None
    mean_latency_ms: float | None
    total_tokens: int | None
    cost: float | None


@dataclass(frozen=True)
class Group:
    name: str | None
    """None for the examples in no split, or without the key."""
    examples: int
    evaluators: list[EvaluatorResult]


@dataclass(frozen=True)
class CandidateReport:
    experiment: Experiment
    verdict: Verdict
    compared: int
    left_out: LeftOut
    evaluators: list[EvaluatorResult]
    groups: list[Group]
    totals: dict[str, Totals]
    """Of the `baseline` and the `candidate`."""
    flaky_count: int
    flaky: list[Flaky]
    checks: list[Check]


@dataclass(frozen=True)
class Comparison:
    baseline: Experiment
    candidates: list[CandidateReport]
    alpha: float
    tests: int
    """How many tests share `alpha`: one for each evaluator of each candidate."""
    by: str | None
    passed: bool | None
    """None when no gate was asked for."""
