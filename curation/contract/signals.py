"""Signals: which ones a project looks for, and which ones its spans have."""

from typing import Annotated, Literal

from pydantic import Field, StringConstraints
from typing_extensions import TypedDict

from collector.contract.base import Name, Request, SpanId

TraceId = Annotated[str, StringConstraints(pattern="^[0-9a-fA-F]{32}$", to_lower=True)]
SignalName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z][A-Za-z0-9_-]{0,63}$")]


class NewSignal(Request):
    name: SignalName
    where: Annotated[str, StringConstraints(pattern=r"\S", max_length=10_000)] = Field(
        description="A filter. Each span that matches it has the signal."
    )
    description: str = Field("", max_length=1000, description="What the signal means.")


class DeclaredSignal(NewSignal):
    project: Name = "default"


class SignalInfo(TypedDict):
    name: str
    kind: Literal["built_in", "filter", "other"]
    """`other` is written by something else, such as a judge."""
    description: str
    where: str | None
    enabled: bool
    english_only: bool
    from_config: bool
    spans: int
    """How many of the project's spans it began at."""
    error: str | None
    """Why its filter could not run."""


class SavedSignal(SignalInfo):
    warnings: list[str]


class SpanSignal(TypedDict):
    trace_id: str
    span_id: str
    name: str
    evidence: str
    pattern: str
    origin: bool
    """Whether the failure began at this span."""
    related_trace_id: str | None
    related_span_id: str | None
    """The answer before, for `repeated_question` and `frustration`."""
    dismissed: bool


class Dismissal(Request):
    span_id: SpanId
    name: Name = Field(description="The signal.")
    trace_id: TraceId | None = Field(None, description="Needed only if spans share their id.")
    dismissed: bool = Field(True, description="False brings the signal back.")
