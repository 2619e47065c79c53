"""Long examples, which are stored compressed."""

import random
import sqlite3
import tarfile
from contextlib import closing

import pyarrow as pa
import pytest

from curation.datasets.blocks import BlockReader
from curation.datasets.content import new_content
from curation.datasets.examples import ExampleSelection
from curation.datasets.upload.rows import ParsedUpload, UploadRow
from curation.format_2 import upgrade_curation
from tests.formats.snapshot import HERE

INSTRUCTIONS = random.Random(0).randbytes(3_000).hex()


def chat(number):
    asked = {"role": "user", "content": f"Straße {number} of the customer"}
    input = {"messages": [{"role": "system", "content": INSTRUCTIONS}, asked]}
    return UploadRow(number, new_content(input, {}, {}, key=f"k{number}"))


@pytest.fixture
def chats(datasets, name):
    """A dataset of 200 chats with the same long instructions, the last ten added one at a time."""
    datasets.upload(name, ParsedUpload([chat(n) for n in range(190)]))
    for number in range(190, 200):
        datasets.upload(name, ParsedUpload([chat(number)]))
    return datasets.get(name).id


def blocks(datasets, dataset_id):
    with datasets.database.read() as db:
        query = "SELECT size, zstd FROM example_blocks WHERE dataset_id = ?"
        return db.execute(query, [dataset_id]).fetchall()


def test_repeated_text_takes_little_room_and_a_label_copies_no_input(datasets, chats):
    before = blocks(datasets, chats)
    assert sum(len(zstd) for _, zstd in before) < 10 * len(INSTRUCTIONS)
    version = datasets.edits.edit(chats, ExampleSelection(), output={"a": "right"}).version
    assert blocks(datasets, chats) == before
    held = [example.input_json for example in datasets.examples.page(version)]
    assert held == [chat(number).content.input_json for number in range(200)]


def test_a_long_text_that_is_changed_back_is_no_difference(datasets, chats):
    old = datasets.version(chats)
    datasets.edits.edit(chats, ["k1", "k2"], input=chat(999).content.input)
    new = datasets.edits.edit(chats, ["k1"], input=chat(1).content.input).version
    assert [d.after.key for d in datasets.history.diff(old, new).differences] == ["k2"]
    assert len(datasets.examples.same_in_both(old, new)) == 199


@pytest.mark.parametrize(
    ("text", "count"),
    [("STRASSE 17 ", 1), ("k199", 1), ("customer", 200), ("user", 0), ("content", 0)],
)
def test_search_looks_at_values_and_not_at_keys_or_roles(datasets, name, chats, text, count):
    short = new_content({"messages": [{"role": "user", "content": "Hi"}]}, {}, {})
    version = datasets.upload(name, ParsedUpload([UploadRow(1, short)])).version
    assert datasets.examples.count(version, ExampleSelection(search=text)) == count


def test_erasure_reaches_into_the_blocks(datasets, chats):
    def stored():
        return b"".join(pa.decompress(z, size, "zstd", True) for size, z in blocks(datasets, chats))

    datasets.edits.edit(chats, ["k7"], input=chat(777).content.input)
    assert b" 7 of" in stored()
    datasets.history.erase([datasets.examples.get(datasets.version(chats), "k7").id])
    assert b" 7 of" not in stored() and b" 777 of" not in stored()
    assert datasets.examples.get(datasets.version(chats), "k8").texts == chat(8).content.texts
    datasets.delete(chats)
    assert stored() == b""


def test_the_upgrade_packs_long_texts_unchanged(tmp_path):
    with tarfile.open(HERE / "1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    path, text = tmp_path / "data/curation.sqlite", chat(1).content.input_json
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("UPDATE example_revisions SET input = ?", [text])
    upgrade_curation(path)
    with closing(sqlite3.connect(path)) as db:
        places = [row[0] for row in db.execute("SELECT input FROM example_revisions")]
        assert {type(place) for place in places} == {bytes}
        assert set(map(BlockReader(db).text, places)) == {text}
