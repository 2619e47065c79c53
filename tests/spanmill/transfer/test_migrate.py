"""`spanmill migrate`, against the recorded replies of a real Phoenix."""

import json
import lzma
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from click.testing import CliRunner

import spanmill
from spanmill.cli.main import main
from spanmill.transfer.phoenix import projects, source
from tests.spanmill.transfer.record_phoenix import PAGE_SPANS, RECORDING, key_of

REPLIES = json.loads(lzma.decompress(RECORDING.read_bytes()))
COUNTS = {
    "projects": 5,
    "spans": 42,
    "annotations": 6,
    "datasets": 1,
    "dataset versions": 2,
    "examples": 3,
    "experiments": 2,
    "runs": 10,
    "evaluations": 20,
    "prompts": 1,
    "prompt versions": 2,
}


class Playback(BaseHTTPRequestHandler):
    def answer(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        key = key_of(self.command, self.path, body)
        self.server.asked.append(key)
        self.server.keys.add(self.headers.get("authorization"))
        status, text = (503, "") if self.server.is_down(key) else REPLIES[key]
        self.send_response(status)
        self.end_headers()
        self.wfile.write(text.encode())

    do_GET = do_POST = answer  # noqa: N815

    def log_message(self, *_):
        pass


@pytest.fixture
def recorded(monkeypatch, tmp_path):
    monkeypatch.setattr(projects, "PAGE_SPANS", PAGE_SPANS)
    monkeypatch.setattr(source, "_WAITS_S", ())
    monkeypatch.setattr("click.get_app_dir", lambda _: tmp_path / "bookmarks")
    monkeypatch.setenv("PHOENIX_API_KEY", "theirs")
    with ThreadingHTTPServer(("127.0.0.1", 0), Playback) as phoenix:
        phoenix.asked, phoenix.keys, phoenix.is_down = [], set(), lambda _: False
        threading.Thread(target=phoenix.serve_forever, args=[0.01], daemon=True).start()
        yield phoenix
        phoenix.shutdown()


def migrate(phoenix, server):
    phoenix.asked.clear()
    address = f"127.0.0.1:{phoenix.server_port}"
    arguments = ["migrate", "--from", "phoenix", address, "--url", server.url, "--json"]
    return CliRunner().invoke(main, arguments, catch_exceptions=False)


def test_a_migration_resumes_carries_everything_and_can_be_repeated(recorded, start_server):
    server = start_server()
    client = spanmill.Client(server.url)
    for breaks_at in ("cursor=", "/json"):
        recorded.is_down = lambda key, mark=breaks_at: mark in key
        ended = migrate(recorded, server)
        assert (ended.exit_code, "Run the command again" in ended.stderr) == (3, True)
    recorded.is_down = lambda _: False
    report = json.loads(migrate(recorded, server).stdout)
    assert report["counts"] == {k: {"phoenix": n, "spanmill": n} for k, n in COUNTS.items()}
    assert report["problems"] == []
    assert not any("document" in key for key in recorded.asked), "That project was done."
    assert recorded.keys == {"Bearer theirs"}

    def count(where):
        return client.spans.count("shop/eu", where)

    assert count("") == 12
    assert count("metadata == '{\"plan\":{\"n\":1}}' and 'b' in tag.tags") == 1
    assert count("exception.type == 'KeyError' and tool.parameters.type == 'object'") == 1
    assert count("annotations['quality'].label == 'bad' and in_dataset('cases')") == 1
    assert count("annotations['note'].explanation == 'look here'") == 1
    assert count("trace_annotations['done'].score == 1") == 4
    assert count("session_annotations['mood'].label == 'happy'") == 2
    first, second = (list(client.datasets.examples("cases", version=n)) for n in (1, 2))
    assert [(e["id"], e["splits"]) for e in first] == [
        ("first", ["test"]),
        ("phoenix-2", ["hard", "test"]),
        ("phoenix-3", []),
        ("third", []),  # Phoenix forgets the splits of an example that was deleted.
    ]
    assert [e["output"]["a"] for e in second] == [3, 6, 2]
    two, one = server.http.get("/v1/datasets/cases/experiments?scores=true").json()["data"]
    assert (one["tags"], one["successful_run_count"], one["failed_run_count"]) == (
        ["baseline"],
        6,
        2,
    )
    assert (two["splits"], two["missing_run_count"], two["scores"]["exact"]["mean"]) == (
        ["test"],
        0,
        1,
    )
    assert client.spans.count(one["project_name"]) == 8
    tagged = server.http.get("/v1/prompts/helper/tags/production").json()["data"]
    assert "Answer {{q}}" in str(tagged["template"])

    client.datasets.edit("cases", "first", output={"a": "ours"})
    (labelled,) = client.spans.query("shop/eu", "in_dataset('cases')", select=["span_id"]).iloc[0]
    client.spans.annotate(labelled, "quality", label="ours")
    assert json.loads(migrate(recorded, server).stdout) == report
    assert len(list(client.datasets.versions("cases"))) == 3
    assert count("annotations['quality'].label == 'ours'") == 1
    assert sum(project["spans"] for project in client.spans.projects()) == COUNTS["spans"]

    client.datasets.delete("cases")
    server.http.post("/v1/datasets", json={"name": "cases"}).raise_for_status()
    ended = migrate(recorded, server)
    assert (ended.exit_code, "another dataset of that name" in ended.stdout) == (2, True)
    assert list(client.datasets.examples("cases")) == []


def test_a_version_without_examples_does_not_stop_its_dataset(recorded, start_server, monkeypatch):
    path = "/v1/datasets/RGF0YXNldDox/examples?version_id=RGF0YXNldFZlcnNpb246MQ%3D%3D"
    monkeypatch.setitem(REPLIES, key_of("GET", path, b""), (200, '{"data": {"examples": []}}'))
    report = json.loads(migrate(recorded, start_server()).stdout)
    assert report["counts"]["examples"] == {"phoenix": 3, "spanmill": 3}
    assert "Version 1 of dataset 'cases', which has no examples." in report["not_carried"]
    assert report["problems"] == [
        "Experiment 'one' of 'cases': Its version of the dataset was not copied."
    ]


def test_names_that_are_taken_cost_nothing_and_double_nothing(recorded, start_server, monkeypatch):
    for key, (status, text) in list(REPLIES.items()):
        renamed = key.replace("split=test", "split=reviewed")
        monkeypatch.setitem(REPLIES, renamed, (status, text.replace('"test"', '"reviewed"')))
    server = start_server()
    client = spanmill.Client(server.url)
    server.http.post("/v1/datasets", json={"name": "cases"}).raise_for_status()
    assert json.loads(migrate(recorded, server).stdout)["counts"]["spans"]["phoenix"] == 42

    client.datasets.delete("cases")
    report = json.loads(migrate(recorded, server).stdout)
    assert report["counts"] == {k: {"phoenix": n, "spanmill": n} for k, n in COUNTS.items()}
    assert sum(project["spans"] for project in client.spans.projects()) == COUNTS["spans"]
    assert next(iter(client.datasets.examples("cases")))["splits"] == ["phoenix-reviewed"]
    assert "'phoenix-reviewed'" in report["not_carried"][0]
