"""The process: its listeners, its start and its clean stop."""

import asyncio
import errno
import gc
import importlib
import logging
import os
import signal
import socket
import ssl
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial

import grpc
import uvicorn

from collector.errors import ConflictError, InvalidInputError
from collector.otlp.grpc_receiver import grpc_server
from spanmill import __version__
from spanmill.server.access.head_limit import HeadLimit
from spanmill.server.access.settings import is_loopback
from spanmill.server.app import create_app
from spanmill.server.node import Node, open_collector
from spanmill.server.services import FullNode, open_services
from spanmill.server.settings import Settings

log = logging.getLogger(__name__)

_GRACE_S = 10


@dataclass(frozen=True)
class Running:
    url: str
    grpc_url: str
    otlp_http_url: str
    needs_keys: bool
    new_admin_key: str | None


@contextmanager
def running(settings: Settings) -> Iterator[Running]:
    """Serve for the length of the block. Leaving it finishes the requests under way."""
    # Ingest lets go of the GIL at each Arrow call. Beside a busy thread, the default would make
    # it wait 5 ms every time.
    sys.setswitchinterval(0.0005)
    os.umask(0o077)
    with ExitStack() as stack:
        open_node = open_services if settings.role == "all" else open_collector
        node = stack.enter_context(open_node(settings))
        listen = partial(_listen, settings.host)
        web = stack.enter_context(listen(settings.port, "--port"))
        otlp = stack.enter_context(listen(settings.otlp_http_port, "--otlp-http-port"))
        # gRPC binds by itself, and fails with a page of log lines. So try its port first.
        listen(settings.grpc_port, "--grpc-port").close()
        web_port, otlp_port = web.getsockname()[1], otlp.getsockname()[1]
        grpc_port = stack.enter_context(_Listeners(node, [web, otlp]))
        warming = threading.Thread(target=_warm_up, name="warm-up")
        warming.start()
        stack.callback(warming.join)

        needs_keys = node.policy.needs_keys
        origin = f"{'https' if settings.tls else 'http'}://{_in_url(settings.host)}"
        log.info("Spanmill %s is listening on %s:%d.", __version__, origin, web_port)
        if isinstance(node, FullNode):
            node.alerts.start_sending(settings.public_url or _url_for_others(settings, web_port))
        yield Running(
            f"{origin}:{web_port}",
            f"{origin}:{grpc_port}",
            f"{origin}:{otlp_port}",
            needs_keys,
            # Last, so that a start that fails cannot swallow a key that is shown only once.
            node.keys.create_first_admin() if needs_keys and isinstance(node, FullNode) else None,
        )
        log.info("Stopping.")


def stop_request() -> threading.Event:
    """Set by Ctrl+C or SIGTERM, from now on."""
    requested = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: requested.set())
    return requested


def _warm_up() -> None:
    """Arrow imports pandas on first use, which neither the start nor a request should wait for."""
    importlib.import_module("pandas")
    # The thresholds stay as they are: with rarer collections, memory grows under overload.
    gc.freeze()


class _Listeners(uvicorn.Server):
    """HTTP and gRPC on one event loop, in a thread. Entering gives the gRPC port."""

    def __init__(self, node: Node, sockets: list[socket.socket]) -> None:
        tls = node.settings.tls
        config = uvicorn.Config(
            create_app(node),
            http=HeadLimit,
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,
            server_header=False,
            # Longer than the exporters' 5 s between batches, so that no close races with a send.
            timeout_keep_alive=75,
            timeout_graceful_shutdown=_GRACE_S,
            ssl_certfile=tls.cert_file if tls else None,
            ssl_keyfile=tls.key_file if tls else None,
        )
        try:
            config.load()
        except (ssl.SSLError, PermissionError) as error:
            raise InvalidInputError(
                f"tls.cert_file and tls.key_file must be a matching pair of PEM files: {error}"
            ) from error
        super().__init__(config)
        self._node = node
        self._grpc_port: Future[int] = Future()
        self._thread = threading.Thread(target=self.run, args=[sockets], name="listeners")

    def __enter__(self) -> int:
        self._thread.start()
        return self._grpc_port.result()

    def __exit__(self, *_: object) -> None:
        self.should_exit = True
        self._thread.join()

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        try:
            port = await self._start_grpc()
            await super().startup(sockets)
        except BaseException as error:
            self._grpc_port.set_exception(error)
            self.should_exit = True
        else:
            self._grpc_port.set_result(port)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        await asyncio.gather(self._grpc.stop(_GRACE_S), super().shutdown(sockets))

    async def _start_grpc(self) -> int:
        settings, policy = self._node.settings, self._node.policy
        self._grpc = grpc_server(self._node.ingest, partial(policy.authorize, "ingest"))
        address = f"{_in_url(settings.host)}:{settings.grpc_port}"
        if tls := settings.tls:
            pair = tls.key_file.read_bytes(), tls.cert_file.read_bytes()
            port = self._grpc.add_secure_port(address, grpc.ssl_server_credentials([pair]))
        else:
            port = self._grpc.add_insecure_port(address)
        await self._grpc.start()
        return port


def _url_for_others(settings: Settings, port: int) -> str:
    """The best guess at where people open the web app."""
    if proxied := [host for host in settings.access.allowed_hosts if not is_loopback(host)]:
        return f"https://{proxied[0]}"
    host = socket.gethostname() if settings.host in ("0.0.0.0", "::") else settings.host
    return f"{'https' if settings.tls else 'http'}://{_in_url(host)}:{port}"


def _in_url(host: str) -> str:
    return f"[{host}]" if ":" in host else host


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
