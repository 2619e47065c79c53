"""The look-ups of spans by id that retention and erasure share."""

import hashlib
import re
from collections.abc import Iterable
from typing import Literal, NamedTuple

import msgspec

from collector.query.language.parse import expr
from collector.query.language.tree import Node
from collector.query.select import Query
from collector.store.interface import SpanStore

_IDS = {"trace_id": re.compile("[0-9a-f]{32}"), "span_id": re.compile("[0-9a-f]{16}")}


class SpanIds(NamedTuple):
    """What tells a span from all others, and whose it is."""

    project: str
    trace_id: str
    span_id: str
    start_time: int
    parent_id: str | None
    user: str | None
    """The `digest` of its `user.id`."""
    session: str | None
    """The `digest` of its `session.id`."""


def digest(name: str | None) -> str | None:
    """Hash a user's or session's id, so that it can be matched without being kept."""
    return hashlib.blake2b(name.encode(), digest_size=16).hexdigest() if name else None


def span_ids_of(store: SpanStore, project: str | None, where: Node | None) -> list[SpanIds]:
    names = ("project", "trace_id", "span_id", "start_time", "parent_id", "user.id", "session_id")
    rows = store.select(Query(project, where, {n.replace(".", "_"): expr(n) for n in names}))
    return [
        SpanIds._make((*ids, digest(user), digest(session)))
        for *ids, user, session in zip(*rows.to_pydict().values(), strict=True)
    ]


def among(column: Literal["trace_id", "span_id"], ids: Iterable[str]) -> Node:
    """Runs and uploads may give any text as an id. One that no span can have is left out."""
    return expr("id in ids", id=expr(column), ids=list(filter(_IDS[column].fullmatch, ids)))


def distinct(store: SpanStore, project: str | None, where: Node | None, column: str) -> set[str]:
    rows = store.select(Query(project, where, {column: expr(column)}, group_by=[column]))
    return set(rows[column].drop_null().to_pylist())


def traces_of(store: SpanStore, span_ids: set[str]) -> set[str]:
    return distinct(store, None, among("span_id", span_ids), "trace_id") if span_ids else set()


class _ReplayMetadata(msgspec.Struct):
    replayed_span_id: str = ""


def replays(store: SpanStore) -> list[tuple[str, str]]:
    """The trace of each of the playground's replays, with the span that it replayed."""
    where = expr("name == 'replay' and 'spanmill.playground' in scope and metadata is not None")
    rows = store.select(Query(None, where, {name: expr(name) for name in ("trace_id", "metadata")}))
    found = []
    for trace_id, text in zip(*rows.to_pydict().values(), strict=True):
        try:
            metadata = msgspec.json.decode(text, type=_ReplayMetadata)
        except msgspec.DecodeError:
            continue  # Any sender can use those names.
        found.append((trace_id, metadata.replayed_span_id))
    return found
