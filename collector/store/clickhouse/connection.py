"""Clients of ClickHouse, the settings that the store's promises rest on, and its errors as ours."""

import logging
import threading
import uuid
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from typing import Any

import clickhouse_connect
import pyarrow as pa
from clickhouse_connect.driver import Client
from clickhouse_connect.driver.exceptions import ClickHouseError
from urllib3.exceptions import HTTPError

from collector.errors import ConflictError, InvalidInputError, SpanmillError, UnavailableError
from collector.query.sql.clickhouse_dialect import arrow_bytes
from collector.store.cancellation import cancellable
from collector.store.clickhouse.address import Address
from collector.store.limits import QueryLimits

# The driver's warnings repeat our errors, with a traceback for each retry.
logging.getLogger("clickhouse_connect").setLevel(logging.ERROR)

SETTINGS: Mapping[str, Any] = {
    # An insert returns when its rows are on their shards, and runs where the watermark sees it.
    "async_insert": 0,
    "distributed_foreground_insert": 1,
    "insert_quorum_timeout": 30_000,
    "max_insert_threads": 1,
    # A block that equals an earlier one must be stored again if its rows were deleted meanwhile.
    "insert_deduplicate": 0,
    "deduplicate_insert": "disable",
    # Of rows with one key, a read sees one, whether or not they have been merged.
    "final": 1,
    "skip_unavailable_shards": 0,
    # A deletion returns when every replica has applied it.
    "lightweight_deletes_sync": 2,
    "mutations_sync": 2,
    "alter_sync": 2,
    # Standard SQL, which the shared parts of the generator write.
    "join_use_nulls": 1,
    "prefer_column_name_to_alias": 1,
    "enable_positional_arguments": 0,
    "precise_float_parsing": 1,
    "flatten_nested": 0,
    "use_variant_as_common_type": 0,
    # The filter language has its own limits.
    "max_query_size": 2**30,
    "max_ast_elements": 10**6,
    "max_expanded_ast_elements": 10**7,
    "max_recursive_cte_evaluation_depth": 10**5,
    "compile_expressions": 0,
    # A filter can name the very person whose data it erases. The second keeps a query's text out
    # of the server's own log, which has it at the default level.
    "log_queries": 0,
    "log_queries_cut_to_length": 1,
    "output_format_arrow_string_as_string": 1,
}

OLDEST_VERSION = (26, 3)

_QUICK_S, _UPKEEP_S = 60, 6 * 3600
_REFUSED_SIGN_IN = ("AUTHENTICATION_FAILED", "REQUIRED_PASSWORD", "ACCESS_DENIED")


