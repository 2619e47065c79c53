"""Experiments and runs as they are stored. Times are nanoseconds since the epoch."""

from dataclasses import dataclass, field
from typing import Any

from curation.contract.experiments import RunUsage

NO_EXPECTED_OUTPUT = "The example has no expected output yet."
"""An evaluation with this error did not crash, and trying it again would not help."""


@dataclass(frozen=True)
class StoredExperiment:
    id: int
    dataset_id: int
    version_id: int
    name: str
    label: str
    description: str | None
    metadata: dict[str, Any]
    splits: list[str]
    repetitions: int
    project_name: str
    """Where the task's spans go."""
    tags: list[str]
    created_at: int
    updated_at: int
    """Rises with every run and evaluation."""
    example_count: int
    successful_run_count: int
    failed_run_count: int
    missing_run_count: int


@dataclass(frozen=True, kw_only=True)
class NewRun:
    example_id: int
    output: Any
    start_time: int
    end_time: int
    repetition: int = 1
    trace_id: str | None = None
    error: str | None = None
    note: str | None = None
    """Why the output is no ordinary answer, such as that it was cut off."""


@dataclass(frozen=True, kw_only=True)
class StoredRun(NewRun):
    id: int
    experiment_id: int

    @property
    def latency_ms(self) -> float:
        return (self.end_time - self.start_time) / 1e6


@dataclass(frozen=True, kw_only=True)
class StoredEvaluation:
    name: str
    start_time: int
    end_time: int
    score: float | None = None
    label: str | None = None
    explanation: str | None = None
    error: str | None = None
    annotator_kind: str = "CODE"
    trace_id: str | None = None
    metadata: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class EvaluatedRun:
    run: StoredRun
    evaluations: list[StoredEvaluation]
    usage: RunUsage


@dataclass(frozen=True)
class Meaning:
    """How to read an evaluator's results."""

    lower_is_better: bool = False
    pass_labels: tuple[str, ...] = ()
    """If any, a result scores 1 when it has one of these labels and 0 when it has another."""
