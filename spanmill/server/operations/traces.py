"""The look-ups by id that retention and erasure share."""

import re
from collections.abc import Iterable
from typing import Literal

from collector.query.language.parse import expr
from collector.query.language.tree import Node
from collector.query.select import Query
from collector.store.interface import SpanStore

_IDS = {"trace_id": re.compile("[0-9a-f]{32}"), "span_id": re.compile("[0-9a-f]{16}")}


def among(column: Literal["trace_id", "span_id"], ids: Iterable[str]) -> Node:
    """Runs and uploads may give any text as an id. One that no span can have is left out."""
    return expr("id in ids", id=expr(column), ids=list(filter(_IDS[column].fullmatch, ids)))


def distinct(store: SpanStore, project: str | None, where: Node | None, column: str) -> set[str]:
    rows = store.select(Query(project, where, {column: expr(column)}, group_by=[column]))
    return set(rows[column].drop_null().to_pylist())
