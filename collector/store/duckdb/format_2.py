"""Upgrades a DuckDB file of data format 1 by copying it into the tables of format 2."""

import logging
import struct
import zlib
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import duckdb
import pyarrow as pa

from collector.model.schema import SPANS
from collector.query.prices import Prices
from collector.store.annotations import annotations_from_format_1
from collector.store.duckdb.copy import Copy
from collector.store.duckdb.database import SpanDatabase
from collector.store.duckdb.files import compacted, inboxes_of, remove_database
from collector.store.duckdb.recovery import open_with_recovery
from collector.store.duckdb.store import DuckDbStore
from collector.store.limits import QueryLimits

log = logging.getLogger(__name__)

_RECORD_HEAD = struct.Struct("<II")
"""In the old inbox, the length and the checksum of the Arrow stream that follows."""


def upgrade_duckdb(path: Path, upgrade_spans: Callable[[pa.Table], pa.Table]) -> None:
    """The caller works on a copy of the data folder, so this need not be atomic."""
    if not path.exists():
        return

    def attach() -> int:
        duckdb.connect(path).close()
        return 0

    if damage := open_with_recovery(path, attach):
        log.error("%s", damage)
    with duckdb.connect(path) as connection:
        annotations = connection.sql("FROM annotations").to_arrow_table()
        connection.execute("DROP TABLE annotations")
    with closing(SpanDatabase(path, QueryLimits())) as old, Copy(old, compacted(path)) as copy:
        copy.add_spans(2**63 - 1, upgrade_spans)
        copy.add_other_tables()
        copy.finish()
    remove_database(path)
    compacted(path).rename(path)
    waiting = _taken_from_inbox(inboxes_of(path)[0])
    with closing(DuckDbStore(path, Prices({}))) as store:
        for spans in waiting:
            unstamped = spans.append_column("arrival", pa.repeat(0, len(spans)))
            store.write(upgrade_spans(unstamped).select(SPANS.names))
        store.annotation_table.adopt(annotations_from_format_1(annotations))


def _taken_from_inbox(inbox: Path) -> list[pa.Table]:
    """The acknowledged spans that a crash left outside the table."""
    data = inbox.read_bytes() if inbox.exists() else b""
    inbox.unlink(missing_ok=True)
    batches = []
    while len(data) > _RECORD_HEAD.size:
        length, checksum = _RECORD_HEAD.unpack_from(data)
        stream, data = data[_RECORD_HEAD.size :][:length], data[_RECORD_HEAD.size + length :]
        if not stream or zlib.crc32(stream) != checksum:
            break
        batches.append(pa.ipc.open_stream(stream).read_all())
    return batches
