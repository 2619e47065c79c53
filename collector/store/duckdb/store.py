"""`SpanStore` on DuckDB."""

import threading
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from collector.errors import UnavailableError
from collector.metrics import QUERY_SECONDS
from collector.query.catalog import Catalog
from collector.query.duckdb_sql import duckdb_statement
from collector.query.language import expr
from collector.query.prices import Prices
from collector.query.select import Query
from collector.query.tree import Node
from collector.store.annotation_rows import ANNOTATIONS, annotation_rows, annotations_from
from collector.store.duckdb.copy import Copy
from collector.store.duckdb.database import (
    Connection,
    Database,
    insert,
    registered,
    remove_database,
)
from collector.store.duckdb.recent import RecentSpans
from collector.store.duckdb.room import room_beside
from collector.store.interface import DEFAULT_PROJECT, Annotation, Project, Target
from collector.store.limits import QueryLimits
from collector.store.names import Name, Names
from collector.store.resends import without_resends

# An annotation's target is whichever of these it has.
_TARGET_COLUMNS = ("span_id", "trace_id", "session_id")
_FEW = 64
_CATCH_UP_ROUNDS = 5
_PATIENCE_S = 30


class DuckDbStore:
    several_writers = False

    def __init__(self, path: Path, prices: Prices, limits: QueryLimits | None = None) -> None:
        self._prices = prices
        self._projects: dict[str, str | None] = {}
        self._watermark = time.time_ns()
        # Held while spans are copied or deleted, so that a copy only ever falls behind by appends.
        self._no_deletes = threading.Lock()
        self._has_deleted = False
        remove_database(_compacted(path))
        self._database = Database(path, limits or QueryLimits(), self._load)

    def write(self, spans: pa.Table) -> int:
        return self._database.before_queries(lambda: self._write(spans)) if spans.num_rows else 0

    def _write(self, spans: pa.Table) -> int:
        with self._database.write() as connection:
            self._check_room(connection)
            if not self._recent.are_surely_new(spans):
                spans = _without_resends(connection, spans)
            if not spans.num_rows:
                return 0
            arrivals = self._next_arrival() + np.arange(spans.num_rows)
            projects = set(spans["project"].unique().to_pylist()) - self._projects.keys()
            with (
                self._names.saving(spans) as names,
                self._database.transaction() if names or projects else nullcontext(),
            ):
                insert(connection, "catalog_names", names)
                insert(connection, "projects", [(name, None) for name in projects])
                rows = _with_castable_ids(spans).append_column("arrival", pa.array(arrivals))
                connection.from_arrow(rows).insert_into("spans")
            if projects:
                self._projects = self._projects | dict.fromkeys(projects)
            self._watermark = int(arrivals[-1])
        return len(arrivals)

    @QUERY_SECONDS.time()
    def select(self, query: Query) -> pa.Table:
        statement = duckdb_statement(query, self.catalog(query.project), self._prices)
        return self._database.read(statement.sql, statement.parameters, statement.tables)

    def delete(self, project: str, where: Node | None) -> int:
        doomed = self.select(Query(project, where, {"arrival": expr("arrival")}))
        with self._deleting(doomed) as connection:
            return _delete_spans(connection, "arrival IN (FROM doomed)", [])

    def expire(self, project: str, trace_ids: Collection[str]) -> int:
        doomed = pa.table({"id": pa.array(list(trace_ids), pa.string())})
        chosen = "project = $1 AND trace_id IN (SELECT id::UUID FROM doomed)"
        # The search of the whole table is done before the writer's turn is taken.
        searched = self._watermark
        sql = f"SELECT coalesce(max(arrival), 0) FROM spans WHERE {chosen}"
        last = self._database.read(sql, [project], {"doomed": doomed})[0][0].as_py()
        chosen += f" AND (arrival <= {last} OR arrival > {searched})"
        with self._deleting(doomed) as connection:
            sql = f"DELETE FROM spans WHERE {chosen} AND trace_id NOT IN ({_annotated(chosen)})"
            return int(connection.execute(sql, [project]).fetchall()[0][0])

    def annotated_traces(self, project: str) -> set[str]:
        sql = f"SELECT replace(trace_id::VARCHAR, '-', '') FROM ({_annotated('project = $1')})"
        return set(self._database.read(sql, [project])[0].to_pylist())

    def watermark(self) -> int:
        return self._watermark

    def catalog(self, project: str | None) -> Catalog:
        return self._names.catalog(project)

    def annotate(self, annotations: Sequence[Annotation]) -> None:
        if annotations:
            self._database.before_queries(lambda: self._annotate(annotations))

    def _annotate(self, annotations: Sequence[Annotation]) -> None:
        with self._database.write() as connection:
            rows = annotation_rows(annotations, self._next_arrival())
            self._names.add(Name(None, "annotation_names", item.name) for item in annotations)
            with registered(connection, {"given": rows}), self._database.transaction():
                connection.execute(_UPSERT_ANNOTATIONS)
            self._watermark = rows["updated_at"][-1].as_py()

    def annotations(
        self, target: Target, target_ids: Collection[str] | None = None, updated_after: int = 0
    ) -> list[Annotation]:
        wanted = {"wanted": pa.table({"id": pa.array(list(target_ids or ()), pa.string())})}
        sql = f"""
            SELECT {", ".join(ANNOTATIONS.names)} FROM annotations
            WHERE target = ? AND updated_at > ?
                {"" if target_ids is None else "AND target_id IN (FROM wanted)"}
            ORDER BY created_at
        """
        return annotations_from(self._database.read(sql, [target, updated_after], wanted))

    def delete_annotations(self, ids: Collection[int]) -> int:
        with self._database.write() as connection:
            sql = "DELETE FROM annotations WHERE id IN (SELECT unnest(?::BIGINT[]))"
            return int(connection.execute(sql, [list(ids)]).fetchall()[0][0])

    def projects(self) -> list[Project]:
        return [Project(*entry) for entry in sorted(self._projects.items())]

    def save_project(self, project: Project) -> None:
        with self._database.write() as connection:
            with self._database.transaction():
                connection.execute("DELETE FROM projects WHERE name = ?", [project.name])
                insert(connection, "projects", [(project.name, project.description)])
            self._projects = self._projects | {project.name: project.description}

    def delete_project(self, name: str) -> None:
        with self._between_copies(), self._database.write() as connection:
            with self._database.transaction():
                _delete_spans(connection, "project = ?", [name])
                connection.execute("DELETE FROM projects WHERE name = ?", [name])
                connection.execute("DELETE FROM catalog_names WHERE project = ?", [name])
            others = {other: about for other, about in self._projects.items() if other != name}
            self._projects = {DEFAULT_PROJECT: None} | others
            self._names.forget(name)

    def compact(self) -> None:
        path = _compacted(self._database.path)
        with self._between_copies(), Copy(self._database, path) as copy:
            for _ in range(_CATCH_UP_ROUNDS):
                copy.add_spans(self._watermark)
            with self._database.replaced_by(path):
                copy.add_spans(self._watermark)
                copy.add_annotations_and_projects()
                copy.finish()

    def copy_to(self, path: Path) -> bool:
        with self._between_copies(), Copy(self._database, path) as copy:
            # First, so that the spans which the annotations are about are in the copy.
            copy.add_annotations_and_projects()
            with self._database.write():
                until = self._watermark
            copy.add_spans(until)
            copy.finish()
        return True

    def close(self) -> None:
        self._database.close()

    def _load(self, connection: Connection) -> None:
        """Whenever the file is opened. A write that failed may turn out to be in it."""
        names = connection.execute(
            "FROM catalog_names"
            " UNION ALL SELECT DISTINCT NULL, 'annotation_names', name FROM annotations"
        ).fetchall()
        projects = connection.execute("FROM projects").fetchall()
        [(arrival, latest_start)] = connection.execute(
            "SELECT greatest(max(arrival), (SELECT max(updated_at) FROM annotations)),"
            " coalesce(max(start_time), -1) FROM spans"
        ).fetchall()
        self._recent = RecentSpans(latest_start)
        self._names = Names(map(Name._make, names))
        self._projects = {DEFAULT_PROJECT: None} | dict(projects)
        self._watermark = max(arrival or 0, self._watermark)

    def _check_room(self, connection: Connection) -> None:
        """Deleting does not shrink the file. It frees blocks inside, at the next checkpoint."""
        if (room := room_beside(self._database.path)) > 0:
            return
        if self._has_deleted:
            self._has_deleted = False
            connection.execute("CHECKPOINT")
        sql = "SELECT sum(free_blocks * block_size) FROM pragma_database_size()"
        if room + connection.execute(sql).fetchall()[0][0] <= 0:
            raise UnavailableError(
                "The data folder's disk is full. Free some space, or turn on retention."
            )

    @contextmanager
    def _between_copies(self) -> Iterator[None]:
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
    def _deleting(self, doomed: pa.Table) -> Iterator[Connection]:
        with (
            self._between_copies(),
            self._database.write() as connection,
            registered(connection, {"doomed": doomed}),
            self._database.transaction(),
        ):
            yield connection

    def _next_arrival(self) -> int:
        return max(self._watermark + 1, time.time_ns())


