"""Comparisons of experiments: verdicts, the gate's checks, and the examples behind them.

The requests are `TypedDict`s, since that is the only way to type the keyword options of a client
method that also takes any number of candidates.
"""

from collections.abc import Mapping, Sequence
from typing import Annotated, Literal, Required

from pydantic import Field, FiniteFloat, with_config
from typing_extensions import TypedDict

from collector.contract.base import Page
from curation.contract.datasets import DatasetExample
from curation.contract.experiments import Experiment, RunDetail, ScoreSummary

DEFAULT_ALPHA = 0.05
MAX_CANDIDATES = 20
TASK_COMPLETED = "(task completed)"
"""A pass/fail score that is compared like an evaluator's whenever a task has crashed."""

Verdict = Literal["better", "worse", "no clear difference", "not compared"]
ScoreKind = Literal["pass/fail", "score", "label"]
Show = Literal["all", "regressed", "improved", "changed", "failed", "crashed", "flaky"]
Status = Literal["regressed", "missing", "relabelled", "improved", "unchanged", "left out"]
Side = Literal["baseline", "candidate"]


class ReadingOptions(TypedDict, total=False):
    """How to find the experiments and read their scores. It adds to the dataset's marks."""

    dataset: str | None
    """Where to look for names and tags."""
    lower_is_better: Sequence[str]
    pass_labels: Mapping[str, Sequence[str]]
    ignore: Sequence[str]


class ComparisonOptions(ReadingOptions, total=False):
    alpha: float
    by: str | None
    """`split` or `metadata.KEY`."""
    fail_on_regression: bool
    min_scores: Mapping[str, FiniteFloat]
    max_scores: Mapping[str, FiniteFloat]
    allow_unfinished: bool
    """Judge the results that there are, as for a test suite that skips some tests."""


class ExperimentsToCompare(ReadingOptions):
    baseline: Required[str]
    candidates: Required[Annotated[list[str], Field(min_length=1, max_length=MAX_CANDIDATES)]]


@with_config(extra="forbid")
class ComparisonRequest(ExperimentsToCompare, ComparisonOptions):
    pass


@with_config(extra="forbid")
class ComparedExamplesRequest(ExperimentsToCompare, total=False):
    show: Show
    cursor: Annotated[int, Field(ge=0, lt=2**31)]
    limit: Annotated[int, Field(ge=1, le=1000)]


class EvaluatorResult(TypedDict):
    name: str
    kind: ScoreKind
    lower_is_better: bool
    crash_score: float | None
    """What a crashed task scores: the worst score in any of the experiments compared."""
    baseline: ScoreSummary
    candidate: ScoreSummary
    """If there are pairs, both means are over those, so that they differ by `difference`."""
    is_partial: bool
    """The pairs leave out some of a side's results, so the means are not the experiments' own."""
    pairs: int
    """Examples with a result on both sides. The fields below are about these."""
    improved: int
    regressed: int
    unchanged: int
    relabelled: int
    """Examples whose label changed, for an evaluator that gives no scores."""
    verdict: Verdict
    difference: float | None
    """Candidate minus baseline."""
    low: float | None
    high: float | None
    """None when there are too few pairs to set a limit."""
    p_value: float | None
    """Corrected like the interval, so it is under `alpha` exactly when that leaves out zero."""
    test: Literal["exact", "permutation"] | None
    too_small: bool
    """Even if every example had changed the same way, that would not be significant."""
    remark: str | None


class GroupResult(TypedDict):
    name: str | None
    """None for the examples in no split, or without the key."""
    examples: int
    evaluators: list[EvaluatorResult]


class LeftOut(TypedDict):
    changed: int
    """Their input, output or metadata differs between the two dataset versions."""
    only_in_baseline: int
    only_in_candidate: int


class RunTotals(TypedDict):
    """Latency, tokens and cost are of the examples that both experiments ran."""

    runs: int
    crashed: int
    missing: int
    median_latency_ms: float | None
    mean_latency_ms: float | None
    total_tokens: int | None
    cost: float | None


class GateCheck(TypedDict):
    name: str
    passed: bool
    message: str


class FlakyScores(TypedDict):
    """An evaluator whose results differ between the repetitions of one example."""

    side: Side
    evaluator: str
    results: list[float | str]


class FlakyExample(FlakyScores):
    example: DatasetExample


class CandidateFindings(TypedDict):
    """What a comparison found about one candidate."""

    verdict: Verdict
    compared: int
    """The examples that both experiments ran."""
    not_run: int
    """The examples that both hold, and that one or both did not run."""
    without_expected_output: int
    """How many of the compared examples have no expected output, or await review."""
    left_out: LeftOut
    evaluators: list[EvaluatorResult]
    groups: list[GroupResult]
    totals: dict[Side, RunTotals]
    flaky_count: int
    checks: list[GateCheck]


class CandidateReport(CandidateFindings):
    experiment: Experiment
    flaky: list[FlakyExample]


class ComparisonSummary(TypedDict):
    alpha: float
    tests: int
    """How many tests share `alpha`: one for each evaluator of each candidate."""
    by: str | None
    passed: bool | None
    """None when no gate was asked for."""
    scores: list[dict[str, ScoreSummary]]
    """Each experiment's own, over all of its examples, by evaluator. The baseline's come first."""
    means_apart: bool
    """There are several candidates and a partial result. A report then lists `scores` apart, and
    leaves out the means of partial results, so that an experiment has only one mean."""


class Comparison(ComparisonSummary):
    baseline: Experiment
    candidates: list[CandidateReport]


class DiffPiece(TypedDict):
    """The old text is the `same` and `removed` pieces, and the new one `same` and `added`."""

    change: Literal["same", "removed", "added"]
    text: str


class CallChange(TypedDict):
    """One tool call of two trajectories that are set side by side."""

    change: Literal["same", "removed", "added", "arguments"]
    """`arguments`: both made the call, with different arguments."""
    name: str
    old_arguments: str | None
    new_arguments: str | None


class ScoreChange(TypedDict):
    status: Status
    baseline: float | None
    candidate: float | None
    difference: float | None


class ExampleChange(TypedDict):
    """How one candidate did on one example."""

    status: Status
    scores: dict[str, ScoreChange]
    shown_repetition: int | None
    """The run to look at: one that crashed, else failed, else differs from the baseline's."""
    diff: list[DiffPiece]
    """From the output of the baseline's shown run to that of this one."""
    tool_calls: list[CallChange]
    """The same for their tool calls, if either output is a trajectory."""


class CandidateRuns(ExampleChange):
    experiment_id: str
    runs: list[RunDetail]


class ComparedExample(TypedDict):
    example: DatasetExample
    baseline: list[RunDetail]
    baseline_shown_repetition: int | None
    candidates: list[CandidateRuns]


class ComparedExamples(Page[list[ComparedExample]]):
    total: int
