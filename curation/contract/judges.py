"""Judges, which ask a model about live spans, and the checks of them against people's labels."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, StringConstraints, model_validator
from typing_extensions import TypedDict

from collector.contract.base import Expression, Name, Request
from collector.contract.options import Shown
from curation.contract.signals import SignalName

JudgeLabel = Literal["pass", "fail"]
JudgeStatus = Literal["active", "paused", "over_budget", "failing"]


class JudgeOptions(Request):
    project: Annotated[Name, Shown(flags="-p --project")] = Field(
        default="default", description="The project whose spans it judges."
    )
    where: Annotated[Expression, Shown(flags="-w --where", form="FILTER")] = Field(
        default="parent_id is None", description="The spans to judge."
    )
    criteria: Annotated[str, StringConstraints(pattern=r"\S", max_length=20_000)] | None = Field(
        default=None, description="What a good response does, in words."
    )
    prompt: Annotated[Name | None, Shown(form="NAME[@TAG]")] = Field(
        default=None, description="A saved prompt that holds the criteria."
    )
    provider: Name | None = Field(
        default=None, description="By default the prompt's, or the only one with a key."
    )
    model: Name | None = Field(default=None, description="By default the prompt's.")
    rate: float = Field(default=1, gt=0, le=1, description="The share of the matches to judge.")
    daily_budget: Annotated[float, Shown(form="DOLLARS")] = Field(
        default=1, gt=0, le=1e6, description="The most to spend in a UTC day."
    )
    daily_calls: int = Field(
        default=1000,
        ge=1,
        le=10**7,
        description="The most calls in a UTC day, which also bounds a model with no known price.",
    )
    backfill: bool = Field(default=False, description="Also judge the spans stored already.")

    @model_validator(mode="after")
    def _says_what_to_ask(self) -> Self:
        if (self.criteria is None) == (self.prompt is None):
            raise ValueError("give either `criteria` or `prompt`")
        if self.criteria and not self.model:
            raise ValueError("`criteria` needs a `model`")
        return self


class JudgeDefinition(JudgeOptions):
    name: SignalName = Field(description="It names the annotation and the signal too.")


class JudgePreviewRequest(JudgeOptions):
    spans: int = Field(default=5, ge=1, le=50, description="How many of the newest to judge.")


class JudgeCheckRequest(Request):
    annotation: Annotated[Name | None, Shown(form="NAME")] = Field(
        default=None,
        description="The people's annotation. By default the judge's name, or their only one.",
    )
    fail_labels: Annotated[list[Name], Shown(flags="--fail-label", form="LABEL")] = Field(
        default=[], max_length=100, description="A label that means fail. Others then mean pass."
    )
    limit: int = Field(default=100, ge=1, le=500, description="Check at most this many spans.")


class JudgeVerdict(TypedDict):
    trace_id: str
    span_id: str
    label: JudgeLabel | None
    """None if there is an `error`."""
    score: float | None
    explanation: str | None
    error: str | None
    question: str | None
    answer: str | None
    """The start of each."""


class JudgePreview(TypedDict):
    verdicts: list[JudgeVerdict]
    cost_per_call: float | None
    """In dollars. None if the model's price is not known."""
    matches_per_day: int
    """In the last 24 hours."""
    calls_per_day: int
    cost_per_day: float | None
    """Both are after the sampling rate, and within the daily limits."""
    stored_matches: int
    backfill_cost: float | None
    warnings: list[str]


class Estimate(TypedDict):
    """A figure with its 95% interval."""

    value: float
    low: float
    high: float


class Disagreement(JudgeVerdict):
    people: JudgeLabel


class JudgeAccuracy(TypedDict):
    """How well a judge agreed with people. The thing to find is a failure."""

    checked_at: str
    annotation: str
    spans: int
    both_fail: int
    only_judge_fails: int
    only_people_fail: int
    both_pass: int
    precision: Estimate | None
    recall: Estimate | None
    kappa: Estimate | None
    stale: bool
    """The judge's criteria or model have changed since."""
    warnings: list[str]


class JudgeCheck(JudgeAccuracy):
    disagreements: list[Disagreement]


class JudgeCounts(TypedDict):
    calls: int
    cost: float | None
    """In dollars. None if no call had a known price."""
    passed: int
    """A span that was judged again counts once, by its latest verdict."""
    failed: int
    skipped: int
    """Matches that had no content, or that left the queue because it was full."""


class JudgeInfo(TypedDict):
    name: str
    project: str
    where: str
    criteria: str | None
    prompt: str | None
    provider: str | None
    model: str | None
    rate: float
    daily_budget: float
    daily_calls: int
    backfill: bool
    status: JudgeStatus
    error: str | None
    warnings: list[str]
    from_config: bool
    created_at: str
    today: JudgeCounts
    total: JudgeCounts
    waiting: int
    given_up: int
    """Spans on which the model would give no verdict. Resuming tries them again."""
    lag_seconds: float
    check: JudgeAccuracy | None
    """The latest. None if nobody has checked the judge."""


JudgeChanges = dict[str, Any]
"""Some of the fields of `JudgeOptions`."""
