"""A real `spanmill serve` process on free loopback ports."""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import httpx

from tests.support.stores import SERVERS_STORE, span_store_url

ROOT = Path(__file__).parents[2]
TEST_SETTINGS = {}
"""Variables for every server. The tests fill it in, and the benchmarks keep the defaults."""


def environment(**extra):
    """This process's environment without the user's own settings."""
    foreign = ("SPANMILL_", "PHOENIX_", "OTEL_", "OPENAI_", "ANTHROPIC_")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(foreign)}
    return {**kept, "PYTHONPATH": str(ROOT), **TEST_SETTINGS, **extra}


def spanmill(*arguments, env=None, **options):
    """Run the command to its end."""
    return subprocess.run(
        [sys.executable, "-m", "spanmill", *map(str, arguments)],
        env=environment(**(env or {})),
        capture_output=True,
        text=True,
        **options,
    )


class Server:
    def __init__(
        self, data_dir, *arguments, config=None, env=None, command=None, store=SERVERS_STORE
    ):
        """`config` is TOML text. `command` replaces `python -m spanmill serve --data-dir DIR`."""
        self.data_dir = Path(data_dir)
        self.log = self.data_dir.with_name(f"{self.data_dir.name}.log")
        self.span_store = span_store_url(store, self.data_dir)
        self.env = ({"SPANMILL_SPAN_STORE": self.span_store} if self.span_store else {}) | (
            env or {}
        )
        self.command = [
            *(command or [sys.executable, "-m", "spanmill", "serve", "--data-dir", self.data_dir]),
            *("--port", 0, "--grpc-port", 0, "--otlp-http-port", 0),
            *arguments,
        ]
        if config is not None:
            path = self.data_dir.with_name(f"{self.data_dir.name}.toml")
            path.write_text(config)
            self.command += ["--config", path]
        self.start()

    def start(self):
        """Also starts it again after `stop` or `kill`, on new ports."""
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                list(map(str, self.command)),
                env=environment(**self.env),
                cwd=self.data_dir.parent,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )
        self.banner = ""
        for line in self.process.stdout:
            self.banner += line
            if "Ctrl+C" in line:
                break
        else:
            raise RuntimeError(f"The server did not start:\n{self.banner}{self.log.read_text()}")
        self.url = re.search(r"(?:Web app and API|Probes, metrics) +(\S+)", self.banner)[1]
        self.grpc = re.search(r"OTLP over gRPC +\w+://(\S+)", self.banner)[1]
        self.otlp_url = re.search(r"OTLP over HTTP +(\S+)/v1/traces", self.banner)[1]
        self.http = httpx.Client(base_url=self.url, timeout=60)

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        exit_code = self.process.wait(60)
        self.process.stdout.close()
        self.http.close()
        return exit_code

    def kill(self):
        self.stop(signal.SIGKILL)

    def send(self, request, **headers):
        """Export an OTLP request, given as a message or as protobuf bytes."""
        body = request if isinstance(request, bytes) else request.SerializeToString()
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        response = self.http.post(
            "/v1/traces",
            content=body,
            headers={"content-type": "application/x-protobuf", **headers},
        )
        assert response.status_code == 200, response.content
        return response

    def cli(self, *arguments, env=None, **options):
        return spanmill(*arguments, env={"SPANMILL_URL": self.url, **(env or {})}, **options)
