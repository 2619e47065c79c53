"""Annotations and notes, in Phoenix's shape, and annotating by filter."""

from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, Any, Generic, Literal, TypeVar

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field
from starlette.responses import Response

from collector.analysis import annotations
from collector.analysis.annotations import NOTE
from collector.api.addressing import PROJECT_PATH, PageSize, Repeated, project_name, selection
from collector.api.wire import Json, iso_time, node_id, node_number, one, page
from collector.errors import NotFoundError
from collector.store.finder import SpanFinder
from collector.store.interface import Annotation, Target

Data = TypeVar("Data")


class Body(BaseModel, Generic[Data]):
    data: Data


class Result(BaseModel):
    label: str | None = None
    score: float | None = None
    explanation: str | None = None


class Judgement(BaseModel):
    name: str
    annotator_kind: Literal["HUMAN", "LLM", "CODE"] = "HUMAN"
    result: Result | None = None
    metadata: dict[str, Any] | None = None
    identifier: str | None = None

    def on(self, target: Target, target_id: str, position: int | None = None) -> Annotation:
        return Annotation(
            target,
            target_id,
            self.name,
            **dict(self.result or Result()),
            annotator_kind=self.annotator_kind,
            identifier=self.identifier or "",
            position=position,
            metadata=self.metadata or {},
        )


class SpanAnnotation(Judgement):
    span_id: str


class DocumentAnnotation(SpanAnnotation):
    document_position: int = Field(ge=0, lt=2**31)


class TraceAnnotation(Judgement):
    trace_id: str


class SessionAnnotation(Judgement):
    session_id: str


class Note(BaseModel):
    span_id: str
    note: str
    identifier: str | None = None


class AnnotationByFilter(Judgement, extra="forbid"):
    where: str
    target: Literal["span", "trace", "session"] = "span"
    start_time: datetime | None = None
    end_time: datetime | None = None
    dry_run: bool = False


def router(finder: SpanFinder) -> APIRouter:
    routes = APIRouter(tags=["annotations"])

    def store(given: Sequence[Annotation], sync: bool) -> Json:
        """Stored before the reply either way. Only `sync` insists that the targets exist."""
        if any(annotation.name.strip() == NOTE for annotation in given):
            return Json({"detail": f"The name {NOTE!r} is kept for POST /v1/span_notes."}, 400)
        stored = annotations.annotate(finder, given, must_exist=sync)
        return one([{"id": _id(annotation)} for annotation in stored])

    @routes.post("/v1/span_annotations")
    def annotate_spans(body: Body[list[SpanAnnotation]], sync: bool = False) -> Json:
        return store([a.on("span", a.span_id) for a in body.data], sync)

    @routes.post("/v1/document_annotations")
    def annotate_documents(body: Body[list[DocumentAnnotation]], sync: bool = False) -> Json:
        return store([a.on("document", a.span_id, a.document_position) for a in body.data], sync)

    @routes.post("/v1/trace_annotations")
    def annotate_traces(body: Body[list[TraceAnnotation]], sync: bool = False) -> Json:
        return store([a.on("trace", a.trace_id) for a in body.data], sync)

    @routes.post("/v1/session_annotations")
    def annotate_sessions(body: Body[list[SessionAnnotation]], sync: bool = False) -> Json:
        return store([a.on("session", a.session_id) for a in body.data], sync)

    @routes.post("/v1/span_notes")
    def add_note(body: Body[Note]) -> Json:
        note = annotations.note(body.data.span_id, body.data.note, body.data.identifier)
        return one({"id": _id(annotations.annotate(finder, [note])[0])})

    @routes.post(f"{PROJECT_PATH}/annotate")
    def annotate_by_filter(project: str, body: AnnotationByFilter) -> Json:
        """Annotate each matching span, or its trace or session."""
        chosen = selection(finder, project, body.where, body.start_time, body.end_time)
        template = body.on(body.target, "")
        return one(annotations.annotate_matching(finder, chosen, template, body.dry_run))

    @routes.delete("/v1/annotations/{annotation_id:path}", status_code=204)
    def delete_annotation(annotation_id: str) -> Response:
        numbers = (node_number(_kind(target), annotation_id) for target in annotations.ID_COLUMNS)
        if not finder.store.delete_annotations([n for n in numbers if n is not None]):
            raise NotFoundError(f"There is no annotation {annotation_id!r}.")
        return Response(status_code=204)

    for target in annotations.ID_COLUMNS:
        _add_listing(routes, finder, target)
    return routes


def _add_listing(routes: APIRouter, finder: SpanFinder, target: Target) -> None:
    @routes.get(f"{PROJECT_PATH}/{target}_annotations", name=f"list_{target}_annotations")
    def list_annotations(
        project: str,
        ids: Annotated[list[str], Query(alias=f"{annotations.ID_COLUMNS[target]}s")],
        include_annotation_names: Repeated,
        exclude_annotation_names: Repeated,
        limit: PageSize = 1000,
        cursor: str | None = None,
    ) -> Json:
        name = finder.project(project_name(finder, project)).name
        names = set(include_annotation_names), set(exclude_annotation_names)
        found = annotations.annotation_page(finder, name, target, ids, *names, limit, cursor)
        return page(list(map(annotation_json, found.items)), found.next_cursor)


def annotation_json(annotation: Annotation) -> dict[str, Any]:
    position = {} if annotation.position is None else {"document_position": annotation.position}
    return {
        "id": _id(annotation),
        annotations.ID_COLUMNS[annotation.target]: annotation.target_id,
        **position,
        "name": annotation.name,
        "annotator_kind": annotation.annotator_kind,
        "result": {key: getattr(annotation, key) for key in Result.model_fields},
        "metadata": annotation.metadata,
        "identifier": annotation.identifier,
        "source": annotation.source,
        "user_id": None,
        "created_at": iso_time(annotation.created_at),
        "updated_at": iso_time(annotation.updated_at),
    }


def _kind(target: Target) -> str:
    return f"{target.title()}Annotation"


def _id(annotation: Annotation) -> str:
    return node_id(_kind(annotation.target), annotation.id)
