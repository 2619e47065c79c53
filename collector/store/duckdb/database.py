"""Connections to the DuckDB file, and the translation of its errors into ours."""

import queue
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import resources
from pathlib import Path

import duckdb
import pyarrow as pa

from collector.errors import TooLargeError, UnavailableError

Connection = duckdb.DuckDBPyConnection


@dataclass(frozen=True)
class QueryLimits:
    seconds: float = 60
    memory_mib: int = 1024
    """For all queries and the block cache together."""


class Database:
    """One writer at a time, and any number of readers that neither wait for it nor hold it up."""

    def __init__(self, path: Path, limits: QueryLimits) -> None:
        self._limits = limits
        self._root = duckdb.connect(
            config={
                "autoinstall_known_extensions": False,
                "autoload_known_extensions": False,
                "checkpoint_threshold": "64MB",
                "memory_limit": f"{limits.memory_mib}MiB",
                "temp_directory": f"{path}.tmp",
            }
        )
        # Small row groups keep checkpoints short, and let zone maps skip more. The storage
        # version is named, so that upgrading DuckDB does not change the data format by itself.
        self._root.execute(
            f"ATTACH {_quoted(str(path))} AS spanmill"
            " (ROW_GROUP_SIZE 8192, STORAGE_VERSION 'v2.0.0')"
        )
        self._writer = self._connect()
        self._write_lock = threading.RLock()
        self._idle_readers: queue.SimpleQueue[Connection] = queue.SimpleQueue()
        with self.transaction() as connection:
            connection.execute(resources.files(__package__).joinpath("tables.sql").read_text())

    @contextmanager
    def read(self) -> Iterator[Connection]:
        try:
            reader = self._idle_readers.get_nowait()
        except queue.Empty:
            reader = self._connect()
            reader.execute(f"SET SESSION max_execution_time = {round(self._limits.seconds * 1000)}")
        try:
            yield reader
        except duckdb.InterruptException as error:
            raise TooLargeError(
                f"The query ran past the limit of {self._limits.seconds:g} s. "
                "Narrow its time range, or raise limits.query_seconds."
            ) from error
        except duckdb.OutOfMemoryException as error:
            raise TooLargeError(
                f"The query needs more than the limit of {self._limits.memory_mib} MiB. "
                "Narrow it, or raise limits.query_memory_mib."
            ) from error
        finally:
            self._idle_readers.put(reader)

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """The writer's turn. Each statement commits by itself."""
        with self._write_lock:
            try:
                yield self._writer
            except (duckdb.OperationalError, duckdb.FatalException) as error:
                raise UnavailableError(f"Nothing was stored: {error}") from error

    @contextmanager
    def transaction(self) -> Iterator[Connection]:
        with self.write() as writer:
            writer.begin()
            try:
                yield writer
            except BaseException:
                writer.rollback()
                raise
            writer.commit()

    def close(self) -> None:
        with self._write_lock:
            self._root.close()

    def _connect(self) -> Connection:
        return self._root.cursor().execute(
            "USE spanmill; SET python_enable_replacements = false; SET enable_progress_bar = false"
        )


@contextmanager
def registered(connection: Connection, tables: Mapping[str, pa.Table]) -> Iterator[None]:
    """Let SQL read Arrow tables by name."""
    for name, table in tables.items():
        connection.register(name, table)
    try:
        yield
    finally:
        for name in tables:
            connection.unregister(name)


def _quoted(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
