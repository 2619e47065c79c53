"""Moves a stopped server's spans from its data folder to ClickHouse, and checks the result."""

from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass

from collector.errors import ConflictError, InvalidInputError
from collector.query.language.parse import expr
from collector.query.select import Query
from collector.store.finder import SpanFinder
from collector.store.interface import SpanStore
from curation.database import Database
from curation.datasets.links import Linked
from curation.datasets.service import Datasets
from spanmill.server.data_folder import DataFolder
from spanmill.server.operations.traces import among
from spanmill.server.settings import Settings
from spanmill.server.span_store import open_clickhouse, open_duckdb


@dataclass(frozen=True)
class Report:
    destination: str
    spans: int
    copied_spans: int
    """In this run."""
    annotations: int
    linked_spans: int
    """The spans of the traces that examples link to."""


def migrate_spans(settings: Settings, on_progress: Callable[[int, int], None]) -> Report:
    """`on_progress` gets the spans that are done, and their total."""
    if not settings.span_store:
        raise InvalidInputError("Say where the spans go, with --span-store.")
    if not settings.data_dir.expanduser().is_dir():
        raise InvalidInputError(f"There is no data folder at {settings.data_dir}.")
    with ExitStack() as stack:
        folder = stack.enter_context(closing(DataFolder(settings.data_dir)))
        if not folder.spans_file.exists():
            raise InvalidInputError(f"{folder.path} holds no spans.")
        source = stack.enter_context(closing(open_duckdb(settings, folder)))
        target = stack.enter_context(closing(open_clickhouse(settings)))
        database = stack.enter_context(closing(Database(folder.curation_file)))
        from collector.store.clickhouse.migration import SpanMigration

        migration = SpanMigration(source, target)
        migration.wait_for_clock()
        total, done, copied = SpanFinder(source, lambda _: {}).count(None), 0, 0
        on_progress(done, total)
        for step in migration.copy_spans():
            done, copied = done + step.spans, copied + step.copied
            on_progress(done, total)
        migration.copy_signals()
        annotations = migration.copy_annotations()
        migration.copy_projects()

        linked = Datasets(database, source).links.all_linked()
        resolved = _linked_spans(source, linked)
        if done != total or resolved - _linked_spans(target, linked):
            raise ConflictError("Some spans did not read back from ClickHouse. Run this again.")
        return Report(str(target.servers.address), total, copied, annotations, len(resolved))


def _linked_spans(store: SpanStore, linked: Linked) -> set[tuple[str, ...]]:
    where = expr(
        "by_trace or by_span",
        by_trace=among("trace_id", linked.trace_ids),
        by_span=among("span_id", linked.span_ids),
    )
    columns = {name: expr(name) for name in ("project", "trace_id", "span_id")}
    return set(zip(*store.select(Query(None, where, columns)).to_pydict().values(), strict=True))
