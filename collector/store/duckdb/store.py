"""`SpanStore` on DuckDB."""

import logging
import math
import threading
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from collector.disk import room_beside
from collector.errors import SpanmillError, UnavailableError
from collector.model.schema import SPANS
from collector.query.language.catalog import Catalog
from collector.query.language.tree import Node
from collector.query.prices import Prices
from collector.query.select import Query
from collector.query.sql.duckdb import duckdb_statement
from collector.store.base import BaseStore
from collector.store.duckdb.arrow import Connection, insert, registered
from collector.store.duckdb.copy import Copy
from collector.store.duckdb.database import SpanDatabase
from collector.store.duckdb.files import compacted, remove_damaged_copies, remove_database
from collector.store.duckdb.inbox import Inbox
from collector.store.duckdb.keyed import DuckDbKeyedTables
from collector.store.duckdb.narrowing import narrowing_of
from collector.store.duckdb.sparse import gather_small_groups, move_stragglers, move_waiting_logs
from collector.store.duckdb.statements import (
    annotated,
    delete_rows,
    delete_spans,
    replace_side_rows,
)
from collector.store.duckdb.tables import selectable
from collector.store.duckdb.writer import Writer
from collector.store.interface import (
    ALL_TIME,
    DEFAULT_PROJECT,
    Project,
    reads_as_of,
)
from collector.store.keyed_tables import ANNOTATIONS
from collector.store.limits import QueryLimits
from collector.store.names import annotation_names

log = logging.getLogger(__name__)

_CATCH_UP_ROUNDS = 5
_PATIENCE_S = 30
_TIDY_EVERY_S = 60


