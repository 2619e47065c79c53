"""Finds the watermark: the time up to which every collector's writes are complete.

A row gets its arrival from the clock of the server that stores it, while its INSERT runs. So no
row can still turn up from before the start of the oldest running INSERT, on the slowest clock.
"""

import threading
from contextlib import suppress

from collector.errors import UnavailableError
from collector.store.clickhouse.servers import Servers
from collector.store.clickhouse.tables import SHARDED_TABLES
from collector.store.keyed_tables import ANNOTATIONS

# An insert that gave up on its quorum may still reach the other replicas.
_BEFORE_A_DELAY_S = 120


class Watermark:
    def __init__(self, servers: Servers) -> None:
        self._servers = servers
        self._lock = threading.Lock()
        self._mark = self.horizon()

    def current(self) -> int:
        """The stamp of the latest complete write, or an older one if ClickHouse does not answer."""
        database = self._servers.database
        with self._lock, suppress(UnavailableError):
            horizon = self.horizon()
            if horizon < self._mark and self._clock() < self._mark:
                self._mark = horizon  # The servers' clock went back, and followers must too.
            newest = " UNION ALL ".join(
                f"SELECT max(updated_at) AS stamp FROM {database}.{table}"
                f" WHERE updated_at BETWEEN {self._mark + 1} AND {horizon}"
                for table in (*SHARDED_TABLES, ANNOTATIONS)
            )
            sql = f"SELECT max(stamp) FROM {self._servers.on_shards(newest)} SETTINGS final = 0"
            self._mark = max(self._mark, self._servers.read(sql)[0][0].as_py())
        return self._mark

    def _clock(self) -> int:
        clock = self._servers.on_each("SELECT toUnixTimestamp64Nano(now64(9)) AS moment")
        return int(self._servers.read(f"SELECT max(moment) FROM {clock}")[0][0].as_py())

    def horizon(self) -> int:
        """The latest moment up to which every write is visible."""
        servers, database = self._servers, self._servers.database
        # The clock is read as the query is planned, and the lists after that.
        waits = [
            "SELECT max(elapsed) AS seconds FROM system.processes"
            f" WHERE query_kind = 'Insert' AND Settings['log_comment'] = '{database}'"
        ]
        if servers.cluster:
            waits.append(
                f"SELECT toFloat64(absolute_delay + {_BEFORE_A_DELAY_S}) FROM system.replicas"
                f" WHERE database = '{database}' AND (absolute_delay > 5 OR is_readonly)"
            )
        clock = "toUnixTimestamp64Milli(materialize(now64(3)))"
        own = f"""
            SELECT {clock} - toInt64(ceil(max(seconds) * 1000)) AS moment
            FROM ({" UNION ALL ".join(waits)})"""
        moment = servers.read(f"SELECT min(moment) FROM {servers.on_each(own)}")[0][0].as_py()
        return int(moment) * 10**6 - 1
