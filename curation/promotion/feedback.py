"""What is known about how a span went: its error, and what people and evaluators said of it."""

from collections.abc import Collection, Iterable
from itertools import groupby
from operator import attrgetter

from collector.store.interface import Annotation, SpanStore, Target
from curation.promotion.payloads import Record
from curation.promotion.settings import PromotionSettings, plain_label

ERROR_COLUMNS = ("status_code", "status_message", "exception_type", "exception_message")


def error_of(
    status_code: str, status_message: str, exception_type: str | None, exception_message: str | None
) -> Record | None:
    if status_code != "ERROR":
        return None
    return {"type": exception_type, "message": exception_message or status_message}


def annotations_by_id(
    store: SpanStore, target: Target, ids: Collection[str]
) -> dict[str, tuple[Annotation, ...]]:
    """Tuples, which unlike lists the garbage collector need not keep looking through."""
    by_id = attrgetter("target_id")
    found = sorted(store.annotations(target, ids), key=by_id)
    return {target_id: tuple(group) for target_id, group in groupby(found, by_id)}


def annotations_json(annotations: Iterable[Annotation]) -> Record:
    """By name, a list of results: the shape that Phoenix gives an example's annotations."""
    by_name: Record = {}
    for annotation in annotations:
        by_name.setdefault(annotation.name, []).append(
            {
                "label": annotation.label,
                "score": annotation.score,
                "explanation": annotation.explanation,
                "annotator_kind": annotation.annotator_kind,
                "metadata": annotation.metadata,
            }
        )
    return by_name


def marks_bad(annotation: Annotation, settings: PromotionSettings) -> bool:
    """A label that we know decides, since a low score is good for some evaluators."""
    label = plain_label(annotation.label or "")
    if label in settings.bad_labels or plain_label(annotation.name) == "correction":
        return True
    is_low = annotation.score is not None and annotation.score < settings.bad_below_score
    return is_low and label not in settings.good_labels
