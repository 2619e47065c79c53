"""Refuses a request body that is past the limit, before it is held in memory."""

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from collector.otlp import http_receiver
from collector.otlp.ingest import MIB

_SIGN_IN_BYTES = 16 * 1024


class BodyLimit:
    def __init__(self, app: ASGIApp, request_bytes: int, upload_bytes: int) -> None:
        self._app, self._request_bytes = app, request_bytes
        # Anybody can reach the sign-in form, with or without a key.
        self._by_path = {"/sign-in": _SIGN_IN_BYTES, "/v1/datasets/upload": upload_bytes}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        limit = self._by_path.get(scope["path"], self._request_bytes)
        received = 0

        def check(size: int) -> None:
            if size > limit:
                # FastAPI turns any other error in reading a body into a vague 400.
                raise HTTPException(413, f"The request is over the limit of {limit / MIB:g} MiB.")

        async def receive_within_limit() -> Message:
            nonlocal received
            if not received:
                check(int(Headers(scope=scope).get("content-length", 0)))
            message = await receive()
            check(received := received + len(message.get("body", b"")))
            return message

        is_otlp = scope["path"] == http_receiver.PATH  # which answers in its own form
        await self._app(scope, receive if is_otlp else receive_within_limit, send)
