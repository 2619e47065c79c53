"""Copies another store's spans, annotations and projects to ClickHouse.

Spans keep their arrivals, so each rule goes on from where it was. Every step compares the two
stores and copies what is missing, which lets a run that was cut short be started again.
"""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import get_args

import pyarrow as pa
import pyarrow.compute as pc

from collector.errors import ConflictError
from collector.query.language.parse import expr
from collector.query.language.tree import Node
from collector.query.select import Order, Query
from collector.store.clickhouse.store import ClickHouseStore
from collector.store.finder import SpanFinder
from collector.store.interface import SpanStore, Target
from collector.store.side_tables import SIDE_TABLES

_STEP_SPANS, _STEP_LOGS = 20_000, 1000
_LONGEST_WAIT_S = 60


@dataclass(frozen=True)
class Step:
    spans: int
    copied: int
    """How many of those spans ClickHouse did not have yet."""


@dataclass(frozen=True)
class SpanMigration:
    source: SpanStore
    target: ClickHouseStore

    def copy_spans(self) -> Iterator[Step]:
        """Copy the spans in steps, reading each back, and then the log records that wait."""
        finder, after = SpanFinder(self.source, lambda _: {}), 0
        while (
            own := _listed(self.source, expr("arrival > after", after=after), _STEP_SPANS)
        ).num_rows:
            after = own["arrival"][-1].as_py()
            missing = self._missing(own)
            for spans in finder.fetch(None, missing):
                self.target.restore_spans(spans)
            if missing.num_rows and (lost := self._missing(own).num_rows):
                raise ConflictError(
                    f"{lost:,} copied spans did not read back, since the database already had "
                    "them from elsewhere. Migrate to a new database."
                )
            yield Step(own.num_rows, missing.num_rows)
        for waiting in self.source.logs.listed().to_batches(_STEP_LOGS):
            self.target.logs.add(self.source.logs.whole(waiting["id"].to_pylist()))

    def copy_annotations(self) -> int:
        """Copy those that ClickHouse lacks, and return how many the source has."""
        count = 0
        for target in get_args(Target):
            own, there = self.source.annotations(target), self._annotation_ids(target)
            missing = [annotation for annotation in own if annotation.id not in there]
            for start in range(0, len(missing), _STEP_SPANS):
                self.target.annotation_table.restore(missing[start : start + _STEP_SPANS])
            if lost := {annotation.id for annotation in own} - self._annotation_ids(target):
                raise ConflictError(f"{len(lost):,} copied annotations did not read back.")
            count += len(own)
        return count

    def copy_signals(self) -> None:
        """Call it after `copy_spans`. Dismissals and judges' verdicts could not be found again."""
        for table in SIDE_TABLES:
            for rows in self.source.side_rows(table, None).to_batches(_STEP_SPANS):
                self.target.put(table, pa.table(rows))

    def copy_projects(self) -> None:
        described = {project.name for project in self.target.projects() if project.description}
        for project in self.source.projects():
            if project.name not in described:
                self.target.save_project(project)

    def wait_for_clock(self) -> None:
        """Wait until ClickHouse's clock has passed the source's, which followers go by."""
        while (behind := (self.source.watermark() - self.target.clock()) / 1e9) > 0:
            if behind > _LONGEST_WAIT_S:
                raise ConflictError(
                    f"ClickHouse's clock is {behind:,.0f} s behind this machine's, so rules would "
                    "miss new spans. Set both clocks right, and run this again."
                )
            time.sleep(behind)

    def _missing(self, own: pa.Table) -> pa.Table:
        first, last = own["arrival"][0].as_py(), own["arrival"][-1].as_py()
        there = _listed(self.target, expr("first <= arrival <= last", first=first, last=last))
        places = pc.index_in(own["arrival"], there["arrival"].combine_chunks())
        if pc.any(pc.not_equal(own["span_id"], there["span_id"].take(places))).as_py():
            raise ConflictError(
                "The database has other spans that arrived at the very same moments. "
                "Migrate to a new database."
            )
        return own.filter(places.is_null())

    def _annotation_ids(self, target: Target) -> set[int]:
        return {annotation.id for annotation in self.target.annotations(target)}


def _listed(store: SpanStore, where: Node, limit: int | None = None) -> pa.Table:
    columns = {name: expr(name) for name in ("arrival", "size", "span_id")}
    return store.select(Query(None, where, columns, order_by=[Order(expr("arrival"))], limit=limit))
