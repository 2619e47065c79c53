"""Each kind of span store, opened in a folder.

SPANMILL_TEST_CLICKHOUSE_URL adds the kind `clickhouse`: a real server, on which each store makes a
database of its own. SPANMILL_TEST_STORE names the kind that every test's server runs on.
"""

import atexit
import hashlib
import os
import shutil
import tempfile
import uuid
from functools import cache, partial
from urllib.parse import urlsplit

from collector.query.prices import Prices
from collector.store.clickhouse.address import parse_address
from collector.store.duckdb.store import DuckDbStore

SERVER_URL = os.environ.get("SPANMILL_TEST_CLICKHOUSE_URL")
SERVERS_STORE = os.environ.get("SPANMILL_TEST_STORE", "duckdb")
_RUN = uuid.uuid4().hex


@cache
def engine():
    """This process's chDB, which can have only one folder. It stays open, as starting is slow."""
    import chdb

    folder = os.path.realpath(tempfile.mkdtemp(prefix="spanmill-chdb-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    connection = chdb.connect(folder)
    atexit.register(connection.close)
    return folder, connection


def database_for(folder):
    return f"spanmill_test_{hashlib.sha256(f'{_RUN}{folder}'.encode()).hexdigest()[:16]}"


def server_url_for(folder):
    url = urlsplit(SERVER_URL)._replace(path=f"/{database_for(folder)}").geturl()
    _drop_at_exit(url)
    return url


@cache
def _drop_at_exit(url):
    def drop():
        servers = open_url(url).servers
        servers.run(f"DROP DATABASE {servers.database} {servers.on_cluster} SYNC")

    atexit.register(drop)


def open_url(url, prices=None, limits=None):
    from collector.store.clickhouse.store import ClickHouseStore

    return ClickHouseStore(parse_address(url), prices or Prices({}), limits)


def _open(kind, folder, prices=None, limits=None):
    if kind == "duckdb":
        return DuckDbStore(folder / "spans.duckdb", prices or Prices({}), limits)
    if kind == "chdb":
        return open_url(f"chdb://{engine()[0]}?database={database_for(folder)}", prices, limits)
    return open_url(server_url_for(folder), prices, limits)


STORES = {
    kind: partial(_open, kind) for kind in ("duckdb", "chdb", *["clickhouse"] * bool(SERVER_URL))
}


def span_store_url(kind, data_dir):
    """For a server process with this data folder."""
    if kind == "chdb":
        return f"chdb://{data_dir}/chdb"
    return server_url_for(data_dir) if kind == "clickhouse" else None
