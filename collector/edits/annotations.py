"""Writes labels, scores and notes on spans, traces, sessions and retrieved documents."""

import math
import uuid
from collections.abc import Collection, Sequence

from msgspec.structs import replace

from collector.analysis.annotations import stored_target_id, target_ids_where
from collector.analysis.selection import Selection
from collector.contract.annotations import Annotated
from collector.errors import InvalidInputError
from collector.model.attribute_tree import read_path
from collector.model.json_text import MAX_DEPTH, is_too_deep
from collector.query.language.parse import expr
from collector.store.finder import SpanFinder
from collector.store.interface import Annotation, Target

NOTE = "note"
_BATCH = 10_000


def annotate(
    finder: SpanFinder, annotations: Sequence[Annotation], must_exist: bool = True
) -> list[Annotation]:
    """Store all or none. `SpanStore.annotate` says what they replace, and when they wait."""
    checked = [
        replace(_checked(a), target_id=stored_target_id(a.target, a.target_id)) for a in annotations
    ]
    if must_exist:
        _check_positions(finder, [a for a in checked if a.target == "document"])
    return finder.annotate(checked, must_exist)


def note(target: Target, target_id: str, text: str, identifier: str | None = None) -> Annotation:
    """Notes add up, unless they are given the same identifier."""
    identifier = identifier or uuid.uuid4().hex
    return Annotation(target, target_id, NOTE, explanation=text, identifier=identifier)


def delete_annotations(finder: SpanFinder, ids: Collection[int]) -> bool:
    """Returns whether there were any."""
    deleted = finder.delete_annotations(ids)
    if deleted and finder.detector:
        finder.detector.recheck(deleted)
    return bool(deleted)


def annotate_matching(
    finder: SpanFinder, selection: Selection, template: Annotation, dry_run: bool = False
) -> Annotated:
    """Put the template on each matching span, or on its trace or session."""
    template = replace(_checked(template), project=selection.project)
    where, warnings = selection.resolve(finder)
    ids = target_ids_where(finder, selection.project, template.target, where)
    for start in range(0, 0 if dry_run else len(ids), _BATCH):
        batch = ids[start : start + _BATCH]
        finder.annotate([replace(template, target_id=target_id) for target_id in batch])
    return Annotated(count=len(ids), warnings=list(warnings))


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
