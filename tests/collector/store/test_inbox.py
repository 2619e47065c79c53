"""Batches that wait on disk for their turn in DuckDB."""

import contextvars
import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from collector.errors import UnavailableError
from collector.query.language.parse import expr
from collector.store.duckdb import inbox, writer
from collector.store.interface import lagging_reads, reads_as_of
from tests.collector.store.test_contract import batch, names
from tests.collector.store.test_duckdb_trouble import count, files_limited_to, noise, opened
from tests.support.otlp import span


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(inbox, "_LONGEST_STAY_S", 60)
    (tmp_path / "data").mkdir()
    return tmp_path / "data"


def in_use(folder):
    """The larger of the inbox's two files."""
    return max(folder.glob("*.inbox*"), key=lambda file: file.stat().st_size)


def flipped(data, place):
    return data[:place] + bytes([data[place] ^ 1]) + data[place:][1:]


def as_a_crash_leaves_it(folder):
    return shutil.copytree(folder, folder.with_name("crashed"))


@pytest.mark.parametrize(
    ("damage", "expected", "said"),
    [
        (lambda data: data, ["second", "first"], None),
        (lambda data: data + bytes(100), ["second", "first"], None),
        (lambda data: data + data[12:300], ["second", "first"], None),
        (lambda data: data[:-1], ["first"], "1 of the last acknowledged spans were lost"),
        (lambda data: flipped(data, -50), ["first"], "1 of the last"),
        (lambda data: flipped(data, 500), ["second"], "1 of the last"),
        (lambda data: flipped(data, 22), ["second"], "1 of the last"),
        (lambda data: flipped(data, 3), ["second", "first"], "may have been lost"),
        (lambda data: data[:5], [], "may have been lost"),
    ],
    ids=["whole", "zeros", "unfinished", "cut", "last", "first", "length", "count", "stump"],
)
def test_a_start_saves_what_it_can_and_says_what_was_lost(folder, damage, expected, said):
    with opened(folder) as store:
        store.accept(batch("p", span("first", at=1)))
        store.accept(batch("p", span("second", at=2)))
        crashed = as_a_crash_leaves_it(folder)
    in_use(crashed).write_bytes(found := damage(in_use(crashed).read_bytes()))
    with opened(crashed) as store:
        kept = [file.read_bytes() for file in crashed.glob("*.damaged-*")]
        assert [said in sentence for sentence in store.damage] == [True] * bool(said)
        assert kept == [found] * bool(said)
        store.accept(batch("p", span("third", at=3)))
        again = shutil.copytree(crashed, folder.with_name("again"))
    with opened(again) as store:
        assert names(store, "p") == ["third", *expected]
        store.compact()
    assert [file.name for file in again.iterdir()] == ["spans.duckdb"]


def test_a_missing_file_of_the_inbox_is_reported(folder):
    with opened(folder) as store:
        store.accept(batch("p", span()))
        crashed = as_a_crash_leaves_it(folder)
    in_use(crashed).unlink()
    with opened(crashed) as store:
        [sentence] = store.damage
        assert "is missing after a crash" in sentence


def test_large_batches_survive_a_crash_while_an_earlier_step_is_loading(folder, monkeypatch):
    monkeypatch.setattr(inbox, "_STEP_BATCHES", 2)
    with opened(folder) as store:
        with store._database.write():  # which holds up the load
            store.accept(noise(150))
            store.accept(noise(150))
            while not store._inbox._sealed.batches:
                assert store._inbox._loader.is_alive()
            store.accept(noise(150))
            assert all(file.stat().st_size for file in folder.glob("*.inbox*"))
            crashed = as_a_crash_leaves_it(folder)
        assert count(store) == 450
    with opened(crashed) as store:
        assert (count(store), store.damage) == (450, [])


def test_every_acknowledged_span_is_read_while_others_keep_arriving(folder, monkeypatch):
    monkeypatch.setattr(inbox, "_STEP_BATCHES", 3)

    def send(project):
        for number in range(1, 41):
            store.accept(batch(project, span()))
            if number % 4 == 0:
                assert len(names(store, project)) == number

    with opened(folder) as store, ThreadPoolExecutor(3) as pool:
        list(pool.map(send, "abc"))


def test_a_large_step_skips_duckdbs_log_and_is_on_disk(folder, monkeypatch):
    monkeypatch.setattr(writer, "_UNLOGGED_BYTES", 2**20)
    with opened(folder) as store:
        store.accept(noise(200))
        assert count(store) == 200
        assert not list(folder.glob("*.wal"))
        store.write(noise(1))
        assert list(folder.glob("*.wal"))
        crashed = as_a_crash_leaves_it(folder)
    with opened(crashed) as store:
        assert (count(store), store.damage) == (201, [])


