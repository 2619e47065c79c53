"""Labels, scores and notes on spans, traces, sessions and retrieved documents."""

import math
import uuid
from collections.abc import Collection, Sequence

from msgspec.structs import replace

from collector.analysis.paging import Int64, Page, cursor_at, cursor_keys
from collector.analysis.selection import Selection, hex_id
from collector.contract.annotations import Annotated
from collector.errors import InvalidInputError, NotFoundError
from collector.model.attribute_tree import read_path
from collector.model.json_text import MAX_DEPTH, is_too_deep
from collector.query.language.parse import all_of, expr
from collector.query.language.tree import Node
from collector.query.select import Query
from collector.store.annotations import missing
from collector.store.finder import SpanFinder
from collector.store.interface import TARGET_COLUMNS, Annotation, Target

NOTE = "note"
_BATCH = 10_000


def annotate(
    finder: SpanFinder, annotations: Sequence[Annotation], must_exist: bool = True
) -> list[Annotation]:
    """Store all or none. `SpanStore.annotate` says what they replace, and when they wait."""
    checked = [
        replace(_checked(a), target_id=_target_id(a.target, a.target_id)) for a in annotations
    ]
    if must_exist:
        _check_positions(finder, [a for a in checked if a.target == "document"])
    return finder.store.annotate(checked, must_exist)


def note(target: Target, target_id: str, text: str, identifier: str | None = None) -> Annotation:
    """Notes add up, unless they are given the same identifier."""
    identifier = identifier or uuid.uuid4().hex
    return Annotation(target, target_id, NOTE, explanation=text, identifier=identifier)


def delete_annotations(finder: SpanFinder, ids: Collection[int]) -> bool:
    """Returns whether there were any."""
    return bool(finder.store.delete_annotations(ids))


def annotate_matching(
    finder: SpanFinder, selection: Selection, template: Annotation, dry_run: bool = False
) -> Annotated:
    """Put the template on each matching span, or on its trace or session."""
    template = replace(_checked(template), project=selection.project)
    where, warnings = selection.resolve(finder)
    ids = _distinct(finder, selection.project, template.target, where)
    for start in range(0, 0 if dry_run else len(ids), _BATCH):
        batch = ids[start : start + _BATCH]
        finder.store.annotate([replace(template, target_id=target_id) for target_id in batch])
    return Annotated(count=len(ids), warnings=list(warnings))


def annotation_page(
    finder: SpanFinder,
    project: str,
    target: Target,
    target_ids: Collection[str],
    include: Collection[str] = (),
    exclude: Collection[str] = (),
    limit: int = 1000,
    cursor: str | None = None,
) -> Page[Annotation]:
    """Newest first, chosen by name. It is an error if the project has none of the targets."""
    ids = {_target_id(target, text) for text in target_ids}
    if not (existing := _existing(finder, project, target, ids)):
        raise missing(target, ids)
    last = cursor_keys(cursor, tuple[Int64, Int64]) if cursor else (math.inf,)
    found = [
        annotation
        for annotation in finder.store.annotations(target, existing, project=project)
        if annotation.name not in exclude and (annotation.name in include or not include)
        if _place(annotation) < last
    ]
    found.sort(key=_place, reverse=True)
    return Page(found[:limit], cursor_at(*_place(found[limit - 1])) if found[limit:] else None)


def _place(annotation: Annotation) -> tuple[int, int]:
    return annotation.created_at, annotation.id


def _checked(annotation: Annotation) -> Annotation:
    name, label = annotation.name.strip(), (annotation.label or "").strip() or None
    annotation = replace(annotation, name=name, label=label)
    if not name:
        raise InvalidInputError("An annotation needs a name.")
    if annotation.label is None and annotation.score is None and not annotation.explanation:
        raise InvalidInputError(f"The annotation {name!r} needs a label, score or explanation.")
    if annotation.score is not None and not math.isfinite(annotation.score):
        raise InvalidInputError(f"The score of the annotation {name!r} must be a finite number.")
    if is_too_deep(annotation.metadata):
        raise InvalidInputError(f"Metadata can nest up to {MAX_DEPTH} levels deep.")
    return annotation


def _target_id(target: Target, text: str) -> str:
    return text if target == "session" else hex_id(_noun(target), text, NotFoundError)


def _noun(target: Target) -> str:
    return TARGET_COLUMNS[target].removesuffix("_id")


def _existing(finder: SpanFinder, project: str | None, target: Target, ids: set[str]) -> set[str]:
    where = expr("key in ids", key=expr(TARGET_COLUMNS[target]), ids=sorted(ids))
    return set(_distinct(finder, project, target, where))


def _distinct(
    finder: SpanFinder, project: str | None, target: Target, where: Node | None
) -> list[str]:
    key = expr(TARGET_COLUMNS[target])
    where = all_of(where, expr("key is not None", key=key))
    found = finder.store.select(Query(project, where, {"id": key}, group_by=["id"]))
    return found["id"].to_pylist()  # type: ignore[no-any-return]


def _check_positions(finder: SpanFinder, annotations: list[Annotation]) -> None:
    if not annotations:
        return
    counts = {}
    for span in finder.spans(None, expr("span_id in ids", ids=[a.target_id for a in annotations])):
        documents = read_path(span.attributes, ("retrieval", "documents"))
        counts[span.span_id] = len(documents) if isinstance(documents, list) else 0
    for annotation in annotations:
        count = counts.get(annotation.target_id)
        if count is not None and annotation.position not in range(count):
            raise InvalidInputError(
                f"The span {annotation.target_id} has no document at position "
                f"{annotation.position}: it retrieved {count}, and positions start at 0."
            )
