import io
import json
import os
import tarfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import pytest

from collector.errors import ConflictError, InvalidInputError
from spanmill import Client
from spanmill.server.data_folder import DataFolder
from spanmill.server.operations.archive import restore
from spanmill.server.services import open_services
from spanmill.server.settings import Settings
from tests.support.experiments import Suite
from tests.support.otlp import request, span
from tests.support.server import spanmill
from tests.support.stored import listed_spans


def test_a_backup_under_load_comes_back_whole(start_server, tmp_path):
    server = start_server(store="duckdb")
    client = Client(server.url)
    experiment = Suite(server, "suite", 3).experiment(quality=[1, 0, 1])
    client.admin.create_key("ci", ["read"])
    acknowledged, busy, done = [], threading.Event(), threading.Event()

    def keep_promoting():
        for number in range(2000):
            spans = [span("s", "CHAIN", {"input.value": f"{number}.{n}"}) for n in range(5)]
            server.send(request("p", *spans))
            client.promotions.run("cases", project="p")
            acknowledged.extend(each.span_id.hex() for each in spans)
            busy.set()
            if done.is_set():
                return

    with ThreadPoolExecutor(1) as pool:
        load = pool.submit(keep_promoting)
        busy.wait(60)
        before = set(acknowledged)
        saved = server.cli("backup", tmp_path, "--json")
        done.set()
        load.result()
    (file,) = tmp_path.glob("spanmill-*.tar")
    assert json.loads(saved.stdout) == {
        "file": str(file),
        "bytes": file.stat().st_size,
        "has_spans": True,
    }
    assert file.stat().st_mode & 0o777 == 0o600
    assert not any((server.data_dir / "scratch").iterdir())
    assert server.cli("backup", file).returncode == 2
    assert "There is no folder" in server.cli("backup", f"{tmp_path}/missing/").stderr

    assert spanmill("restore", file, "--data-dir", tmp_path / "restored").returncode == 0
    copy = start_server(data_dir=tmp_path / "restored", store="duckdb")
    restored = Client(copy.url)
    spans = {each["context"]["span_id"]: each for each in listed_spans(copy, "p")}
    originals = {each["context"]["span_id"]: each for each in listed_spans(server, "p")}
    assert before
    assert before <= spans.keys()
    assert spans == {span_id: originals[span_id] for span_id in spans}
    examples = list(restored.datasets.examples("cases"))
    assert len(examples) >= len(before)
    assert restored.spans.count("p", "in_dataset('cases')") == len(examples)
    assert list(restored.experiments.runs(experiment)) == list(client.experiments.runs(experiment))
    assert restored.admin.keys() == client.admin.keys()


@pytest.mark.skipif(not Path("/proc/self/fd").exists(), reason="It reads /proc.")
def test_an_abandoned_download_frees_its_files(server, project):
    server.send(request(project, span(attributes={"noise": os.urandom(8 * 2**20).hex()})))

    def held():
        targets = []
        for descriptor in Path(f"/proc/{server.process.pid}/fd").iterdir():
            with suppress(FileNotFoundError):
                targets.append(str(descriptor.readlink()))
        return [target for target in targets if "/scratch/" in target]

    with server.http.stream("POST", "/v1/backup"):
        assert held()
    deadline = time.monotonic() + 20
    while held() and time.monotonic() < deadline:
        time.sleep(0.02)
    assert held() == []
    server.http.delete(f"/v1/projects/{project}").raise_for_status()


@pytest.fixture(scope="module")
def backup(tmp_path_factory):
    with open_services(Settings(data_dir=tmp_path_factory.mktemp("source") / "data")) as services:
        services.ingest.export(request("p", span()).SerializeToString())
        with closing(services.maintenance.backup()) as archive:
            content = b"".join(archive.chunks())
    assert len(content) == archive.size
    return content


def repacked(backup, change):
    """`change` edits a list of each member with its content."""
    with tarfile.open(fileobj=io.BytesIO(backup)) as tar:
        members = [(member, tar.extractfile(member).read()) for member in tar]
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w") as tar:
        for member, content in change(members):
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    return out.getvalue()


def named(name):
    return lambda members: [*members, (tarfile.TarInfo(name), b"x")]


def as_link(members):
    link = members[-1][0].replace(linkname="../elsewhere")
    link.type = tarfile.SYMTYPE
    return [*members[:-1], (link, b"")]


def newer(members):
    (member, text), *files = members
    return [(member, json.dumps(json.loads(text) | {"format": 999}).encode()), *files]


DAMAGE = {
    "empty": (lambda _: b"", "not a whole"),
    "something else": (lambda _: b"hello" * 1000, "not a whole"),
    "cut inside a file": (lambda b: b[:-5000], "not a whole"),
    "cut between files": (lambda b: repacked(b, lambda m: m[:-1]), "ends before spans.duckdb"),
    "a flipped bit": (lambda b: b[:5000] + bytes([b[5000] ^ 1]) + b[5001:], "checksum"),
    "no manifest": (lambda b: repacked(b, lambda m: m[1:]), "manifest"),
    "a file twice": (lambda b: repacked(b, lambda m: [*m, m[1]]), "should not hold"),
    "a name outside": (lambda b: repacked(b, named("../outside")), "should not hold"),
    "a link": (lambda b: repacked(b, as_link), "should not hold"),
    "a newer format": (lambda b: repacked(b, newer), "data format 999"),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_bad_archive_is_refused_and_leaves_nothing(backup, tmp_path, damage):
    spoil, message = DAMAGE[damage]
    with pytest.raises(InvalidInputError, match=message):
        restore(io.BytesIO(spoil(backup)), tmp_path / "data")
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["notes.txt", "spans.duckdb", "format"])
def test_restore_refuses_a_folder_that_holds_anything(backup, tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(ConflictError, match="not empty"):
        restore(io.BytesIO(backup), tmp_path)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [(name, "mine")]


def test_a_killed_restore_is_never_served_and_can_be_run_again(backup, tmp_path):
    (tmp_path / "restoring").mkdir()
    (tmp_path / "restoring" / "spans.duckdb").write_text("half")
    (tmp_path / "curation.sqlite").write_text("moved")
    with pytest.raises(InvalidInputError, match="did not end"):
        DataFolder(tmp_path)
    restore(io.BytesIO(backup), tmp_path)
    with open_services(Settings(data_dir=tmp_path)) as services:
        assert services.finder.count("p") == 1
