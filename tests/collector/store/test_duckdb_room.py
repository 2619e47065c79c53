"""What the DuckDB file rewrites, and what it frees."""

import pytest

from collector.otlp.envelope import parse_envelope
from collector.otlp.log_records import log_rows
from collector.query.language.parse import expr
from collector.store.duckdb import sparse
from collector.store.interface import Annotation
from tests.collector.store.test_contract import batch
from tests.collector.store.test_duckdb_trouble import checkpoint, noise, opened
from tests.collector.store.test_upkeep import everything
from tests.support.otlp import log_record, logs_request, span


def rows_in_file(store):
    """Deleted ones too."""
    checkpoint(store)
    sql = """SELECT sum(count) FROM pragma_storage_info('spans')
             WHERE column_name = 'arrival' AND segment_type = 'BIGINT'"""
    return store._database.read(sql)[0][0].as_py()


def test_a_checkpoint_leaves_earlier_spans_where_they_are(tmp_path):
    sql = """SELECT row_group_id, block_id, count FROM pragma_storage_info('spans')
             WHERE column_name = 'input_value' AND segment_type = 'VARCHAR'"""
    with opened(tmp_path) as store:
        earlier = []
        for _ in range(4):
            store.write(noise(20, 500_000))
            checkpoint(store)
            segments = store._database.read(sql).to_pylist()
            assert segments[: len(earlier)] == earlier
            earlier = segments


@pytest.mark.parametrize("way", ["delete", "expire", "delete_project"])
def test_a_few_spans_among_deleted_ones_stay_whole_and_hold_no_room(tmp_path, way):
    with opened(tmp_path) as store:
        doomed = []
        for number in range(8):
            kept = span("kept", attributes={"n": [number, 0.5]}, error=KeyError(number))
            store.write(batch("other", kept))
            store.annotate([Annotation("span", kept.span_id.hex(), "note", "mine")])
            doomed += [span() for _ in range(2047)]
            store.write(batch("p", *doomed[-2047:]))
            checkpoint(store)
        store.write(batch("other", span("newest")))
        before = [row for row in everything(store) if row["project"] == "other"]
        annotations, watermark = store.annotations("span"), store.watermark()

        if way == "delete":
            store.delete("p", expr("name == 'span'"))
        elif way == "expire":
            store.expire("p", [made.trace_id.hex() for made in doomed])
        else:
            store.delete_project("p")

        assert (rows_in_file(store), store.watermark()) == (9, watermark)
    with opened(tmp_path) as store:
        assert (everything(store), store.annotations("span")) == (before, annotations)
        assert store.write(batch("other", kept)) == 0


def test_annotations_and_keys_that_trickle_in_take_no_block_each(tmp_path):
    with opened(tmp_path) as store:
        for number in range(30):
            made = span(attributes={f"key{number}": 1})
            store.write(batch("p", made))
            store.annotate([Annotation("session", "s", f"note{number}", "l", metadata={"a": 1})])
            checkpoint(store)
        store.annotate([Annotation("span", made.span_id.hex(), "note", "l")])
        store.annotate([Annotation("trace", made.trace_id.hex(), "note", "l")])
        annotations, catalog = store.annotations("session"), store.catalog("p")
        store.delete("p", expr("name == 'nobody'"))
        for table in ("project_annotations", "catalog_names"):
            sql = "SELECT count(DISTINCT row_group_id) FROM pragma_storage_info(?)"
            assert store._database.read(sql, [table])[0][0].as_py() == 1
    with opened(tmp_path) as store:
        assert store.annotations("session") == annotations
        assert vars(store.catalog("p")) == vars(catalog)
        assert store.annotated_traces("p") == {made.trace_id.hex()}


def test_a_few_waiting_log_records_hold_no_room_for_the_joined_ones(tmp_path, monkeypatch):
    monkeypatch.setattr(sparse, "_STEP_BYTES", 100)
    body = logs_request(*(log_record(span(), "text") for _ in range(3000))).SerializeToString()
    rows = log_rows(parse_envelope(body, None))
    ids, spread = rows["id"].to_pylist(), "SELECT max(rowid) - min(rowid) FROM waiting_logs"
    with opened(tmp_path) as store:
        store.logs.add(rows)
        store.logs.remove(set(ids) - set(ids[::500]))
        before = store.logs.whole(ids)
        store.expire_waiting()
        assert store._database.read(spread)[0][0].as_py() == 5
        store.compact()
        assert (store.logs.whole(ids), before.num_rows) == (before, 6)
