"""Reviewing examples, alone or as a team."""

from typing import Annotated, Any, Literal

from pydantic import Field, StringConstraints
from typing_extensions import TypedDict

from collector.contract.base import Request, Reviewer
from curation.contract.datasets import DatasetChange, DatasetExample, DatasetWrite

ReviewDecision = Literal["accept", "correct", "reject", "reopen"]
Note = Annotated[str, StringConstraints(max_length=10_000)]


class PendingExamples(Request):
    """The examples that need review, in these splits and with this text."""

    splits: list[str] = Field(default_factory=list)
    search: str = ""


class ReviewRequest(DatasetWrite):
    """Give either `examples` or `pending`. With `base_version`, those pending in that version."""

    decision: ReviewDecision
    examples: list[str] | None = None
    pending: PendingExamples | None = None
    output: dict[str, Any] | None = Field(None, description="The expected output, for `correct`.")
    note: Note | None = None
    overrule: bool = Field(
        False, description="Settle a disagreement, or replace a colleague's decision."
    )


class NextExampleRequest(Request):
    reviewer: Reviewer | None = None
    splits: list[str] = Field(default_factory=list)
    after: str | None = Field(None, description="An example to go on from, when skipping it.")
    disputed: bool = Field(False, description="Take the disagreements instead.")


class OpinionWithdrawal(Request):
    example: str
    reviewer: Reviewer | None = None


class NewReviewNote(OpinionWithdrawal):
    note: Note


class SecondOpinions(Request):
    share: float = Field(ge=0, le=1, description="Of the queue, to go to two reviewers.")


class ReviewResult(DatasetChange):
    num_awaiting_second_opinion: int
    """Examples on which this was the first of two opinions. They still need review."""
    num_disputed: int
    """Examples on which two opinions differ. They wait for someone to overrule them."""


class NextExample(TypedDict):
    example: DatasetExample | None
    """None when nothing is left that no colleague is working on."""
    base_version: str


class ReviewEntry(TypedDict):
    """An opinion, a note, or a decision that came with a note."""

    reviewer: str | None
    created_at: str
    decision: ReviewDecision | None
    output: dict[str, Any] | None
    note: str | None
    is_open: bool
    """It is an opinion on an example that is not decided yet."""


class AgreementFigures(TypedDict):
    compared: int
    """Examples that have had two opinions."""
    agreed: int
    """Those on which both made the same one of accept, correct and reject."""
    agreement: float | None
    kappa: float | None
    """Cohen's. None if it is undefined, as when both have only ever made one decision."""


class ReviewerPair(AgreementFigures):
    reviewers: list[str]


class ReviewAgreement(AgreementFigures):
    second_opinion_share: float
    pairs: list[ReviewerPair]
    awaiting_second_opinion: int
    disputed: list[str]
    """The `node_id` of each example that waits for someone to overrule two opinions."""