_UPSERT_ANNOTATIONS = """
    INSERT INTO annotations BY NAME
    SELECT
        given.* REPLACE (coalesce(earlier.created_at, given.created_at) AS created_at),
        CASE WHEN target IN ('span', 'document') THEN ('0x' || target_id)::UBIGINT END AS span_id,
        CASE WHEN target = 'trace' THEN target_id::UUID END AS trace_id,
        CASE WHEN target = 'session' THEN target_id END AS session_id
    FROM given LEFT JOIN (SELECT id, created_at FROM annotations) AS earlier USING (id);

    DELETE FROM annotations USING given
    WHERE annotations.id = given.id AND annotations.updated_at < given.updated_at
"""


def _with_castable_ids(spans: pa.Table) -> pa.Table:
    """The insert reads `0x...` as a number. A cast in SQL would have to be planned each time."""
    for name in ("span_id", "parent_id"):
        prefixed = pc.binary_replace_slice(spans[name], 0, 0, "0x")
        spans = spans.set_column(spans.schema.get_field_index(name), name, prefixed)
    return spans


def _compacted(path: Path) -> Path:
    return path.with_name(f"{path.name}.new")


def _annotated(condition: str) -> str:
    return " UNION ".join(
        f"SELECT trace_id FROM spans WHERE {condition}"
        f" AND {column} IN (SELECT {column} FROM annotations WHERE {column} IS NOT NULL)"
        for column in _TARGET_COLUMNS
    )


