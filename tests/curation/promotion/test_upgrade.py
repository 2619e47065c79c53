import json
import sqlite3
import tarfile
from contextlib import closing

import spanmill
from tests.curation.promotion.conftest import Bench
from tests.formats.snapshot import HERE
from tests.support.otlp import span

CORRECTED, REPLACED, UNREVIEWED = "e3248afc83ec42b3", "c8f8657294c549cf", "0b0bd57496971242"


def test_examples_of_format_1_are_recognised_and_know_who_labelled_them(tmp_path, start_server):
    with tarfile.open(HERE / "1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    with closing(sqlite3.connect(tmp_path / "data" / "curation.sqlite")) as db, db:
        db.execute("UPDATE dataset_versions SET description = 'Uploaded' WHERE number = 4")
    server = start_server("--span-store", "", data_dir=tmp_path / "data")

    with spanmill.Client(server.url) as client:
        bench = Bench(server, client, "shop")
        assert bench.counts(dataset="cases", span_ids=[REPLACED]) == {"added": 1}
        old = {
            name: client.datasets.example("cases", f"span-{name}")
            for name in (CORRECTED, UNREVIEWED)
        }
        for example in old.values():
            bench.send(
                span("chat", "LLM", {"input.value": json.dumps(example["input"])}, error="again")
            )
        result = bench.promote("cases", where="status_message == 'again'")
        assert (result["added"], result["duplicate"], result["sent_to_review"]) == (0, 2, 1)
        states = [client.datasets.example("cases", f"span-{name}")["review"] for name in old]
        assert states == ["corrected", "needs_review"]

        trace_id = bytes.fromhex(old[CORRECTED]["source"]["trace_id"])
        ids = {"trace_id": trace_id, "span_id": bytes.fromhex(CORRECTED)}
        bench.send(span("chat", "LLM", {"input.value": "Another user, the same ids"}, **ids))
        counts = bench.counts(dataset="cases", span_ids=[CORRECTED])
        assert counts == {"added": 1, "already_present": 1}
