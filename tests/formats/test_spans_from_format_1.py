"""What the upgrade of a DuckDB file carries over, beyond what the recorded folder holds."""

import struct
import tarfile
import zlib

import duckdb
import pyarrow as pa

from spanmill.server.data_folder import DataFolder
from tests.collector.store.test_contract import batch, names
from tests.collector.store.test_duckdb_trouble import opened
from tests.formats.snapshot import HERE
from tests.support.otlp import span

OLD_ANNOTATION = """
    INSERT INTO annotations (
        id, target, target_id, session_id, name, identifier, annotator_kind, label, metadata,
        source, created_at, updated_at
    ) VALUES ($1, 'session', $2, $2, 'mood', '', 'HUMAN', 'calm', '{}', 'API', 5, 6)"""


def old_inbox_record(spans):
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, spans.schema) as writer:
        writer.write_table(spans)
    stream = sink.getvalue().to_pybytes()
    return struct.pack("<II", len(stream), zlib.crc32(stream)) + stream


def test_the_inbox_of_a_crashed_server_and_annotations_without_a_project(tmp_path):
    with tarfile.open(HERE / "1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    folder = tmp_path / "data"
    with duckdb.connect(folder / "spans.duckdb") as old:
        columns = old.sql("SELECT * EXCLUDE arrival FROM spans").columns
        old.execute(OLD_ANNOTATION, [100, "42"])
        old.execute(OLD_ANNOTATION, [200, "unsent"])
    records = [
        old_inbox_record(batch(name, span(name, attributes={"session.id": "42"})).select(columns))
        for name in ("first", "second")
    ]
    (folder / "spans.duckdb.inbox").write_bytes(b"".join(records) + records[0][:50])

    DataFolder(folder).close()
    with opened(folder) as store:
        assert names(store, "first") + names(store, "second") == ["first", "second"]
        assert store.damage == []
        found = store.annotations("session")
    assert {(each.project, each.waiting) for each in found} == {
        ("first", False),
        ("second", False),
        (None, True),
    }
    assert {(each.created_at, each.updated_at) for each in found} == {(5, 6)}
    assert {100, 200} < {each.id for each in found}
