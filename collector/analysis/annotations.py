"""Reads the annotations of spans, traces, sessions and retrieved documents."""

import math
from collections.abc import Collection

from collector.analysis.paging import Int64, ResultPage, cursor_at, cursor_keys
from collector.analysis.selection import hex_id
from collector.errors import InvalidInputError, NotFoundError
from collector.query.language.parse import all_of, expr
from collector.query.language.tree import Node
from collector.query.select import Query
from collector.store.annotations import missing
from collector.store.finder import SpanFinder
from collector.store.interface import TARGET_COLUMNS, Annotation, Target


def annotation_page(
    finder: SpanFinder,
    project: str,
    target: Target,
    target_ids: Collection[str],
    include: Collection[str] = (),
    exclude: Collection[str] = (),
    identifiers: Collection[str] = (),
    limit: int = 1000,
    cursor: str | None = None,
) -> ResultPage[Annotation]:
    """Newest first. It is an error if the project has none of the targets."""
    ids = {stored_target_id(target, text) for text in target_ids}
    if not (ids or identifiers):
        raise InvalidInputError(f"Give `{TARGET_COLUMNS[target]}s`, `identifier` or both.")
    existing = _existing(finder, project, target, ids) if ids else None
    if ids and not existing:
        raise missing(target, ids)
    last = cursor_keys(cursor, tuple[Int64, Int64]) if cursor else (math.inf,)
    found = [
        annotation
        for annotation in finder.annotations(project, target, existing)
        if annotation.name not in exclude and (annotation.name in include or not include)
        if annotation.identifier in identifiers or not identifiers
        if _place(annotation) < last
    ]
    found.sort(key=_place, reverse=True)
    return ResultPage(
        found[:limit], cursor_at(*_place(found[limit - 1])) if found[limit:] else None
    )


def _place(annotation: Annotation) -> tuple[int, int]:
    return annotation.created_at, annotation.id


def stored_target_id(target: Target, text: str) -> str:
    return text if target == "session" else hex_id(_noun(target), text, NotFoundError)


def _noun(target: Target) -> str:
    return TARGET_COLUMNS[target].removesuffix("_id")


def _existing(finder: SpanFinder, project: str | None, target: Target, ids: set[str]) -> set[str]:
    where = expr("key in ids", key=expr(TARGET_COLUMNS[target]), ids=sorted(ids))
    return set(target_ids_where(finder, project, target, where))


def target_ids_where(
    finder: SpanFinder, project: str | None, target: Target, where: Node | None
) -> list[str]:
    key = expr(TARGET_COLUMNS[target])
    where = all_of(where, expr("key is not None", key=key))
    found = finder.select(Query(project, where, {"id": key}, group_by=["id"]))
    return found["id"].to_pylist()  # type: ignore[no-any-return]
