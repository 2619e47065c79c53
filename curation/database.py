"""The SQLite file that holds everything but spans.

Curation makes many small keyed writes, which suit a row store with indexes.
"""

import queue
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path

from collector.errors import UnavailableError

_PASSING_TROUBLE = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_BUSY)
_ROWS_AT_ONCE = 256


class Database:
    """One writer at a time, and any number of readers that neither wait for it nor hold it up."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._writer = self._connect()
        # Examples are kilobytes long, so larger pages waste less and take fewer system calls.
        self._writer.executescript("PRAGMA page_size = 16384; PRAGMA journal_mode = WAL")
        # With the default of 2 MB, a large version writes each page of an index many times.
        self._writer.execute("PRAGMA cache_size = -65536")
        self._write_lock = threading.RLock()
        self._writing_thread: int | None = None
        self._idle_readers: queue.SimpleQueue[sqlite3.Connection] = queue.SimpleQueue()

    def create_tables(self, script: str) -> None:
        """Run `CREATE ... IF NOT EXISTS` statements. A released table changes by migration."""
        with self._write_lock:
            self._writer.executescript(f"BEGIN; {script}; COMMIT")

    @contextmanager
    def read(self) -> Iterator[sqlite3.Connection]:
        """A snapshot. Inside `write` it is that transaction, and so sees its changes."""
        if self._writing_thread == threading.get_ident():
            yield self._writer
            return
        try:
            reader = self._idle_readers.get_nowait()
        except queue.Empty:
            reader = self._connect()
        try:
            reader.execute("BEGIN")
            yield reader
        finally:
            reader.rollback()
            self._idle_readers.put(reader)

    @contextmanager
    def write(self) -> Iterator[sqlite3.Connection]:
        """A transaction that is on disk when the block ends. A nested one joins the outer one."""
        with self._write_lock:
            if self._writing_thread is not None:
                yield self._writer
                return
            self._writing_thread = threading.get_ident()
            try:
                self._writer.execute("BEGIN IMMEDIATE")
                yield self._writer
                self._writer.commit()
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode & 0xFF in _PASSING_TROUBLE:
                    raise UnavailableError(f"Nothing was saved: {error}. Try again.") from error
                raise
            finally:
                self._writer.rollback()
                self._writing_thread = None

    def close(self) -> None:
        while not self._idle_readers.empty():
            self._idle_readers.get().close()
        with self._write_lock:
            self._writer.close()

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(self.path, isolation_level=None, check_same_thread=False)
        connection.row_factory = sqlite3.Row
        connection.executescript("PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON")
        return connection


def insert_rows(
    db: sqlite3.Connection, table: str, values: str, rows: Iterable[Sequence[object]]
) -> None:
    """`values` is the SQL for one row.

    `executemany` gives up the GIL for each row, and then waits to get it back from ingest.
    """
    remaining = iter(rows)
    while batch := list(islice(remaining, _ROWS_AT_ONCE)):
        if len(batch) < _ROWS_AT_ONCE:  # Each length would be one more statement to compile.
            db.executemany(f"INSERT INTO {table} VALUES ({values})", batch)
        else:
            listed = ", ".join([f"({values})"] * _ROWS_AT_ONCE)
            # The caller rolls back, and OR FAIL spares the statement a journal of its own.
            db.execute(f"INSERT OR FAIL INTO {table} VALUES {listed}", list(chain(*batch)))
