"""Small batches that wait on disk for their turn in DuckDB."""

import shutil

import pytest

from collector.errors import UnavailableError
from collector.query.language.parse import expr
from collector.store.duckdb import inbox
from tests.collector.store.test_contract import batch, names
from tests.collector.store.test_duckdb_trouble import files_limited_to, noise, opened
from tests.support.otlp import span

INBOX = "spans.duckdb.inbox"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(inbox, "_LONGEST_STAY_S", 60)
    (tmp_path / "data").mkdir()
    return tmp_path / "data"


def as_a_crash_leaves_it(folder):
    return shutil.copytree(folder, folder.with_name("crashed"))


@pytest.mark.parametrize(
    ("damage", "expected"),
    [
        (lambda data: data, ["second", "first"]),
        (lambda data: data + bytes(100), ["second", "first"]),
        (lambda data: data[:-1], ["first"]),
        (lambda data: data[:-50] + b"?" * 50, ["first"]),
    ],
    ids=["whole", "zeros after", "cut short", "half written"],
)
def test_waiting_spans_survive_a_crash_up_to_an_unfinished_write(folder, damage, expected):
    with opened(folder) as store:
        store.accept(batch("p", span("first", at=1)))
        store.accept(batch("p", span("second", at=2)))
        crashed = as_a_crash_leaves_it(folder)
    (crashed / INBOX).write_bytes(damage((crashed / INBOX).read_bytes()))
    with opened(crashed) as store:
        store.accept(batch("p", span("third", at=3)))
        again = shutil.copytree(crashed, folder.with_name("again"))
    with opened(again) as store:
        assert names(store, "p") == ["third", *expected]


def test_a_crash_between_storing_and_clearing_doubles_nothing(folder):
    with opened(folder) as store:
        store.accept(batch("p", span("once")))
        waiting = (folder / INBOX).read_bytes()
    assert waiting
    (folder / INBOX).write_bytes(waiting)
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
        assert b"secret" in (folder / INBOX).read_bytes()
        remove(store, secret.trace_id.hex())
        crashed = as_a_crash_leaves_it(folder)
    assert (crashed / INBOX).read_bytes() == b""
    with opened(crashed) as store:
        assert names(store, "p") == []


def test_a_backup_holds_the_waiting_spans(folder, tmp_path):
    with opened(folder) as store:
        store.accept(batch("p", span("waiting")))
        store.copy_to(tmp_path / "spans.duckdb")
    with opened(tmp_path) as copy:
        assert names(copy, "p") == ["waiting"]


def test_a_read_is_refused_rather_than_miss_spans_that_cannot_be_stored_yet(folder):
    with opened(folder) as store:
        store.write(noise(10))
        store.accept(batch("q", span("waiting")))
        with files_limited_to(0):
            with pytest.raises(UnavailableError):
                store.accept(batch("q", span("refused")))
            with pytest.raises(UnavailableError):
                names(store, "q")
        assert names(store, "q") == ["waiting"]


def test_the_inbox_does_not_grow_with_what_was_sent(folder):
    with opened(folder) as store:
        sizes = []
        for number in range(200):
            store.accept(batch("p", span(at=number)))
            sizes.append((folder / INBOX).stat().st_size)
        assert max(sizes) <= 64 * sizes[0]
        assert len(names(store, "p")) == 200
