"""Connections to the DuckDB file, recovery from its failures, and its errors as ours."""

import logging
import queue
import re
import shutil
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import TypeVar

import duckdb
import pyarrow as pa

from collector.disk import sync_folder
from collector.errors import UnavailableError
from collector.store.cancellation import cancellable
from collector.store.duckdb.arrow import Connection, registered
from collector.store.duckdb.files import log_of, spill_of
from collector.store.duckdb.lock import ReadersWriterLock
from collector.store.duckdb.recovery import WriteCount, open_with_recovery
from collector.store.duckdb.tables import create_statements
from collector.store.limits import QueryLimits

log = logging.getLogger(__name__)

Result = TypeVar("Result")

ROW_GROUP_SPANS = 8192

# A commit wraps its cause in another class of error, so only the text tells.
_OUT_OF_MEMORY = re.compile("Out of Memory|(failed to|could not) (allocate|pin|offload)")
_WRITER_MIB = 4096
_LOG_SIZE = "64MB"
_PATIENCE_S = 300


class SpanDatabase:
    """The connections to the DuckDB file.

    One writer at a time, and any number of readers that neither wait for it nor hold it up.

    After a failed checkpoint DuckDB refuses all work. The next use then opens the file again,
    which replays its log. `on_open` runs each time, before anything else can use the file.
    """

    def __init__(
        self,
        path: Path,
        limits: QueryLimits,
        on_open: Callable[[Connection], None] = lambda _: None,
    ) -> None:
        self.path, self._limits, self._on_open = path, limits, on_open
        # Whoever needs both takes `_access` first.
        self._access = ReadersWriterLock()
        self._write_lock = threading.RLock()
        self._writing_thread: int | None = None
        self._broken = self._closed = False
        self._busy_readers: set[Connection] = set()
        self._interruptions = 0
        self._write_count = WriteCount(path)
        self.damage = open_with_recovery(path, self._open)
        """What a start after a crash found to be lost."""

    def read(
        self,
        sql: str,
        parameters: Sequence[object] = (),
        tables: Mapping[str, pa.Table] | None = None,
    ) -> pa.Table:
        with suppress(UnavailableError):
            return self._read(sql, parameters, tables or {})
        return self._read(sql, parameters, tables or {})  # now that the trouble has passed

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """Take the write lock. Each statement commits by itself."""
        if self._writing_thread == threading.get_ident():
            yield self._writer
            return
        self._recover()
        with self._write_lock:
            self._writing_thread = threading.get_ident()
            try:
                yield self._writer
            except duckdb.Error as error:
                if self._has_broken() or isinstance(error, duckdb.OperationalError):
                    raise UnavailableError(f"The span store cannot write: {error}") from error
                raise
            finally:
                self._writing_thread = None

    @contextmanager
    def transaction(self, skip_log: bool = False) -> Iterator[Connection]:
        """With `skip_log` the commit is a checkpoint, so a large write goes to disk only once."""
        with self.write() as writer, self._checkpointing() if skip_log else nullcontext():
            writer.begin()
            try:
                yield writer
                [(number,)] = writer.execute("SELECT nextval('writes')").fetchall()
            except BaseException:
                with suppress(duckdb.Error):  # The first error says why.
                    writer.rollback()
                raise
            writer.commit()
            self._write_count.note(number)

    def retry_on_out_of_memory(self, writing: Callable[[], Result]) -> Result:
        """Do a write that is safe to repeat. Short of memory, it interrupts the running queries."""
        try:
            return writing()
        except UnavailableError as error:
            if not _OUT_OF_MEMORY.search(str(error)):
                raise
        with self._access.exclusive(self._interrupt_readers), self.write() as writer:
            writer.execute(f"SET memory_limit = '{self._limits.memory_mib + _WRITER_MIB}MiB'")
            try:
                return writing()
            finally:
                try:
                    writer.execute(f"SET memory_limit = '{self._limits.memory_mib}MiB'")
                except duckdb.Error:
                    self._broken = True

    @contextmanager
    def replaced_by(self, path: Path) -> Iterator[None]:
        """Keep all others out while the block completes another file, which then takes over."""
        self._recover()
        with self._access.exclusive_when_idle(self._limits.seconds + _PATIENCE_S), self._write_lock:
            yield
            try:
                # A log that outlived its file would be replayed into the new one.
                self._writer.execute("CHECKPOINT")
                self._root.execute("DETACH spanmill")
                self._root.close()
                log_of(self.path).unlink(missing_ok=True)
                self._write_count.forget()
                path.replace(self.path)
                sync_folder(self.path.parent)
            except (duckdb.Error, OSError) as error:
                raise UnavailableError(f"The span store was left as it was: {error}") from error
            finally:
                self._reopen()

    def close(self) -> None:
        with self._write_lock:
            self._closed = True
            self._root.close()
            if not log_of(self.path).exists():
                self._write_count.forget()

    @contextmanager
    def _checkpointing(self) -> Iterator[None]:
        self._writer.execute("SET checkpoint_threshold = '1KB'")
        try:
            yield
        finally:
            with suppress(duckdb.Error):  # Then the file is opened again, with the usual setting.
                self._writer.execute(f"SET checkpoint_threshold = '{_LOG_SIZE}'")

    def _read(
        self, sql: str, parameters: Sequence[object], tables: Mapping[str, pa.Table]
    ) -> pa.Table:
        self._recover()
        with self._access.shared():
            interruptions = self._interruptions
            try:
                with (
                    self._reader() as reader,
                    registered(reader, tables),
                    cancellable(reader.interrupt),
                ):
                    return reader.sql(sql, params=parameters).to_arrow_table()
            except duckdb.InterruptException as error:
                if self._interruptions != interruptions:
                    raise UnavailableError(
                        "The query had to make way for ingest. Retry."
                    ) from error
                raise self._limits.too_slow() from error
            except duckdb.OutOfMemoryException as error:
                raise self._limits.too_big(is_shared=True) from error
            except duckdb.Error as error:
                if self._has_broken() or isinstance(error, duckdb.IOException):
                    raise UnavailableError(f"The span store cannot read: {error}") from error
                raise

    @contextmanager
    def _reader(self) -> Iterator[Connection]:
        try:
            reader = self._idle_readers.get_nowait()
        except queue.Empty:
            reader = self._connect()
            reader.execute(f"SET SESSION max_execution_time = {round(self._limits.seconds * 1000)}")
        self._busy_readers.add(reader)
        try:
            yield reader
        finally:
            self._busy_readers.remove(reader)
            self._idle_readers.put(reader)

    def _interrupt_readers(self) -> None:
        self._interruptions += 1
        for reader in self._busy_readers.copy():
            with suppress(duckdb.Error):
                reader.interrupt()

    def _has_broken(self) -> bool:
        try:
            with self._connect() as probe:
                probe.execute("FROM projects LIMIT 1").fetchall()
        except duckdb.Error:
            self._broken = True
        return self._broken

    def _recover(self) -> None:
        if self._broken:
            with self._access.exclusive(self._interrupt_readers), self._write_lock:
                if self._broken:
                    log.warning("Reopening the span store after a failure.")
                    self._reopen()

    def _reopen(self) -> None:
        if self._closed:
            raise UnavailableError("The server is shutting down. Retry.")
        self._broken = True
        try:
            self._root.close()
            self._open()
        except duckdb.Error as error:
            raise UnavailableError(f"The span store cannot be opened: {error}") from error
        self._broken = False

    def _open(self) -> int:
        """Returns the number of the last commit."""
        shutil.rmtree(spill_of(self.path), ignore_errors=True)
        self._root = duckdb.connect(
            config={
                "autoinstall_known_extensions": False,
                "autoload_known_extensions": False,
                "checkpoint_threshold": _LOG_SIZE,
                "auto_checkpoint_skip_wal_threshold": 0,
                # A list of up to this many values skips row groups by each, not by their range.
                "dynamic_or_filter_threshold": 1000,
                "max_vacuum_tasks": 0,  # See `sparse.py`.
                "memory_limit": f"{self._limits.memory_mib}MiB",
                # Left alone, one query could spill until the disk is full.
                "max_temp_directory_size": f"{self._limits.memory_mib * 8}MiB",
                "temp_directory": str(spill_of(self.path)),
            }
        )
        # Small row groups keep checkpoints short, and let zone maps skip more. The storage
        # version is named, so that upgrading DuckDB does not change the data format by itself.
        self._root.execute(
            f"ATTACH {_quoted(str(self.path))} AS spanmill"
            f" (ROW_GROUP_SIZE {ROW_GROUP_SPANS}, STORAGE_VERSION 'v2.0.0')"
        )
        self._idle_readers: queue.SimpleQueue[Connection] = queue.SimpleQueue()
        self._writer = self._connect()
        self._writer.execute(f"BEGIN; {create_statements()}; COMMIT")
        self._on_open(self._writer)
        [(number,)] = self._writer.execute("SELECT last_value FROM duckdb_sequences()").fetchall()
        return int(number or 0)

    def _connect(self) -> Connection:
        return self._root.cursor().execute(
            "USE spanmill; SET python_enable_replacements = false; SET enable_progress_bar = false"
        )


def _quoted(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
