"""Annotations and notes, in Phoenix's shape, and annotating by filter."""

from collections.abc import Sequence
from typing import Annotated, Any, cast

from fastapi import APIRouter, HTTPException, Query
from msgspec.structs import replace
from starlette.requests import Request
from starlette.responses import Response

from collector.analysis.annotations import annotation_page
from collector.api.addressing import PROJECT_PATH, PageSize, Repeated, project_name, selection
from collector.api.author import author_of
from collector.api.wire import Json, iso_time, node_id, node_number, one, page
from collector.contract import annotations as contract
from collector.contract.annotations import AnnotationId, AnnotationReply, AnnotationsRequest
from collector.contract.base import One, Page
from collector.edits import annotations
from collector.edits.annotations import NOTE
from collector.errors import NotFoundError
from collector.store.finder import SpanFinder
from collector.store.interface import TARGET_COLUMNS, Annotation, Target

InProject = Annotated[str | None, Query(description="Needed for a session id in several projects.")]

_ANNOTATIONS: dict[Target, Any] = {
    "span": AnnotationsRequest[list[contract.NewSpanAnnotation]],
    "document": AnnotationsRequest[list[contract.NewDocumentAnnotation]],
    "trace": AnnotationsRequest[list[contract.NewTraceAnnotation]],
    "session": AnnotationsRequest[list[contract.NewSessionAnnotation]],
}
_NOTES: dict[Target, Any] = {
    "span": AnnotationsRequest[contract.NewSpanNote],
    "trace": AnnotationsRequest[contract.NewTraceNote],
    "session": AnnotationsRequest[contract.NewSessionNote],
}


def router(finder: SpanFinder) -> APIRouter:
    routes = APIRouter(tags=["annotations"])

    @routes.post(f"{PROJECT_PATH}/annotate")
    def annotate_by_filter(
        request: Request, project: str, body: contract.AnnotateWhere
    ) -> Json[One[contract.Annotated]]:
        """Annotate each matching span, or its trace or session."""
        chosen = selection(finder, project, body.where, body.start_time, body.end_time)
        template = replace(_annotation(body.target, body), author=author_of(request, body.reviewer))
        return one(annotations.annotate_matching(finder, chosen, template, body.dry_run))

    @routes.delete("/v1/annotations/{annotation_id:path}", status_code=204)
    def delete_annotation(annotation_id: str) -> Response:
        numbers = (node_number(_kind(target), annotation_id) for target in TARGET_COLUMNS)
        if not annotations.delete_annotations(finder, [n for n in numbers if n is not None]):
            raise NotFoundError(f"There is no annotation {annotation_id!r}.")
        return Response(status_code=204)

    for target in TARGET_COLUMNS:
        _add_writing(routes, finder, target)
        _add_listing(routes, finder, target)
    return routes


def _add_writing(routes: APIRouter, finder: SpanFinder, target: Target) -> None:
    def store(
        given: Sequence[Annotation], author: str | None, project: str | None, must_exist: bool
    ) -> list[AnnotationId]:
        signed = [replace(each, author=author, project=project or None) for each in given]
        return [{"id": _id(each)} for each in annotations.annotate(finder, signed, must_exist)]

    @routes.post(f"/v1/{target}_annotations", name=f"annotate_{target}s")
    def annotate(
        request: Request,
        body: _ANNOTATIONS[target],  # type: ignore[valid-type]
        sync: bool = False,
        project: InProject = None,
    ) -> Json[One[list[AnnotationId]]]:
        """Stored before the reply either way. Only `sync` insists that the targets exist."""
        sent = cast(AnnotationsRequest[list[contract.NewAnnotation]], body)
        if any(each.name.strip() == NOTE for each in sent.data):
            noted = target if target in _NOTES else "span"
            raise HTTPException(400, f"The name {NOTE!r} is kept for POST /v1/{noted}_notes.")
        given = [_annotation(target, each) for each in sent.data]
        return one(store(given, author_of(request, sent.reviewer), project, sync))

    if target in _NOTES:

        @routes.post(f"/v1/{target}_notes", name=f"add_{target}_note")
        def add_note(
            request: Request,
            body: _NOTES[target],  # type: ignore[valid-type]
            project: InProject = None,
        ) -> Json[One[AnnotationId]]:
            sent = cast(AnnotationsRequest[contract.NewNote], body)
            target_id = getattr(sent.data, TARGET_COLUMNS[target])
            note = annotations.note(target, target_id, sent.data.note, sent.data.identifier)
            return one(store([note], author_of(request, sent.reviewer), project, True)[0])


def _annotation(target: Target, sent: contract.NewAnnotation) -> Annotation:
    return Annotation(
        target,
        getattr(sent, TARGET_COLUMNS[target], ""),
        sent.name,
        **dict(sent.result or contract.GivenResult()),
        annotator_kind=sent.annotator_kind,
        identifier=sent.identifier or "",
        position=getattr(sent, "document_position", None),
        metadata=sent.metadata or {},
    )


def _add_listing(routes: APIRouter, finder: SpanFinder, target: Target) -> None:
    @routes.get(f"{PROJECT_PATH}/{target}_annotations", name=f"list_{target}_annotations")
    def list_annotations(
        project: str,
        ids: Annotated[list[str], Query(alias=f"{TARGET_COLUMNS[target]}s", default_factory=list)],
        identifier: Repeated,
        include_annotation_names: Repeated,
        exclude_annotation_names: Repeated,
        limit: PageSize = 1000,
        cursor: str | None = None,
    ) -> Json[Page[list[AnnotationReply]]]:
        name = finder.project(project_name(finder, project)).name
        names = set(include_annotation_names), set(exclude_annotation_names)
        found = annotation_page(finder, name, target, ids, *names, set(identifier), limit, cursor)
        return page(list(map(annotation_json, found.items)), found.next_cursor)


def annotation_json(annotation: Annotation) -> AnnotationReply:
    position = {} if annotation.position is None else {"document_position": annotation.position}
    reply = {
        "id": _id(annotation),
        TARGET_COLUMNS[annotation.target]: annotation.target_id,
        **position,
        "name": annotation.name,
        "annotator_kind": annotation.annotator_kind,
        "author": annotation.author,
        "result": {key: getattr(annotation, key) for key in ("label", "score", "explanation")},
        "metadata": annotation.metadata,
        "identifier": annotation.identifier,
        "source": annotation.source,
        "user_id": None,
        "created_at": iso_time(annotation.created_at),
        "updated_at": iso_time(annotation.updated_at),
    }
    return cast(AnnotationReply, reply)


def _kind(target: Target) -> str:
    return f"{target.title()}Annotation"


def _id(annotation: Annotation) -> str:
    return node_id(_kind(annotation.target), annotation.id)