@pytest.mark.parametrize(
    ("damage", "saved"),
    [
        (lambda data, second: data[: second + 100], 1),
        (lambda data, second: flipped(data, second + 100), 1),
        (lambda data, second: flipped(data, second + 3), 1),
        (lambda data, _: flipped(data, 20), 0),
        (lambda data, _: b"", 0),
    ],
    ids=["cut", "flipped", "flipped length", "flipped header", "emptied"],
)
def test_a_damaged_duckdb_log_costs_only_the_writes_after_the_damage(folder, damage, saved):
    with opened(folder) as store:
        store.write(noise(1))
    with opened(folder) as store:
        store.write(noise(1))
        second = (folder / "spans.duckdb.wal").stat().st_size
        store.write(noise(1))
        store.write(noise(1))
        crashed = as_a_crash_leaves_it(folder)
    log = crashed / "spans.duckdb.wal"
    log.write_bytes(found := damage(log.read_bytes(), second))
    with opened(crashed) as store:
        assert count(store) == 1 + saved
        [sentence] = store.damage
        assert f"the last {3 - saved} writes" in sentence
        assert [file.read_bytes() for file in crashed.glob("*.damaged-*")] == [found]
        again = shutil.copytree(crashed, folder.with_name("again"))
    with opened(again) as store:
        assert (count(store), store.damage) == (1 + saved, [])


def test_a_damaged_database_file_is_refused_in_plain_words(folder):
    (folder / "spans.duckdb").write_bytes(b"?" * 20_000)
    with pytest.raises(UnavailableError, match="Restore a backup"):
        opened(folder)


def test_a_crash_between_storing_and_clearing_doubles_nothing(folder):
    with opened(folder) as store:
        store.accept(batch("p", span("once")))
        waiting = (file := in_use(folder)).read_bytes()
    assert waiting
    file.write_bytes(waiting)
    with opened(folder) as store:
        assert names(store, "p") == ["once"]


@pytest.mark.parametrize(
    "remove",
    [
        lambda store, _: store.delete("p", expr("name == 'secret'")),
        lambda store, trace_id: store.expire("p", [trace_id]),
        lambda store, _: store.delete_project("p"),
    ],
    ids=["delete", "expire", "delete_project"],
)
def test_a_crash_brings_back_no_deleted_span(folder, remove):
    with opened(folder) as store:
        store.accept(batch("p", secret := span("secret")))
        assert b"secret" in in_use(folder).read_bytes()
        remove(store, secret.trace_id.hex())
        crashed = as_a_crash_leaves_it(folder)
    assert in_use(crashed).read_bytes() == b""
    with opened(crashed) as store:
        assert names(store, "p") == []


def test_reads_in_the_background_leave_the_inbox_to_fill(folder):
    with opened(folder) as store:
        store.accept(batch("p", span("loaded")))
        mark = store.watermark()
        store.accept(batch("p", span("waiting", at=1)))
        with lagging_reads():
            assert (names(store, "p"), store.watermark()) == (["loaded"], mark)
        assert names(store, "p", expr("updated_at > mark", mark=mark)) == ["waiting"]


def test_a_backup_holds_the_waiting_spans(folder, tmp_path):
    with opened(folder) as store:
        store.accept(batch("p", span("waiting")))
        store.copy_to(tmp_path / "spans.duckdb")
    with opened(tmp_path) as copy:
        assert names(copy, "p") == ["waiting"]


def test_spans_that_cannot_be_loaded_yet_are_read_from_the_inbox(folder):
    stored, waiting = span("stored", at=1), span("waiting", attributes={"colour": "red"})
    with opened(folder) as store:
        store.write(batch("p", stored))
        store.accept(batch("p", stored, span("child", parent=stored)))
        store.accept(batch("q", waiting, waiting))
        with files_limited_to(0):
            with pytest.raises(UnavailableError):
                store.accept(batch("q", span("refused")))
            assert [project.name for project in store.projects()] == ["default", "p", "q"]
            assert names(store, "q", expr("colour == 'red'")) == ["waiting"]
            assert names(store, "p", expr("len(children) == 1")) == ["stored"]
            assert len(store.get_trace("p", stored.trace_id.hex())) == 2
        assert (names(store, "q"), count(store)) == (["waiting"], 2)


def test_the_inbox_does_not_grow_with_what_was_sent(folder, monkeypatch):
    monkeypatch.setattr(inbox, "_STEP_BATCHES", 64)
    with opened(folder) as store:
        sizes = []
        for number in range(200):
            store.accept(batch("p", span(at=number)))
            sizes.append(in_use(folder).stat().st_size)
        assert max(sizes) <= 64 * sizes[0]
        assert len(names(store, "p")) == 200


def test_a_read_waits_only_for_the_spans_that_were_accepted_before_it(folder):
    with opened(folder) as store:
        store.accept(batch("p", span("before")))
        request = contextvars.copy_context()
        request.run(reads_as_of.set, time.monotonic())
        assert request.run(names, store, "p") == ["before"]
        store.accept(batch("p", span("during", at=1)))
        assert request.run(names, store, "p") == ["before"]
        assert names(store, "p") == ["during", "before"]
