"""A webhook receiver on loopback."""

import json
import queue
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple


class Received(NamedTuple):
    path: str
    headers: dict
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        status = self.server.status
        self.server.received.put(Received(self.path, dict(self.headers), body))
        self.send_response(status)
        self.send_header("location", "/elsewhere")
        self.end_headers()

    def log_message(self, *_):
        pass


class Receiver(ThreadingHTTPServer):
    """It answers with `status`."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.status, self.received = 200, queue.SimpleQueue()
        self.url = f"http://127.0.0.1:{self.server_port}/hook/T0PSECRET"
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def next(self):
        return self.received.get(timeout=60)

    def close(self):
        self.shutdown()
        self.server_close()
