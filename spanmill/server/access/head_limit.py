"""Bounds a request's line and headers, which uvicorn would gather without end, key or no key."""

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

MAX_HEAD_BYTES = 2**20


class HeadLimit(HttpToolsProtocol):
    _unused_bytes = 0
    """Received since the parser last gave the app anything. This covers trailers too."""

    def data_received(self, data: bytes) -> None:
        if self._unused_bytes > MAX_HEAD_BYTES:
            self.send_400_response("The request's headers are over the limit of 1 MiB.")
            return
        self._unused_bytes += len(data)
        super().data_received(data)

    def on_headers_complete(self) -> None:
        self._unused_bytes = 0
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._unused_bytes = 0
        super().on_body(body)