class ClickHouseConnection:
    """Runs statements on one ClickHouse server.

    Safe to call from any thread. Every table is named with its database.
    """

    def __init__(self, address: Address, limits: QueryLimits) -> None:
        self.address, self._limits = address, limits
        self.database, self.cluster = address.database, address.cluster
        self._idle: dict[float, list[Client]] = {}
        self._lock = threading.Lock()
        self._closed = False

    def check(self) -> None:
        """Tell a wrong password or an old server, which no retry would mend, from one that is away.

        It sends none of our settings, since an old server would refuse them before it answered.
        """
        try:
            with self._translated_errors(), closing(self._connect(_QUICK_S, {})) as client:
                version = client.raw_query("SELECT version()", fmt="TabSeparated").decode().strip()
        except UnavailableError as error:
            if getattr(error.__cause__, "name", None) in _REFUSED_SIGN_IN:
                raise InvalidInputError(f"{self.address} refused the user or password.") from None
            if self.address.folder:
                raise ConflictError(
                    f"Cannot open {self.address}. Is another process using the folder?"
                ) from error
            raise
        if tuple(map(int, version.split(".")[:2])) < OLDEST_VERSION:
            raise InvalidInputError(
                f"{self.address} has version {version}, and Spanmill needs "
                f"{'.'.join(map(str, OLDEST_VERSION))} or later. Upgrade ClickHouse."
            )

    def read(self, sql: str, parameters: Mapping[str, Any] | None = None) -> pa.Table:
        with self._client(_QUICK_S) as client:
            return _table(client.raw_query(sql, dict(parameters or {}), fmt="ArrowStream"))

    def search(self, sql: str) -> pa.Table:
        """Read within the limits for a query."""
        limits = self._limits
        sql += (
            f" SETTINGS max_execution_time = {limits.seconds:f},"
            f" max_memory_usage = {limits.memory_mib * 2**20},"
            f" max_bytes_before_external_group_by = {limits.memory_mib * 2**18},"
            f" max_bytes_before_external_sort = {limits.memory_mib * 2**18}"
        )
        # The embedded engine has no ids for queries.
        named = None if self.address.folder else {"query_id": uuid.uuid4().hex}

        def stop() -> None:
            with suppress(UnavailableError):
                if named:
                    self.read("KILL QUERY WHERE query_id = {query_id:String} ASYNC", named)

        with cancellable(stop), self._client(limits.seconds + _QUICK_S) as client:
            try:
                return _table(client.raw_query(sql, None, named, fmt="ArrowStream"))
            except ClickHouseError as error:
                raise self._past_limit(error) or error from None

    def scan(self, sql: str, parameters: Mapping[str, Any] | None = None) -> pa.Table:
        """Read for as long as it takes."""
        with self._client(_UPKEEP_S) as client:
            return _table(client.raw_query(sql, dict(parameters or {}), fmt="ArrowStream"))

    def run(self, sql: str, parameters: Mapping[str, Any] | None = None) -> None:
        with self._client(_UPKEEP_S) as client:
            client.raw_query(sql, dict(parameters or {}))

    def insert(self, table: str, rows: pa.Table, quorum: int) -> None:
        body = arrow_bytes(rows.combine_chunks(), None if self.address.folder else "lz4")
        settings = {"insert_quorum": quorum} if quorum > 1 else None
        with self._client(_QUICK_S) as client:
            name = f"{self.database}.{table}"
            client.raw_insert(name, rows.column_names, body, settings, "ArrowStream")

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for clients in self._idle.values():
                while clients:
                    clients.pop().close()

    def _past_limit(self, error: ClickHouseError) -> SpanmillError | None:
        name = getattr(error, "name", None)
        if name in ("TIMEOUT_EXCEEDED", "TOO_SLOW", "TOO_DEEP_RECURSION"):
            return self._limits.too_slow()
        # It is passing trouble when the server as a whole is short of memory.
        if name == "MEMORY_LIMIT_EXCEEDED" and "(total)" not in str(error):
            return self._limits.too_big(is_shared=False)
        return None

    @contextmanager
    def _client(self, patience: float) -> Iterator[Client]:
        with self._lock:
            if self._closed:
                raise UnavailableError("The server is shutting down. Retry.")
            idle = self._idle.setdefault(patience, [])
            client = idle.pop() if idle else None
        try:
            with self._translated_errors():
                # The comment is how the watermark tells our running inserts from others.
                settings = {**SETTINGS, "log_comment": self.database}
                client = client or self._connect(patience, settings)
                yield client
        finally:
            with self._lock:
                if client and self._closed:
                    client.close()
                elif client:
                    idle.append(client)

    @contextmanager
    def _translated_errors(self) -> Iterator[None]:
        try:
            yield
        except (ClickHouseError, HTTPError, OSError) as error:
            # Its name only: ClickHouse's own message quotes the query and the data.
            reason = getattr(error, "name", None) or "no answer"
            raise UnavailableError(f"{self.address} is not available ({reason}).") from error

    def _connect(self, patience: float, settings: Mapping[str, Any]) -> Client:
        address = self.address
        if address.folder:
            return clickhouse_connect.get_client(
                interface="chdb", path=str(address.folder), settings=dict(settings)
            )
        return clickhouse_connect.get_client(
            interface="https" if address.secure else "http",
            host=address.host,
            port=address.port,
            username=address.user,
            password=address.password,
            ca_cert=address.ca_file,
            settings={**settings, "distributed_ddl_task_timeout": round(patience)},
            connect_timeout=5,
            send_receive_timeout=round(patience),
            query_retries=1,
            autogenerate_session_id=False,
            client_name="spanmill",
        )


def _table(reply: bytes) -> pa.Table:
    return pa.ipc.open_stream(reply).read_all()