class DuckDbStore(BaseStore):
    several_writers = False

    def __init__(
        self, path: Path, prices: Prices, limits: QueryLimits | None = None, not_before: int = 0
    ) -> None:
        """Every write will be stamped above `not_before`, even if the clock has gone back."""
        # Held while spans are copied or deleted, so that a copy misses no deletion.
        self._no_deletes = threading.Lock()
        self._has_deleted = False
        self._tidied_at = -math.inf
        remove_database(compacted(path))
        self._writer = Writer(path, limits or QueryLimits(), not_before)
        self._database = self._writer.database
        self._inbox = Inbox(path, self._writer.add_spans)
        tables = DuckDbKeyedTables(self._database, self._write_stamped, self._note_names)
        super().__init__(tables, prices)
        self.annotation_table.load()
        self.damage = [*filter(None, [self._database.damage]), *self._inbox.damage]
        for sentence in self.damage:
            log.error("%s", sentence)

    def accept(self, spans: pa.Table) -> None:
        if spans.num_rows and not self._inbox.take(spans):
            self.write(spans)

    def write(self, spans: pa.Table) -> int:
        self._inbox.empty()
        self._check_room()
        return self._writer.add_spans(spans) if spans.num_rows else 0

    def _select(self, query: Query) -> pa.Table:
        spans, tables = "spans", dict[str, pa.Table]()
        if unloaded := self._catch_up():
            spans, tables = self._writer.with_unloaded(unloaded)
        elif narrowing := narrowing_of(query, self._writer.index, self._select):
            if (rows := self._writer.newest.select(query, *narrowing.bounds)) is not None:
                return rows
            query, spans = narrowing.applied_to(query)
        catalog = self._writer.names.catalog(query.project)
        statement = duckdb_statement(query, catalog, self._prices, self.signals.disabled, spans)
        return self._database.read(statement.sql, statement.parameters, statement.tables | tables)

    def put(self, table: str, rows: pa.Table) -> None:
        if rows.num_rows:
            self._catch_up()
            self._check_room()
            self._write_stamped(1, lambda writer, at: replace_side_rows(writer, table, rows, at))

    def side_rows(
        self,
        table: str,
        project: str | None,
        trace_ids: Collection[str] | None = None,
        updated: tuple[int, int] = ALL_TIME,
        id_column: str = "trace_id",
    ) -> pa.Table:
        wanted = {"wanted": pa.table({"id": pa.array(list(trace_ids or ()), pa.string())})}
        is_wanted = f"stored.{id_column}::UUID IN (SELECT id::UUID FROM wanted)"
        sql = f"""
            SELECT {selectable(table)} FROM {table} AS stored
            WHERE ($1 IS NULL OR project = $1) AND updated_at > $2 AND updated_at <= $3
                AND {"TRUE" if trace_ids is None else is_wanted}"""
        return self._database.read(sql, [project, *updated], wanted)

    def delete(self, project: str, where: Node | None) -> int:
        doomed = self._to_delete(project, where, ["arrival"]).select(["arrival"])
        with self._deleting(doomed=doomed) as connection, self._database.transaction():
            return delete_spans(connection, project, "arrival IN (FROM doomed)")

    def expire(self, project: str, trace_ids: Collection[str]) -> int:
        self._inbox.empty()
        self.annotation_table.settle()
        doomed = pa.table({"id": pa.array(list(trace_ids), pa.string())})
        chosen = "project = $1 AND trace_id IN (SELECT id::UUID FROM doomed)"
        # The search of the whole table is done before the write lock is taken.
        searched = self._writer.watermark
        sql = f"SELECT coalesce(max(arrival), 0) FROM spans WHERE {chosen}"
        last = self._database.read(sql, [project], {"doomed": doomed})[0][0].as_py()
        chosen += f" AND (arrival <= {last} OR arrival > {searched})"
        with self._deleting(doomed=doomed) as connection, self._database.transaction():
            unannotated = f"{chosen} AND trace_id NOT IN ({annotated(chosen)})"
            return delete_rows(connection, unannotated, [project])

    def annotated_traces(self, project: str) -> set[str]:
        self._inbox.empty()
        self.annotation_table.settle()
        sql = f"SELECT replace(trace_id::VARCHAR, '-', '') FROM ({annotated('project = $1')})"
        return set(self._database.read(sql, [project])[0].to_pylist())

    def watermark(self) -> int:
        self._catch_up()
        return self._writer.watermark

    def catalog(self, project: str | None) -> Catalog:
        if unloaded := self._catch_up():
            with self._database.write():
                self._writer.names.note(unloaded)
        return self._writer.names.catalog(project)

    def expire_waiting(self) -> None:
        super().expire_waiting()
        self._tidy(move_waiting_logs)

    def projects(self) -> list[Project]:
        unloaded = self._catch_up()
        coming = dict.fromkeys(unloaded["project"].unique().to_pylist() if unloaded else ())
        return [Project(*entry) for entry in sorted((coming | self._writer.projects).items())]

    def save_project(self, project: Project) -> None:
        with self._database.write() as connection:
            with self._database.transaction():
                connection.execute("DELETE FROM projects WHERE name = ?", [project.name])
                insert(connection, "projects", [(project.name, project.description)])
            self._writer.projects = self._writer.projects | {project.name: project.description}

    def delete_project(self, name: str) -> None:
        self._before_deleting_project(name)
        with self._deleting() as connection:
            with self._database.transaction():
                delete_rows(connection, "project = ?", [name])
                connection.execute(f"DELETE FROM {ANNOTATIONS} WHERE project = ?", [name])
                connection.execute("DELETE FROM projects WHERE name = ?", [name])
                connection.execute("DELETE FROM catalog_names WHERE project = ?", [name])
            others = {
                other: about for other, about in self._writer.projects.items() if other != name
            }
            self._writer.projects = {DEFAULT_PROJECT: None} | others
            self._writer.names.forget(name)

    def compact(self) -> None:
        self.expire_waiting()
        path = compacted(self._database.path)
        with self._between_copies(), Copy(self._database, path) as copy:
            started = self._writer.watermark
            for _ in range(_CATCH_UP_ROUNDS):
                copy.add_spans(self._writer.watermark)
            with self._database.replaced_by(path):
                copy.add_spans(self._writer.watermark)
                copy.renew_spans(started)
                copy.add_other_tables()
                copy.finish()
        remove_damaged_copies(self._database.path)

    def copy_to(self, path: Path) -> bool:
        with self._between_copies(), Copy(self._database, path) as copy:
            # First, so that the spans which the annotations are about are in the copy.
            copy.add_other_tables()
            with self._database.write():
                until = self._writer.watermark
            copy.add_spans(until)
            copy.finish()
        return True

    def close(self) -> None:
        self._inbox.close()
        self._writer.close()

    def _catch_up(self) -> pa.Table | None:
        """Load the inbox before a read. Returns the spans that the table has no room for."""
        return None if reads_as_of.get() < self._inbox.loaded_as_of else self._inbox.unloaded()

    def _unloaded_among(self, span_ids: Collection[str]) -> pa.Table:
        wanted = pa.array(list(span_ids), pa.string())
        found = (
            batch.filter(is_wanted)
            for batch in self._inbox.batches()
            if pc.any(is_wanted := pc.is_in(batch["span_id"], wanted)).as_py()
        )
        return pa.concat_tables([SPANS.empty_table(), *found])

    def _write_stamped(self, count: int, write: Callable[[Connection, int], None]) -> None:
        self._writer.write_stamped(count, write)
        if time.monotonic() - self._tidied_at > _TIDY_EVERY_S:
            self._tidy(gather_small_groups)

    def _note_names(self, table: str, rows: pa.Table) -> None:
        if table == ANNOTATIONS:
            self._writer.names.add(annotation_names(rows))

    def _check_room(self) -> None:
        """Counts the file's own free blocks too, which a deletion leaves at the next checkpoint."""
        if (room := room_beside(self._database.path)) > 0:
            return
        with self._database.write() as connection:
            if self._has_deleted:
                self._has_deleted = False
                connection.execute("CHECKPOINT")
            sql = "SELECT sum(free_blocks * block_size) FROM pragma_database_size()"
            room += connection.execute(sql).fetchall()[0][0]
        if room <= 0:
            raise UnavailableError(
                "The data folder's disk is full. Free some space, or turn on retention."
            )

    @contextmanager
    def _between_copies(self) -> Iterator[None]:
        self._inbox.empty()
        if not self._no_deletes.acquire(timeout=_PATIENCE_S):
            raise UnavailableError(
                "A backup, compaction or deletion is under way. Try again later."
            )
        try:
            yield
        finally:
            self._has_deleted = True
            self._no_deletes.release()

    @contextmanager
    def _deleting(self, **tables: pa.Table) -> Iterator[Connection]:
        with self._between_copies():
            with self._spans_stay:
                self._inbox.empty()  # It may hold a new version of a span that is about to go.
                with self._database.write() as connection, registered(connection, tables):
                    self._writer.forget_newest()
                    yield connection
            self._tidy(move_stragglers, gather_small_groups)

    def _tidy(self, *steps: Callable[[SpanDatabase], None]) -> None:
        """Free unused room. The caller's own write is done, so a failure here is only logged."""
        if gather_small_groups in steps:
            self._tidied_at = time.monotonic()
        try:
            for step in steps:
                step(self._database)
        except SpanmillError as error:
            log.warning("Unused room in the span store could not be freed: %s", error)
