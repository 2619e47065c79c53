"""What the experiment service takes and returns. Times are nanoseconds since the epoch."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Experiment:
    id: int
    dataset_id: int
    version_id: int
    name: str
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


@dataclass(frozen=True, kw_only=True)
class Run(NewRun):
    id: int
    experiment_id: int

    @property
    def latency_ms(self) -> float:
        return (self.end_time - self.start_time) / 1e6


@dataclass(frozen=True, kw_only=True)
class Evaluation:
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
class Usage:
    """What the spans of one trace used. None where no span says."""

    project: str | None = None
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    total_tokens: int | None = None
    cost: float | None = None


@dataclass(frozen=True)
class RunDetail:
    run: Run
    evaluations: list[Evaluation]
    usage: Usage


@dataclass(frozen=True)
class Meaning:
    """How to read an evaluator's results."""

    lower_is_better: bool = False
    pass_labels: tuple[str, ...] = ()
    """If any, a result scores 1 when it has one of these labels and 0 when it has another."""
