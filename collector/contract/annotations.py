"""Annotations and notes, in the shapes that Phoenix's clients use, and annotating by filter."""

from datetime import datetime
from typing import Any, Generic, Literal, NotRequired, TypeVar

from pydantic import BaseModel, Field
from typing_extensions import TypedDict

from collector.contract.base import Expression, Request, Reviewer

Data = TypeVar("Data")
AnnotatorKind = Literal["HUMAN", "LLM", "CODE"]


class _PhoenixRequest(BaseModel, defer_build=True):
    """Unknown fields are ignored, as Phoenix ignores them."""


class AnnotationsRequest(_PhoenixRequest, Generic[Data]):
    data: Data
    reviewer: Reviewer | None = None


class GivenResult(_PhoenixRequest):
    label: str | None = None
    score: float | None = None
    explanation: str | None = None


class NewAnnotation(_PhoenixRequest):
    name: str
    annotator_kind: AnnotatorKind = "HUMAN"
    result: GivenResult | None = None
    metadata: dict[str, Any] | None = None
    identifier: str | None = None
    """One annotator's annotations of a name replace each other, unless this differs."""


class NewSpanAnnotation(NewAnnotation):
    span_id: str


class NewDocumentAnnotation(NewSpanAnnotation):
    document_position: int = Field(ge=0, lt=2**31)


class NewTraceAnnotation(NewAnnotation):
    trace_id: str


class NewSessionAnnotation(NewAnnotation):
    session_id: str


class NewNote(_PhoenixRequest):
    note: str
    identifier: str | None = None


class NewSpanNote(NewNote):
    span_id: str


class NewTraceNote(NewNote):
    trace_id: str


class NewSessionNote(NewNote):
    session_id: str


class AnnotateWhere(NewAnnotation, Request):
    where: Expression
    target: Literal["span", "trace", "session"] = "span"
    start_time: datetime | None = None
    end_time: datetime | None = None
    dry_run: bool = False
    reviewer: Reviewer | None = None


class AnnotationId(TypedDict):
    id: str


class AnnotationResult(TypedDict):
    label: str | None
    score: float | None
    explanation: str | None


class AnnotationReply(AnnotationId):
    span_id: NotRequired[str]
    trace_id: NotRequired[str]
    session_id: NotRequired[str]
    document_position: NotRequired[int]
    name: str
    annotator_kind: str
    author: str | None
    """The name of the key that wrote it, or the `reviewer` that was given."""
    result: AnnotationResult
    metadata: dict[str, Any]
    identifier: str
    source: str
    user_id: None
    created_at: str
    updated_at: str


class Annotated(TypedDict):
    count: int
    warnings: list[str]
