"""Topics: spans grouped, or ranked, by what their questions mean."""

from typing import Annotated

from pydantic import Field
from typing_extensions import TypedDict

from collector.contract.base import Expression, Name
from collector.contract.options import Shown
from collector.contract.reports import SpanRange

DEFAULT_SAMPLE = 10_000


class QuestionSample(SpanRange):
    """The spans whose questions are read."""

    where: Annotated[Expression, Shown(flags="-w --where", form="FILTER")] = Field(
        "", description="Which spans to read. Without a filter, the root of each trace."
    )
    sample: int = Field(
        DEFAULT_SAMPLE, ge=1, le=100_000, description="Read at most this many, picked at random."
    )


class TopicQuery(QuestionSample):
    dataset: Annotated[Name | None, Shown(flags="-d --dataset", form="NAME")] = Field(
        None, description="Count how many of each topic's spans this dataset covers."
    )


class EmbeddingProgress(TypedDict):
    """In distinct questions."""

    done: int
    total: int


class SignalShare(TypedDict):
    name: str
    count: int


class Topic(TypedDict):
    name: str
    count: int
    questions: list[str]
    """The most typical ones."""
    failed: int
    """The spans that have a signal. A root has those of its whole trace."""
    failure_rate: float
    signals: list[SignalShare]
    """The most frequent first."""
    covered: int | None
    """The spans that the dataset links to. None if no dataset was named."""
    span_ids: list[str]


class TopicReport(TypedDict):
    topics: list[Topic]
    """The largest first. Questions that are like no other come last, as `Other`."""
    matched: int
    """The matching spans that have a question."""
    sampled: int
    warnings: list[str]
