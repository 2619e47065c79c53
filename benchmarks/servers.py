"""Starting Spanmill and its peers on loopback, each in a scratch folder."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import httpx
import psutil

ROOT = Path(__file__).parents[1]
PEERS = {
    # Phoenix 20.26.1 does not import with version 1.46 of the SDK.
    "phoenix": [
        "arize-phoenix==20.26.1",
        "opentelemetry-sdk==1.45.*",
        "asyncpg",
        "psycopg[binary,pool]",
    ],
    "mlflow": ["mlflow==3.19.*"],
}


@dataclass
class Server:
    url: str
    grpc: str
    folder: Path
    process: psutil.Process
    start_seconds: float
    peak_mb: float = 0

    def memory_mb(self) -> float:
        family = [self.process, *self.process.children(recursive=True)]
        return sum(member.memory_info().rss for member in family) / 1e6

    def disk_bytes(self) -> int:
        return sum(path.stat().st_size for path in self.folder.rglob("*") if path.is_file())

    def stop(self) -> None:
        with suppress(psutil.NoSuchProcess):
            family = [self.process, *self.process.children(recursive=True)]
            self.process.terminate()
            for straggler in psutil.wait_procs(family, timeout=30)[1]:
                straggler.kill()


@contextmanager
def spanmill(*arguments: str, folder: Path | None = None) -> Iterator[Server]:
    """`{folder}` in an argument stands for the data folder."""
    command = [sys.executable, "-m", "spanmill", "serve", "--data-dir", "{folder}", *arguments]
    ports = ["--port", "{port}", "--grpc-port", "{grpc_port}", "--otlp-http-port", "0"]
    with _started([*command, *ports], {"PYTHONPATH": str(ROOT)}, "/healthz", folder) as server:
        yield server


@contextmanager
def phoenix(environments: Path, database_url: str | None = None) -> Iterator[Server]:
    """On SQLite, unless it is given a database."""
    settings = {"PHOENIX_SQL_DATABASE_URL": database_url} if database_url else {}
    settings |= {
        "PHOENIX_HOST": "127.0.0.1",
        "PHOENIX_PORT": "{port}",
        "PHOENIX_GRPC_PORT": "{grpc_port}",
        "PHOENIX_WORKING_DIR": "{folder}",
        "PHOENIX_TELEMETRY_ENABLED": "false",
        "PHOENIX_ALLOW_EXTERNAL_RESOURCES": "false",
        "PHOENIX_DISABLE_AGENT_ASSISTANT": "true",
    }
    with _started([_installed("phoenix", environments), "serve"], settings, "/healthz") as server:
        yield server


@contextmanager
def phoenix_on_postgres(environments: Path) -> Iterator[Server]:
    """Its memory and disk are Phoenix's alone, without PostgreSQL's."""
    with _postgres() as url, phoenix(environments, url) as server:
        yield server


@contextmanager
def _postgres() -> Iterator[str]:
    """A new cluster with default settings. PostgreSQL refuses to run as root."""
    debians = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    if not (initdb := shutil.which("initdb") or next(reversed(debians), None)):
        raise SystemExit("Install PostgreSQL, or put its initdb and pg_ctl on the PATH.")
    user, port = "postgres" if os.geteuid() == 0 else None, _free_port()
    with tempfile.TemporaryDirectory() as scratch:
        if user:
            shutil.chown(scratch, user)
        run = partial(subprocess.run, check=True, user=user, cwd=scratch, stdout=subprocess.DEVNULL)
        run([initdb, "-D", "data", "-U", "phoenix", "-A", "trust", "-E", "UTF8"])
        control = [Path(initdb).with_name("pg_ctl"), "-D", "data", "-l", "log"]
        run([*control, "-o", f"-h 127.0.0.1 -p {port} -k {scratch}", "start"])
        try:
            yield f"postgresql://phoenix@127.0.0.1:{port}/postgres"
        finally:
            run([*control, "-m", "fast", "stop"])


@contextmanager
def mlflow(environments: Path) -> Iterator[Server]:
    command = [
        _installed("mlflow", environments),
        *("server", "--host", "127.0.0.1", "--port", "{port}", "--workers", "2"),
        *("--backend-store-uri", "sqlite:///{folder}/mlflow.db"),
    ]
    settings = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_MODEL_CATALOG_URI": ""}
    with _started(command, settings, "/health") as server:
        yield server


def _installed(peer: str, environments: Path) -> str:
    """Each peer gets a virtual environment of its own."""
    program = environments / peer / "bin" / peer
    if not program.exists():
        print(f"Installing {peer} into {environments / peer}", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", environments / peer], check=True)
        subprocess.run([program.with_name("pip"), "install", "-q", *PEERS[peer]], check=True)
    return str(program)


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def _started(
    command: list[str], settings: dict[str, str], health: str, folder: Path | None = None
) -> Iterator[Server]:
    with tempfile.TemporaryDirectory() as scratch, httpx.Client() as http:
        folder = folder or Path(scratch, "data")
        folder.mkdir(exist_ok=True)
        blanks = {"folder": folder, "port": _free_port(), "grpc_port": _free_port()}
        url, log = f"http://127.0.0.1:{blanks['port']}", Path(scratch, "log")
        began = time.perf_counter()
        with log.open("w") as output:
            process = psutil.Popen(
                [part.format(**blanks) for part in command],
                env=os.environ | {name: text.format(**blanks) for name, text in settings.items()},
                cwd=scratch,
                stdout=output,
                stderr=output,
            )
        while not _answers(http, url + health):
            if process.poll() is not None:
                raise SystemExit(f"{command[0]} did not start:\n{log.read_text()}")
            time.sleep(0.02)
        grpc = f"127.0.0.1:{blanks['grpc_port']}"
        server = Server(url, grpc, folder, process, time.perf_counter() - began)
        threading.Thread(target=_watch_memory, args=[server], daemon=True).start()
        try:
            yield server
        finally:
            server.stop()


def _answers(http: httpx.Client, url: str) -> bool:
    try:
        return http.get(url).is_success
    except httpx.TransportError:
        return False


def _watch_memory(server: Server) -> None:
    with suppress(psutil.NoSuchProcess):
        while True:
            server.peak_mb = max(server.peak_mb, server.process.memory_info().rss / 1e6)
            time.sleep(0.1)
