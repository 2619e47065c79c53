"""Experiments, their runs, and the scores of those runs."""

from typing import Any

from pydantic import Field
from typing_extensions import TypedDict

from collector.contract.base import Request


class NewExperiment(Request, extra="ignore"):
    """The Phoenix clients send this."""

    name: str | None = None
    description: str | None = None
    metadata: dict[str, Any] | None = None
    version_id: str | None = Field(None, description="By default the dataset's latest.")
    splits: list[str] | None = None
    repetitions: int = 1


class EvaluatorMark(Request):
    """How every comparison on a dataset should read one evaluator."""

    name: str
    lower_is_better: bool = False
    pass_labels: tuple[str, ...] = Field((), description="These score 1, and other labels 0.")


class MarkedEvaluator(TypedDict):
    name: str
    lower_is_better: bool
    pass_labels: list[str]


class Experiment(TypedDict):
    id: str
    dataset_id: str
    dataset_version_id: str
    name: str
    label: str
    """The name, with a number if the dataset has another experiment of that name."""
    description: str | None
    metadata: dict[str, Any]
    splits: list[str]
    repetitions: int
    project_name: str
    tags: list[str]
    created_at: str
    updated_at: str
    example_count: int
    successful_run_count: int
    failed_run_count: int
    missing_run_count: int


class ScoreSummary(TypedDict):
    """One evaluator's results. `scored` to `missing` count runs, and add up to all of them."""

    mean: float | None
    """Over the examples, each averaged over its repetitions first."""
    scored: int
    crashed: int
    """The task crashed. These are in the mean, at the worst score."""
    not_a_number: int
    missing: int
    """Never run, never evaluated, or the evaluator crashed. These are not in the mean."""
    evaluator_errors: int
    """How many of the missing ones are missing because the evaluator crashed."""
    labels: dict[str, int]
    """The most common labels of an evaluator that gives no scores."""


class ScoredExperiment(Experiment, total=False):
    scores: dict[str, ScoreSummary]
    """By evaluator. A list has them only if they are asked for."""


class ExperimentRun(TypedDict):
    id: str
    experiment_id: str
    dataset_example_id: str
    repetition_number: int
    output: Any
    error: str | None
    trace_id: str | None
    start_time: str
    end_time: str


class Evaluation(TypedDict):
    name: str
    score: float | None
    label: str | None
    explanation: str | None
    error: str | None
    annotator_kind: str
    trace_id: str | None
    metadata: dict[str, Any]
    start_time: str
    end_time: str


class RunUsage(TypedDict):
    """What the spans of a run's trace used. None where no span says."""

    project: str | None
    prompt_tokens: int | None
    completion_tokens: int | None
    total_tokens: int | None
    cost: float | None


class RunDetail(ExperimentRun):
    note: str | None
    """Why the output is no ordinary answer, such as that it was cut off."""
    latency_ms: float
    usage: RunUsage
    evaluations: list[Evaluation]
