"""The tables whose rows are written and deleted by `id`, and the calls that a store offers on them.

They are small beside the spans, so on a cluster every server holds all of them.
"""

import hashlib
from collections.abc import Collection
from typing import ClassVar, Protocol

import msgspec
import pyarrow as pa

from collector.model.columns import Category, Int32, schema_of
from collector.model.durations import DAY_NS

ANNOTATIONS, DELETED_IDS, WAITING_LOGS = "project_annotations", "deleted_ids", "waiting_logs"

LONGEST_WAIT_NS = DAY_NS
"""How long an annotation or a log record waits for a span that has not arrived."""


def stable_id(*parts: object) -> int:
    """A number made from a natural key, so that no node has to hand out counters."""
    return int.from_bytes(hashlib.blake2b(repr(parts).encode(), digest_size=8).digest()) >> 1


class KeyedRow(msgspec.Struct):
    sort_key: ClassVar[tuple[str, ...]] = ("id",)
    """Ends in `id`. Rows with one id must agree in the rest."""

    id: int


class AnnotationRow(KeyedRow):
    sort_key: ClassVar[tuple[str, ...]] = ("target", "target_id", "id")

    project: str | None
    target: Category
    target_id: str
    position: Int32 | None
    name: str
    identifier: str
    annotator_kind: str
    author: str | None
    label: str | None
    score: float | None
    explanation: str | None
    metadata: str
    source: str
    waiting: bool
    first_at: int | None
    """When it was created, if that is not its `updated_at`."""


class DeletedId(KeyedRow):
    """The hash of a deleted span's or trace's id, so that what comes for it later is not kept."""


class WaitingLog(KeyedRow):
    """An OTLP log record whose span has not arrived."""

    sort_key: ClassVar[tuple[str, ...]] = ("span_id", "id")

    project: str
    trace_id: str
    span_id: str
    event: bytes
    """The record as a serialized `Span.Event`."""
    size: int


KEYED_TABLES: dict[str, type[KeyedRow]] = {
    ANNOTATIONS: AnnotationRow,
    DELETED_IDS: DeletedId,
    WAITING_LOGS: WaitingLog,
}


def stamped_schema(table: str) -> pa.Schema:
    """A store adds `updated_at` to each row, on the scale of a span's `arrival`."""
    return schema_of(KEYED_TABLES[table]).append(pa.field("updated_at", pa.int64()))


def wanted_values(table: str, column: str, values: Collection[object]) -> pa.Table:
    return pa.table({"value": pa.array(list(values), stamped_schema(table).field(column).type)})


class KeyedTables(Protocol):
    def read(
        self,
        table: str,
        columns: Collection[str] | None = None,
        updated_after: int = 0,
        **among: Collection[object],
    ) -> pa.Table:
        """The rows, oldest first, in which each column of `among` has one of its values."""

    def upsert(self, table: str, rows: pa.Table) -> None:
        """Each row replaces any with its id. Only annotations move the watermark."""

    def remove(self, table: str, ids: Collection[int]) -> None: ...
