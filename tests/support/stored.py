"""Reading back what a server stored."""

import struct
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from multiprocessing import get_context

import pyarrow as pa

from collector.model.span import spans_from
from collector.query.language.parse import expr
from collector.query.prices import Prices
from collector.query.select import Order, Query
from collector.store.duckdb.store import DuckDbStore
from tests.support.stores import open_url

_IN_ORDER_OF_ARRIVAL = Query(None, whole_rows=True, order_by=[Order(expr("arrival"))])


def listed_spans(server, project, **options):
    """Through the running server's span list, newest first."""
    spans, params = [], {"limit": 1000}
    while True:
        response = server.http.get(f"/v1/projects/{project}/spans", params=params, **options)
        if response.status_code == 404:
            return spans
        spans += response.raise_for_status().json()["data"]
        if not (cursor := response.json()["next_cursor"]):
            return spans
        params["cursor"] = cursor


def spans_on_disk(server):
    """Every span in the store of a server that has stopped."""
    if server.span_store:
        # In another process, since this one's chDB is tied to a folder of its own.
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            return spans_from(pool.submit(_all_rows, server.span_store).result())
    with closing(DuckDbStore(server.data_dir / "spans.duckdb", Prices({}))) as store:
        return spans_from(store.select(_IN_ORDER_OF_ARRIVAL))


def _all_rows(url):
    with closing(open_url(url)) as store:
        return store.select(_IN_ORDER_OF_ARRIVAL)


def readable_bytes(file):
    """A file's bytes, and after them what its blocks hold if ClickHouse compressed it."""
    data, place = file.read_bytes(), 0
    found = [data]
    while file.suffix in (".bin", ".cidx") and place < len(data):
        method, size, raw_size = struct.unpack_from("<16xBII", data, place)
        if codec := {0x82: "lz4_raw", 0x90: "zstd"}.get(method):
            block = data[place + 25 : place + 16 + size]
            found.append(pa.decompress(block, raw_size, codec, asbytes=True))
        place += 16 + size
    return b"".join(found)
