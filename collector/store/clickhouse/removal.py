"""Deleting spans, which hides them at once, and compaction, which takes them off the disk."""

import time
from collections.abc import Collection
from dataclasses import dataclass

import pyarrow as pa

from collector.errors import UnavailableError
from collector.query.sql.clickhouse_dialect import rows_sql
from collector.store.clickhouse.servers import Servers
from collector.store.clickhouse.tables import SHARDED_TABLES
from collector.store.keyed_tables import ANNOTATIONS, KEYED_TABLES
from collector.store.side_tables import JUDGE_IDENTIFIER

KEY = ("start_time", "trace_id", "span_id")
"""Names a span within its project. Unlike its arrival, it also finds copies that await a merge."""

_TARGETS = {
    "span_id": "('span', 'document')",
    "trace_id": "('trace')",
    "session_id": "('session')",
}
_OF_PROJECT = "project = {project:String}"
_KEYS_PER_MUTATION = 5000
"""Keeper holds each mutation's text, and takes at most 1 MiB."""
_PATIENCE_S = 300


@dataclass(frozen=True)
class Removal:
    servers: Servers

    def delete_spans(self, project: str, keys: pa.Table) -> None:
        if not keys.num_rows:
            return
        keys = keys.sort_by("start_time").combine_chunks()
        self._delete_orphans(project, _having_keys(keys, rows_sql(keys)))
        for start in range(0, keys.num_rows, _KEYS_PER_MUTATION):
            step = keys.slice(start, _KEYS_PER_MUTATION)
            listed = ", ".join(
                f"({moment}, {_hex(trace_id)}, {_hex(span_id)})"
                for moment, trace_id, span_id in zip(*step.to_pydict().values(), strict=True)
            )
            # Mutations run in order, and those that wait share a pass over the data.
            is_last = start + step.num_rows == keys.num_rows
            self._delete(project, _having_keys(step, listed), wait=is_last)

    def delete_project(self, project: str) -> None:
        self._delete(project, _OF_PROJECT, wait=True)

    def annotated_traces(self, project: str, among: Collection[str] | None = None) -> set[str]:
        servers = self.servers
        chosen = _OF_PROJECT if among is None else f"{_OF_PROJECT} AND trace_id {_among(among)}"
        selects = (
            f"SELECT trace_id FROM {servers.database}.spans"
            f" WHERE {chosen} AND {column} IN (SELECT target_id {self._annotations_on(column)}"
            f" AND identifier != '{JUDGE_IDENTIFIER}')"
            for column in _TARGETS
        )
        sql = f"SELECT DISTINCT trace_id FROM {servers.on_shards(' UNION ALL '.join(selects))}"
        return set(servers.scan(sql, {"project": project})[0].to_pylist())

    def compact(self) -> None:
        servers, database = self.servers, self.servers.database
        for table in SHARDED_TABLES:
            servers.run(f"ALTER TABLE {database}.{table} {servers.on_cluster} APPLY DELETED MASK")
        # These are small, and a merge also drops the earlier versions of what was replaced.
        for table in (*KEYED_TABLES, "names", "projects"):
            servers.run(f"ALTER TABLE {database}.{table} APPLY DELETED MASK")
            servers.run(f"OPTIMIZE TABLE {database}.{table} FINAL")
        replaced, deadline = self._replaced_parts(), time.monotonic() + _PATIENCE_S
        while replaced := replaced & self._replaced_parts():
            if time.monotonic() > deadline:
                raise UnavailableError("A long query in ClickHouse held up compaction. Try again.")
            time.sleep(0.1)

    def _replaced_parts(self) -> set[str]:
        """The old parts still on any server's disk. Selecting `_state` adds those being deleted."""
        parts = f"""
            SELECT concat(hostName(), ' ', table, ' ', name), _state FROM system.parts
            WHERE database = '{self.servers.database}' AND NOT active"""
        return set(self.servers.read(f"SELECT * FROM {self.servers.on_each(parts)}")[0].to_pylist())

    def _delete(self, project: str, doomed: str, wait: bool) -> None:
        servers, settings = self.servers, "" if wait else "SETTINGS lightweight_deletes_sync = 0"
        for table in reversed(SHARDED_TABLES):  # spans last, so that a repeat finds them
            place = f"{servers.database}.{table} {servers.on_cluster}"
            servers.run(f"DELETE FROM {place} WHERE {doomed} {settings}", {"project": project})

    def _delete_orphans(self, project: str, doomed: str) -> None:
        """Delete the annotations that will lose their target, first, so that a retry finds them."""
        for column in _TARGETS:
            self.servers.remove(ANNOTATIONS, self._orphans(column, doomed, {"project": project}))

    def _orphans(self, column: str, doomed: str, bound: dict[str, str]) -> list[int]:
        """The ids of the annotations whose every target is doomed."""
        servers, database = self.servers, self.servers.database

        def targets(condition: str) -> set[str]:
            found = f"SELECT assumeNotNull({column}) AS id FROM {database}.spans WHERE {condition}"
            sql = f"SELECT DISTINCT id FROM {servers.on_shards(found)}"
            return set(servers.scan(sql, bound)[0].to_pylist())

        if lost := targets(f"{doomed} AND {self._is_annotated(column)}"):
            lost -= targets(f"{_OF_PROJECT} AND {column} {_among(lost)} AND NOT ({doomed})")
        if not lost:
            return []
        sql = f"SELECT id {self._annotations_on(column)} AND target_id {_among(lost)}"
        return list(servers.read(sql, bound)[0].to_pylist())

    def _is_annotated(self, column: str) -> str:
        return f"{column} IN (SELECT target_id {self._annotations_on(column)})"

    def _annotations_on(self, column: str) -> str:
        table = f"{self.servers.database}.{ANNOTATIONS}"
        return f"FROM {table} WHERE {_OF_PROJECT} AND target IN {_TARGETS[column]}"


def _having_keys(sorted_keys: pa.Table, listed: str) -> str:
    starts = sorted_keys["start_time"]
    return (
        f"{_OF_PROJECT} AND start_time BETWEEN {starts[0]} AND {starts[-1]}"
        f" AND ({', '.join(KEY)}) IN ({listed})"
    )


def _hex(id_: str) -> str:
    return f"'{bytes.fromhex(id_).hex()}'"


def _among(ids: Collection[str]) -> str:
    return f"IN ({rows_sql(pa.table({'id': pa.array(list(ids), pa.string())}))})"
