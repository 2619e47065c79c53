"""The process: its listeners, its start and its clean stop."""

import errno
import signal
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import uvicorn

from collector.errors import ConflictError, InvalidInputError, UnavailableError
from collector.otlp.grpc_receiver import grpc_server
from spanmill.app import create_app
from spanmill.services import open_services
from spanmill.settings import Settings

_GRACE_S = 10


@dataclass(frozen=True)
class Addresses:
    url: str
    grpc_url: str
    otlp_http_url: str


class _HttpServer(uvicorn.Server):
    """Runs on a thread, and tells when it is listening."""

    def __init__(self, config: uvicorn.Config, sockets: list[socket.socket]) -> None:
        super().__init__(config)
        self._settled = threading.Event()
        self._thread = threading.Thread(target=self._run, args=[sockets], name="http")

    def start(self) -> None:
        self._thread.start()
        self._settled.wait()
        if not self.started:
            raise UnavailableError("The HTTP server did not start; see the log above.")

    def stop(self) -> None:
        self.should_exit = True
        self._thread.join()

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        self._settled.set()

    def _run(self, sockets: list[socket.socket]) -> None:
        try:
            self.run(sockets)
        finally:
            self._settled.set()


@contextmanager
def running(settings: Settings) -> Iterator[Addresses]:
    """Serve for the length of the block. Leaving it finishes the requests under way."""
    # Ingest lets go of the GIL at each Arrow call. Beside a busy thread, the default would make
    # it wait 5 ms every time.
    sys.setswitchinterval(0.0005)
    host = f"[{settings.host}]" if ":" in settings.host else settings.host
    with ExitStack() as stack:
        services = stack.enter_context(open_services(settings))
        web = stack.enter_context(_listen(settings.host, settings.port, "--port"))
        otlp = stack.enter_context(
            _listen(settings.host, settings.otlp_http_port, "--otlp-http-port")
        )
        # gRPC binds by itself, and fails with a page of log lines. So try its port first.
        _listen(settings.host, settings.grpc_port, "--grpc-port").close()

        receiver = grpc_server(services.ingest)
        grpc_port = receiver.add_insecure_port(f"{host}:{settings.grpc_port}")
        receiver.start()
        stack.callback(lambda: receiver.stop(_GRACE_S).wait())

        config = uvicorn.Config(
            create_app(services),
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,
            server_header=False,
            # Longer than the exporters' 5 s between batches, so no close races with a send.
            timeout_keep_alive=75,
            timeout_graceful_shutdown=_GRACE_S,
        )
        ports = web.getsockname()[1], grpc_port, otlp.getsockname()[1]
        http = _HttpServer(config, [web, otlp])
        http.start()
        stack.callback(http.stop)
        yield Addresses(*(f"http://{host}:{port}" for port in ports))


def stop_request() -> threading.Event:
    """Set by Ctrl+C or SIGTERM, from now on."""
    requested = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: requested.set())
    return requested


def _listen(host: str, port: int, flag: str) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise ConflictError(
                f"Port {port} is in use. Stop the program that has it, or choose another {flag}."
            ) from error
        raise InvalidInputError(
            f"Cannot listen on {host} port {port}: {error.strerror}. Check --host and {flag}."
        ) from error
