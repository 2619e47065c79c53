"""The curation file on a full disk, and after damage."""

import shutil
from contextlib import closing

import pytest

from collector.errors import UnavailableError
from curation import database as module
from curation.database import Database

MIB = 2**20


@pytest.fixture
def database(tmp_path):
    with closing(Database(tmp_path / "curation.sqlite")) as opened:
        opened.create_tables("CREATE TABLE notes (text)")
        yield opened


def add(database, mib):
    with database.write() as db:
        db.executemany("INSERT INTO notes VALUES (zeroblob(?))", [[MIB // 4]] * round(mib * 4))


def notes(database):
    with database.read() as db:
        return db.execute("SELECT count(length(text)) FROM notes").fetchone()[0]


def log_of(database):
    return database.path.with_name("curation.sqlite-wal")


def test_a_large_write_leaves_the_reserve_to_small_ones(database, monkeypatch):
    monkeypatch.setattr(module, "room_beside", lambda _: 160 * MIB)
    with pytest.raises(UnavailableError, match="no room"):
        add(database, 90)
    assert (notes(database), log_of(database).stat().st_size) == (0, 0)
    monkeypatch.setattr(module, "room_beside", lambda _: -MIB)
    add(database, 1)
    assert notes(database) == 4


def test_the_log_gives_its_room_back_when_the_last_reader_ends(database):
    with database.read() as db:
        db.execute("SELECT * FROM notes").fetchall()
        add(database, 20)
        assert log_of(database).stat().st_size > 20 * MIB
    assert (notes(database), log_of(database).stat().st_size) == (80, 0)


@pytest.mark.parametrize("is_cut", [False, True])
def test_a_cut_log_is_reported_and_kept(database, tmp_path_factory, is_cut):
    for _ in range(3):
        add(database, 0.25)
    crashed = tmp_path_factory.mktemp("crashed")
    shutil.copytree(database.path.parent, crashed, dirs_exist_ok=True)
    if is_cut:
        (crashed / "curation.sqlite-wal").write_bytes(log_of(database).read_bytes()[:-100])
    with closing(Database(crashed / "curation.sqlite")) as reopened:
        assert notes(reopened) == 3 - is_cut
        assert ["are lost (1 in all)" in line for line in reopened.damage] == [True] * is_cut
        assert len(list(crashed.glob("*.damaged-*"))) == is_cut
        reopened.compact()
    assert list(crashed.glob("*.damaged-*")) == []


@pytest.mark.parametrize("offset", [0, 16384])
def test_a_damaged_file_says_what_to_do_and_is_left_alone(database, offset):
    add(database, 1)
    database.close()
    content = bytearray(database.path.read_bytes())
    content[offset : offset + 16] = b"\xff" * 16
    database.path.write_bytes(content)
    with pytest.raises(UnavailableError, match=r"is damaged .* restore a backup"):
        notes(Database(database.path))
    assert database.path.read_bytes() == content
