"""Inserts into DuckDB, and keeps what is known in memory about its content up to date."""

import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa

from collector.store.duckdb.arrow import Connection, insert, insert_in_one_pass
from collector.store.duckdb.database import SpanDatabase
from collector.store.duckdb.id_index import IdIndex
from collector.store.duckdb.newest import NewestSpans
from collector.store.duckdb.recent import RecentSpans
from collector.store.duckdb.statements import copies_of, delete_arrivals
from collector.store.duckdb.tables import insertable
from collector.store.interface import DEFAULT_PROJECT
from collector.store.keyed_tables import ANNOTATIONS
from collector.store.limits import QueryLimits
from collector.store.names import Name, Names
from collector.store.resends import new_and_revised
from collector.store.side_tables import SIDE_TABLES

_UNLOGGED_BYTES = 16 * 2**20
"""From this size on, a checkpoint costs less than writing the spans to DuckDB's log first."""


class Writer:
    def __init__(self, path: Path, limits: QueryLimits, not_before: int) -> None:
        self.watermark = max(time.time_ns(), not_before)
        self.projects: dict[str, str | None] = {}
        self.newest = NewestSpans(limits.memory_mib * 2**20 // 7)
        self.database = SpanDatabase(path, limits, self._load)
        self.index = IdIndex(self.database.read)
        self.index.refresh(self.watermark)

    def add_spans(self, spans: pa.Table) -> int:
        """Returns how many were new."""
        return self.database.retry_on_out_of_memory(lambda: self._add_spans(spans))

    def write_stamped(self, count: int, write: Callable[[Connection, int], None]) -> None:
        """Run a write with the next `updated_at`, and move the watermark past so many of those."""

        def attempt() -> None:
            with self.database.write():
                with self.database.transaction() as connection:
                    write(connection, first := self._next_stamp())
                if count:
                    self.watermark = first + count - 1

        self.database.retry_on_out_of_memory(attempt)

    def forget_newest(self) -> None:
        """Call it with the write lock, before any span is deleted."""
        self.newest = NewestSpans(self.newest.most_bytes)

    def close(self) -> None:
        self.index.close()
        self.database.close()

    def with_unloaded(self, spans: pa.Table) -> tuple[str, dict[str, pa.Table]]:
        """A subquery of the stored spans and those that cannot be inserted yet, and its table."""
        with self.database.write() as connection:
            self.names.note(spans)
            new, revised = new_and_revised(spans, copies_of(connection, spans))
            rows = _stamped(new, revised, self.watermark + 1)
            sql = f"""(
                FROM spans WHERE updated_at <= {self.watermark}
                    AND arrival NOT IN (SELECT arrival FROM unloaded)
                UNION ALL SELECT * REPLACE (
                    trace_id::UUID AS trace_id, span_id::UBIGINT AS span_id,
                    parent_id::UBIGINT AS parent_id
                ) FROM unloaded)"""
        return sql, {"unloaded": insertable("spans", rows)}

    def _add_spans(self, spans: pa.Table) -> int:
        with self.database.write() as connection:
            new, revised = spans, None
            if not self._recent.are_surely_new(spans):
                new, revised = new_and_revised(spans, copies_of(connection, spans))
            if rows := _stamped(new, revised, self._next_stamp()):
                try:
                    self._insert(rows, revised)
                except BaseException:
                    self.forget_newest()  # The write may turn out to have succeeded.
                    raise
                self.newest = self.newest.after_storing(rows, len(new))
                self.watermark = rows["updated_at"][-1].as_py()
                self.index.refresh(self.watermark)
        return len(new)

    def _insert(self, rows: pa.Table, revised: pa.Table | None) -> None:
        projects = set(rows["project"].unique().to_pylist()) - self.projects.keys()
        self.index.add(rows)
        with (
            self.names.saving(rows) as names,
            self.database.transaction(skip_log=rows.nbytes >= _UNLOGGED_BYTES) as connection,
        ):
            insert(connection, "catalog_names", names)
            insert(connection, "projects", [(name, None) for name in projects])
            if revised:
                delete_arrivals(connection, revised["arrival"])
            insert_in_one_pass(connection, "spans", insertable("spans", rows))
        if projects:
            self.projects = self.projects | dict.fromkeys(projects)

    def _next_stamp(self) -> int:
        return max(self.watermark + 1, time.time_ns())

    def _load(self, connection: Connection) -> None:
        """Runs whenever the file is opened. A write that failed may turn out to be in it."""
        names = connection.execute(
            "FROM catalog_names"
            f" UNION ALL SELECT DISTINCT project, 'annotation_names', name FROM {ANNOTATIONS}"
        ).fetchall()
        projects = connection.execute("FROM projects").fetchall()
        others = (f"(SELECT max(updated_at) FROM {name})" for name in (ANNOTATIONS, *SIDE_TABLES))
        [(last_stamp, latest_start)] = connection.execute(
            f"SELECT greatest(max(updated_at), {', '.join(others)}),"
            " coalesce(max(start_time), -1) FROM spans"
        ).fetchall()
        self.forget_newest()
        self._recent = RecentSpans(latest_start)
        self.names = Names(map(Name._make, names))
        self.projects = {DEFAULT_PROJECT: None} | dict(projects)
        self.watermark = max(last_stamp or 0, self.watermark)


def _stamped(new: pa.Table, revised: pa.Table | None, first_stamp: int) -> pa.Table:
    stamps = first_stamp + np.arange(len(new) + len(revised or ()))
    rows = new.append_column("arrival", [stamps[: len(new)]])
    rows = pa.concat_tables([rows, revised]) if revised else rows
    return rows.append_column("updated_at", [stamps])
