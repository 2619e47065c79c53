"""The contract that every span store keeps."""

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Protocol

import msgspec
import pyarrow as pa

from collector.model.span import Span
from collector.query.language.catalog import Catalog
from collector.query.language.tree import Node
from collector.query.select import Query
from collector.store.keyed_tables import stable_id
from collector.store.signals import SignalTable
from collector.store.waiting_logs import WaitingLogs

Target = Literal["span", "trace", "session", "document"]

TARGET_COLUMNS: dict[Target, str] = {
    "span": "span_id",
    "document": "span_id",
    "trace": "trace_id",
    "session": "session_id",
}
"""The column of a span that an annotation's `target_id` is looked for in."""

DEFAULT_PROJECT = "default"
MAX_PROJECT_NAME = 500
ALL_TIME = (0, 2**63 - 1)


reads_as_of: ContextVar[float] = ContextVar("reads_as_of", default=math.inf)
"""Reads may miss the spans that were accepted after this moment of the monotonic clock."""


@contextmanager
def lagging_reads() -> Iterator[None]:
    """For work in the background, whose many reads would make a store load in small steps."""
    token = reads_as_of.set(-math.inf)
    try:
        yield
    finally:
        reads_as_of.reset(token)


@dataclass(frozen=True)
class Project:
    name: str
    description: str | None = None

    @property
    def id(self) -> int:
        return stable_id(self.name)


class Annotation(msgspec.Struct, frozen=True, gc=False):
    target: Target
    target_id: str
    """A lowercase hex span id (for a document too), a hex trace id, or a session id."""
    name: str
    label: str | None = None
    score: float | None = None
    explanation: str | None = None
    annotator_kind: str = "HUMAN"
    identifier: str = ""
    position: int | None = None
    """Which retrieved document of the span."""
    metadata: dict[str, Any] = msgspec.field(default_factory=dict)
    source: str = "API"
    project: str | None = None
    """If it is not given, the store takes the project that has the target."""
    author: str | None = None
    # The store sets the rest. Its times are on the scale of a span's `arrival`.
    id: int = 0
    waiting: bool = False
    """Its target has not arrived. It is dropped if that does not come within a day."""
    created_at: int = 0
    updated_at: int = 0

    @property
    def slot(self) -> tuple[object, ...]:
        """A project keeps one annotation in each. Only people have a slot for each author."""
        person = self.author if self.annotator_kind == "HUMAN" else None
        named = self.name, self.identifier, self.annotator_kind, person
        return self.target, self.target_id, self.position, *named


class SpanReader(Protocol):
    """A store or a finder, for code that only runs queries."""

    def select(self, query: Query) -> pa.Table: ...


class SpanStore(Protocol):
    """Stores, queries and deletes spans, and the rows that belong to them.

    Safe to call from any thread.

    A write that returns is durable and visible to the next read. One that raises may be repeated.
    Passing trouble raises `UnavailableError`, and a query past its limits `TooLargeError`.
    """

    signals: SignalTable
    logs: WaitingLogs
    damage: Sequence[str] = ()
    """What was found to be lost when the store was opened, in sentences for the user."""
    several_writers: bool
    """Two can then store one span at the same moment. Reads see one copy, whose `arrival` may
    change to an earlier one until the watermark has passed it."""

    def write(self, spans: pa.Table) -> int:
        """Store a `SPANS` batch, create its projects, and return how many spans were new.

        A span with the project, ids and start time of a stored one is a resend, and is skipped.
        If it has more log records it takes the stored one's place, with the same `arrival`.
        """

    def accept(self, spans: pa.Table) -> None:
        """`write` without its count, which lets a store put off part of the work."""

    def revise(
        self, ids: Collection[tuple[str, str]], revision: Callable[[pa.Table], pa.Table]
    ) -> None:
        """Accept the new versions that `revision` makes of spans. A deleted one stays deleted.

        It is given `SPANS` rows, a chunk at a time: those of any project with these pairs of trace
        id and span id, and maybe others. Spans that share their ids come together.
        """

    def select(self, query: Query) -> pa.Table:
        """Run a query. An unknown project gives no rows."""

    def get_trace(self, project: str | None, trace_id: str) -> list[Span]:
        """The spans of a trace by start time, or none. Without a project, those of every one."""

    def get_span(
        self, project: str | None, span_id: str, trace_id: str | None = None
    ) -> Span | None:
        """If several spans have these ids, the one that started last."""

    def put(self, table: str, rows: pa.Table) -> None:
        """Write rows to one of `SIDE_TABLES`. Each replaces any earlier one with its key.

        A row whose span has been deleted is skipped. The write moves the watermark.
        """

    def side_rows(
        self,
        table: str,
        project: str | None,
        trace_ids: Collection[str] | None = None,
        updated: tuple[int, int] = ALL_TIME,
        id_column: str = "trace_id",
    ) -> pa.Table:
        """The rows of these traces, or of all, written above one watermark and up to another."""

    def delete(self, project: str, where: Node | None) -> int:
        """Remove the matching spans, and the annotations that this leaves without a target."""

    def expire(self, project: str, trace_ids: Collection[str]) -> int:
        """Remove the project's spans of these traces, and return how many spans that was.

        A trace that is among `annotated_traces` at that very moment stays.
        """

    def annotated_traces(self, project: str) -> set[str]:
        """Those with an annotation on the trace, or on a span, document or session of theirs."""

    def watermark(self) -> int:
        """Every write with an `updated_at` up to this is visible, and each later one is above."""

    def catalog(self, project: str | None) -> Catalog:
        """The names in use in a project, or in all. It may still list those of deleted spans."""

    def annotate(
        self, annotations: Sequence[Annotation], must_exist: bool = False
    ) -> list[Annotation]:
        """Store all or none, and return them with their ids and projects.

        Each replaces the one with its project, target, name, identifier and annotator kind, but a
        person's only if it has the same author. Unless its target must exist, it waits for that.
        One that comes for a span or trace that `delete` removed is left out.
        """

    def annotations(
        self,
        target: Target,
        target_ids: Collection[str] | None = None,
        updated_after: int = 0,
        *,
        project: str | None = None,
    ) -> list[Annotation]:
        """The annotations on these targets, or on all, oldest first.

        Without a project, those of every project, and those that wait for theirs.
        """

    def delete_annotations(self, ids: Collection[int]) -> list[Annotation]:
        """Returns those that there were."""

    def expire_waiting(self) -> None:
        """Drop what has waited too long for its span. Call it every few minutes."""

    def projects(self) -> list[Project]:
        """Sorted by name. `default` is always there."""

    def save_project(self, project: Project) -> None: ...

    def delete_project(self, name: str) -> None:
        """Remove a project with its spans, their annotations and its catalog."""

    def compact(self) -> None:
        """Leave no byte of what was deleted on disk, nor its names in the catalog."""

    def copy_to(self, path: Path) -> bool:
        """Write a consistent copy of what is stored now to a new file, while writes go on.

        A store that keeps its data outside the data folder writes nothing and returns False.
        """

    def close(self) -> None: ...
