"""A disk that fills under a running server, and then has room again."""

import errno
import random
import shutil
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil

from benchmarks.faults.shared import PROJECT, Figures, batch, own_server, span_ids
from benchmarks.timing import check
from spanmill import Client
from spanmill.client import ServerError
from tests.support.server import Server

LARGEST_DISK = 2 * 2**30
_MOST_REQUESTS, _REFUSALS = 5000, 5


@contextmanager
def _file_size_limit(server: Server, room: int) -> Iterator[None]:
    """Writes fail as on a full disk, without the need for one."""
    process = psutil.Process(server.process.pid)
    before = process.rlimit(psutil.RLIMIT_FSIZE)
    largest = max(path.stat().st_size for path in server.data_dir.iterdir())
    process.rlimit(psutil.RLIMIT_FSIZE, (largest + room, before[1]))
    try:
        yield
    finally:
        process.rlimit(psutil.RLIMIT_FSIZE, before)


@contextmanager
def _ballast(server: Server, room: int) -> Iterator[None]:
    """Another program takes the disk."""
    folder = server.data_dir.parent
    disk = shutil.disk_usage(folder)
    if disk.total > LARGEST_DISK:
        raise SystemExit(f"{folder} is on a disk of over 2 GiB, which this trial will not fill.")
    try:
        with (folder / "ballast").open("wb", buffering=0) as file:
            for _ in range((disk.free - room) // 2**16 + 1):
                file.write(bytes(2**16))
    except OSError as error:
        if error.errno != errno.ENOSPC:
            raise
    try:
        yield
    finally:
        (folder / "ballast").unlink()


def run(folder: Path, real_disk: bool, seed: int) -> Figures:
    rng, totals = random.Random(seed), Counter[str]()
    stored: list[str] = []
    with own_server(folder) as server:
        client = Client(server.url)
        body, ids = batch(rng, "first", 100)
        server.send(body)
        stored += ids
        # On a real disk, the server's own writes fill it the first time.
        for room in (shutil.disk_usage(folder).total // 3, 2**20, 0) if real_disk else (2**20, 0):
            with (_ballast if real_disk else _file_size_limit)(server, room):
                refused = _send_until_refused(server, rng, stored)
                check("Readiness on a full disk", server.http.get("/readyz").status_code, 503)
                check("Lost while full", set(stored) - set(span_ids(client)), set())
                totals["Other writes refused"] += _write_others(client, stored, f"room-{room}")
            for body, ids in refused:
                server.send(body)
                stored += ids
            check(
                "Other writes refused with room", _write_others(client, stored, f"room-{room}"), 0
            )
            check("Spans once there is room", span_ids(client), sorted(stored))
            totals["Times full"] += 1
            totals["Exports refused, then stored"] += len(refused)
        server.kill()
        server.start()
        check("Spans after a kill", span_ids(Client(server.url)), sorted(stored))
    return {**totals, "Spans": len(stored)}


def _send_until_refused(
    server: Server, rng: random.Random, stored: list[str]
) -> list[tuple[bytes, list[str]]]:
    refused = []
    for _ in range(_MOST_REQUESTS):
        body, ids = batch(rng, "later", 200)
        headers = {"content-type": "application/x-protobuf"}
        reply = server.http.post("/v1/traces", content=body, headers=headers)
        if reply.is_success:
            stored += ids
            continue
        check("The refusal", (reply.status_code, reply.headers.get("retry-after")), (503, "1"))
        refused.append((body, ids))
        if len(refused) == _REFUSALS:
            return refused
    raise SystemExit("The disk never filled.")


def _write_others(client: Client, stored: list[str], name: str) -> int:
    """Each write is stored whole or asks for a retry. Returns how many asked."""
    ids, refusals = stored[:2000], 0
    for write, where in (
        (
            lambda: client.spans.annotate(ids, name, label="a", explanation="why " * 500),
            f"annotations['{name}'].label == 'a'",
        ),
        (
            lambda: client.promotions.run(name, project=PROJECT, span_ids=ids),
            f"in_dataset('{name}')",
        ),
    ):
        try:
            write()
        except ServerError as error:
            check("A refusal that names no cause", "answered 500" in str(error), False)
            refusals += 1
        else:
            check(where, span_ids(client, where), sorted(ids))
    return refusals
