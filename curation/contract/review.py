"""Reviewing examples."""

from typing import Any, Literal

from pydantic import Field

from collector.contract.base import Request

ReviewDecision = Literal["accept", "correct", "reject", "reopen"]


class PendingExamples(Request):
    """The examples that need review, in these splits and with this text."""

    splits: list[str] = Field(default_factory=list)
    search: str = ""


class ReviewRequest(Request):
    """Give either `examples` or `pending`."""

    decision: ReviewDecision
    examples: list[str] | None = None
    pending: PendingExamples | None = None
    output: dict[str, Any] | None = None
    """The expected output, for `correct`."""