def _without_resends(connection: Connection, spans: pa.Table) -> pa.Table:
    """A resend has the start time of its first copy, so zone maps keep the search short."""
    starts, span_ids = spans["start_time"].to_numpy(), spans["span_id"]
    if spans.num_rows <= _FEW:
        tables, ids = {}, ", ".join(str(int(span_id, 16)) for span_id in span_ids.to_pylist())
    else:
        tables, ids = (
            {"sent": spans.select(["span_id"])},
            "SELECT ('0x' || span_id)::UBIGINT FROM sent",
        )
    with registered(connection, tables):
        seen = set(
            connection.execute(f"""
                SELECT
                    project, replace(trace_id::VARCHAR, '-', ''), printf('%016x', span_id),
                    start_time
                FROM spans
                WHERE start_time BETWEEN {starts.min()} AND {starts.max()} AND span_id IN ({ids})
            """).fetchall()
        )
    return without_resends(spans, seen)


def _delete_spans(connection: Connection, condition: str, parameters: list[str]) -> int:
    """Annotations go with their last target. Those that are still waiting for one stay."""
    for column in _TARGET_COLUMNS:
        connection.execute(
            f"""
            DELETE FROM annotations WHERE {column} IN (
                SELECT {column} FROM spans WHERE {column} IN (SELECT {column} FROM annotations)
                GROUP BY {column} HAVING bool_and({condition})
            )
            """,
            parameters,
        )
    return int(
        connection.execute(f"DELETE FROM spans WHERE {condition}", parameters).fetchall()[0][0]
    )
