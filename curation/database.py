"""The SQLite file that holds everything but spans.

Curation makes many small keyed writes, which suit a row store with indexes.
"""

import logging
import queue
import shutil
import sqlite3
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain, islice
from pathlib import Path

from collector.disk import room_beside
from collector.errors import UnavailableError

log = logging.getLogger(__name__)

_PAGE_BYTES = 16384
_LOG_BYTES = 16 * 2**20
_SMALL_WRITE_BYTES = 2 * 2**20
"""A write that adds no more than this, such as a label, may use the disk's reserve."""
_READER_WAIT_S = 60
_ROWS_AT_ONCE = 256


class Database:
    """The connections to the SQLite file.

    One writer at a time, and any number of readers that neither wait for it nor hold it up.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.damage: list[str] = []
        """What is known to be wrong with the file, in words for the user."""
        self._log = path.with_name(f"{path.name}-wal")
        self._commits_file = path.with_name(f"{path.name}.commits")
        self._write_lock = threading.RLock()
        self._writing_thread: int | None = None
        self._idle_readers: queue.SimpleQueue[sqlite3.Connection] = queue.SimpleQueue()
        self._log_needs_emptying = True
        with self._translating_errors():
            self._writer = self._connect()
            # Examples are kilobytes long, so larger pages waste less and take fewer system calls.
            self._writer.executescript(
                f"PRAGMA page_size = {_PAGE_BYTES}; PRAGMA journal_mode = WAL"
            )
            # With the default of 2 MB, a large version writes each page of an index many times.
            self._writer.execute("PRAGMA cache_size = -65536")
            self._check_for_lost_commits()
        self._empty_log()

    def create_tables(self, script: str) -> None:
        """Run `CREATE ... IF NOT EXISTS` statements. A released table changes by migration."""
        with self._write_lock, self._translating_errors():
            self._writer.executescript(f"BEGIN; {script}; COMMIT")

    @contextmanager
    def read(self) -> Iterator[sqlite3.Connection]:
        """A snapshot. Inside `write` it is that transaction, and so sees its changes."""
        if self._writing_thread == threading.get_ident():
            yield self._writer
            return
        with self._translating_errors():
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
                self._empty_log()

    @contextmanager
    def write(self) -> Iterator[sqlite3.Connection]:
        """A transaction that is on disk when the block ends. A nested one joins the outer one."""
        with self._write_lock:
            if self._writing_thread is not None:
                yield self._writer
                return
            self._writing_thread = threading.get_ident()
            try:
                with self._translating_errors():
                    self._limit_growth()
                    changes = self._writer.total_changes
                    self._writer.execute("BEGIN IMMEDIATE")
                    yield self._writer
                    if self._writer.total_changes != changes:
                        self._commit_and_count()
                    self._writer.commit()
            finally:
                self._writer.rollback()
                self._writing_thread = None
                self._log_needs_emptying |= self._log.stat().st_size > _LOG_BYTES
                self._empty_log()

    def compact(self) -> None:
        """Rewrite the file without what was deleted. Writes wait meanwhile."""
        with self._write_lock, self._translating_errors():
            self._log_needs_emptying = True
            try:
                self._writer.execute("VACUUM")
            finally:
                self._empty_log()
        for kept in self.path.parent.glob(f"{self._log.name}.damaged-*"):
            kept.unlink(missing_ok=True)
        # Until the log is emptied into the file, both still hold the old pages.
        deadline = time.monotonic() + _READER_WAIT_S
        while self._log_needs_emptying:
            if time.monotonic() > deadline:
                raise UnavailableError("A long read of a dataset held up compaction. Try again.")
            time.sleep(0.05)
            self._empty_log()

    def copy_to(self, path: Path) -> None:
        """Write a consistent copy, without what was deleted, while writes go on."""
        with self.read() as db:
            db.rollback()  # VACUUM takes a snapshot of its own.
            db.execute("VACUUM INTO ?", [str(path)])

    def close(self) -> None:
        while not self._idle_readers.empty():
            self._idle_readers.get().close()
        with self._write_lock:
            self._log_needs_emptying = False
            self._writer.close()
            if not self._log.exists():
                self._commits_file.unlink(missing_ok=True)

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(self.path, isolation_level=None, check_same_thread=False)
        connection.row_factory = sqlite3.Row
        # On macOS only `fullfsync` gets past the drive's cache. Other systems ignore it.
        connection.executescript(
            "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA foreign_keys = ON"
        )
        return connection

    def _pragma(self, text: str) -> int:
        return int(self._writer.execute(f"PRAGMA {text}").fetchone()[0])

    def _limit_growth(self) -> None:
        """Make SQLite refuse a write before it takes the room that the disk has in reserve."""
        pages = self._pragma("page_count")
        only_in_log = max(0, pages * _PAGE_BYTES - self.path.stat().st_size)
        # A new page is written twice: to the log, and from there to the file.
        room = max(_SMALL_WRITE_BYTES, (room_beside(self.path) - only_in_log) // 2)
        self._pragma(f"max_page_count = {min(pages + room // _PAGE_BYTES, 2**31 - 1)}")

    def _empty_log(self) -> None:
        """Give back the room of a log that grew, which SQLite would keep for good.

        A reader of an older snapshot prevents that, so each read and write that ends tries again.
        """
        if self._log_needs_emptying and self._write_lock.acquire(blocking=False):
            try:
                with suppress(sqlite3.Error):
                    self._pragma("busy_timeout = 0")
                    self._log_needs_emptying = bool(self._pragma("wal_checkpoint(TRUNCATE)"))
                self._pragma("busy_timeout = 5000")
            finally:
                self._write_lock.release()

    def _commit_and_count(self) -> None:
        """SQLite drops the damaged end of its log without a word. A count kept outside shows it."""
        commits = (self._pragma("user_version") + 1) % 2**31
        self._writer.execute(f"PRAGMA user_version = {commits}")
        self._writer.commit()
        with suppress(OSError), self._commits_file.open("r+b") as file:
            file.write(commits.to_bytes(4))

    def _check_for_lost_commits(self) -> None:
        commits = self._pragma("user_version")
        with suppress(OSError):
            if (lost := int.from_bytes(self._commits_file.read_bytes()) - commits) > 0:
                kept = self.path.with_name(f"{self._log.name}.damaged-{time.time_ns() // 10**9}")
                self.damage.append(
                    f"The log of {self.path} was damaged, so the latest changes to datasets, "
                    f"rules, experiments, prompts or keys are lost ({lost:,} in all). Make them "
                    f"again, or restore a backup. What was left of the log is in {kept.name} "
                    "until the next compaction."
                )
                log.warning("%s", self.damage[-1])
                shutil.copyfile(self._log, kept)
        with suppress(OSError):
            self._commits_file.write_bytes(commits.to_bytes(4))

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            match getattr(error, "sqlite_errorcode", 0) & 0xFF:
                case sqlite3.SQLITE_FULL:
                    self._log_needs_emptying = True
                    message = "Nothing was saved: the server's disk has no room for it. "
                    raise UnavailableError(f"{message}Free some space and try again.") from error
                case sqlite3.SQLITE_IOERR | sqlite3.SQLITE_BUSY:
                    self._log_needs_emptying = True
                    raise UnavailableError(f"Nothing was saved: {error}. Try again.") from error
                case sqlite3.SQLITE_CORRUPT | sqlite3.SQLITE_NOTADB:
                    damage = damaged_file(self.path, error)
                    self.damage[:] = dict.fromkeys([*self.damage, str(damage)])
                    raise damage from error
            raise


def damaged_file(path: Path, error: sqlite3.Error) -> UnavailableError:
    return UnavailableError(
        f"{path} is damaged ({error}). It holds datasets, rules, experiments, prompts and keys, "
        "but no spans. Stop the server and keep a copy of it. Then restore a backup, or save what "
        f"is readable with `sqlite3 {path.name} .recover | sqlite3 new.sqlite` and put that file "
        "in its place. To go on without it, move it away and start with --recreate-missing."
    )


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
