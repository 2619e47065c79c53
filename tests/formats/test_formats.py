"""A data folder of every released format opens whole, and can be written to."""

import json
import tarfile

import pytest

import spanmill
from spanmill.server.data_folder import FORMAT
from tests.formats.snapshot import HERE
from tests.support.otlp import request, span


def known_part(now, then):
    """An answer without the fields that later releases have added."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: known_part(now[key], then[key]) for key in then if key in now}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return list(map(known_part, now, then))
    return now


@pytest.mark.parametrize("format", range(1, FORMAT + 1))
def test_a_released_format_opens_whole(format, tmp_path, start_server):
    with tarfile.open(HERE / f"{format}.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    server = start_server("--span-store", "", data_dir=tmp_path / "data")

    for path, then in json.loads((HERE / f"{format}.json").read_text()).items():
        assert known_part(server.http.get(path).json(), then) == then, path

    server.send(request("shop", span("new", "AGENT", {"input.value": "A new question"})))
    promotion = {"project": "shop", "where": "span_kind in ['AGENT', 'LLM']", "dataset": "cases"}
    counts = server.http.post("/v1/promotions", json=promotion).json()["data"]
    assert (counts["added"], counts["removed"]) == (1, 1)

    # The rule was paused with no backfill, and goes on from its cursor.
    server.send(request("shop", span("late", "TOOL", {"input.value": "New"}, error="boom")))
    with spanmill.Client(server.url) as client:
        found = {each["name"]: each["spans"] for each in client.signals.list("shop")}
        assert found["bad_feedback"] == 1, "the spans from before the upgrade have signals"
        client.rules.resume("failed")
        assert client.rules.wait("failed")["added"] == 1
        assert [run["matched"] for run in client.rules.history("failed")] == [1]
