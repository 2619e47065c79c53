"""The DuckDB store when disk, memory or time runs out."""

import os
import resource
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import pytest

from collector.errors import TooLargeError, UnavailableError
from collector.query.language.parse import expr
from collector.query.prices import Prices
from collector.query.select import Query
from collector.store.duckdb import store as module
from collector.store.duckdb.database import QueryLimits
from collector.store.duckdb.store import DuckDbStore
from tests.collector.store.test_contract import batch
from tests.support.otlp import span
from tests.support.server import environment

ENDLESS = "SELECT count(*) FROM spans, range(1e15::BIGINT) AS r(n) WHERE hash(n, span_id) = 1"
GREEDY = "SELECT length(list(repeat('x', 500) || n)) FROM range(20_000_000) AS r(n)"


def opened(folder, **limits):
    return closing(DuckDbStore(folder / "spans.duckdb", Prices({}), QueryLimits(**limits)))


def noise(count=100, size=10_000):
    spans = (span(attributes={"input.value": os.urandom(size // 2).hex()}) for _ in range(count))
    return batch("p", *spans)


def count(store):
    return store.select(Query("p", None, {"n": expr("count()")}))["n"][0].as_py()


def checkpoint(store):
    with store._database.write() as connection:
        connection.execute("CHECKPOINT")


@contextmanager
def files_limited_to(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_the_store_reopens_after_a_checkpoint_fails(tmp_path, caplog):
    with opened(tmp_path) as store:
        store.write(noise(1000))
        checkpoint(store)
        store.write(noise(300))
        with files_limited_to((tmp_path / "spans.duckdb").stat().st_size):
            with pytest.raises(UnavailableError):
                checkpoint(store)
            assert count(store) == 1300
        assert "Reopening" in caplog.text
        store.write(noise())
    with opened(tmp_path) as store:
        assert count(store) == 1400


def test_a_compaction_without_room_changes_nothing(tmp_path):
    with opened(tmp_path) as store:
        store.write(noise(500))
        with files_limited_to(2**20), pytest.raises(UnavailableError):
            store.compact()
        assert count(store) == 500
        assert not list(tmp_path.glob("*.new*"))


def test_deleting_makes_room_on_a_full_disk(tmp_path, monkeypatch):
    with opened(tmp_path) as store:
        store.write(first := noise(1000))
        checkpoint(store)
        store.write(noise())
        monkeypatch.setattr(module, "room_beside", lambda _: -(2**21))
        with pytest.raises(UnavailableError, match="disk is full"):
            store.write(noise())
        store.expire("p", first["trace_id"].to_pylist())
        assert store.write(noise()) == 100


def test_the_space_of_expired_traces_is_used_again(tmp_path):
    sizes, previous = [], []
    with opened(tmp_path) as store:
        for _ in range(10):
            store.write(spans := noise(300))
            store.expire("p", previous)
            # One trace of each batch is spared.
            previous = spans["trace_id"].to_pylist()[1:]
            checkpoint(store)
            sizes.append((tmp_path / "spans.duckdb").stat().st_size)
    assert max(sizes[5:]) < 1.3 * max(sizes[:5])


def test_a_long_query_holds_up_no_write_and_is_refused_at_its_limit(tmp_path):
    with opened(tmp_path, seconds=2) as store, ThreadPoolExecutor(1) as pool:
        store.write(noise(1))
        reading = pool.submit(store._database.read, ENDLESS)
        while not store._database._busy_readers:
            assert not reading.done()
        store.write(noise(1))
        checkpoint(store)
        assert not reading.done()
        with pytest.raises(TooLargeError, match=r"limit of 2 s.*limits\.query_seconds"):
            reading.result()
        assert count(store) == 2


def test_a_compaction_that_waits_for_a_long_query_holds_up_no_other(tmp_path):
    with opened(tmp_path) as store, ThreadPoolExecutor(2) as pool:
        store.write(noise(1))
        store._writer.index.close()
        database = store._database
        reading = pool.submit(database.read, ENDLESS)
        while not database._busy_readers:
            assert not reading.done()
        [long_reader] = database._busy_readers
        compacting = pool.submit(store.compact)
        while not database._access._writer:
            assert not compacting.done()
        store.accept(noise(1))
        assert count(store) == 2
        assert not reading.done() and not compacting.done()
        while not reading.done():
            long_reader.interrupt()
        compacting.result()
        assert count(store) == 2


def test_a_greedy_query_is_refused_and_fails_no_write(tmp_path):
    with opened(tmp_path, memory_mib=128) as store, ThreadPoolExecutor(2) as pool:
        with pytest.raises(TooLargeError, match=r"128 MiB.*limits\.query_memory_mib"):
            store._database.read(GREEDY)
        batches = [noise(300) for _ in range(10)]
        for _ in range(200):
            pool.submit(store._database.read, GREEDY)
        assert sum(map(store.write, batches)) == 3000
        pool.shutdown(cancel_futures=True)
        assert count(store) == 3000


KILLED_IN_COMPACTION = """
import os, pathlib, sys
from tests.collector.store.test_duckdb_trouble import noise, opened

replace = pathlib.Path.replace

def die(new, old):
    if sys.argv[2] == "after":
        replace(new, old)
    os.kill(os.getpid(), 9)

with opened(pathlib.Path(sys.argv[1])) as store:
    store.write(noise())
    pathlib.Path.replace = die
    store.compact()
"""


@pytest.mark.parametrize("when", ["before", "after"])
def test_a_kill_as_the_compacted_file_takes_over_loses_nothing(tmp_path, when):
    command = [sys.executable, "-c", KILLED_IN_COMPACTION, tmp_path, when]
    assert subprocess.run(command, env=environment()).returncode == -9
    with opened(tmp_path) as store:
        assert count(store) == 100
    assert [file.name for file in tmp_path.iterdir()] == ["spans.duckdb"]
