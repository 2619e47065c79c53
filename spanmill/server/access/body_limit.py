"""Refuses a request body that is past a limit, before it is held in memory or parsed."""

import asyncio

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from collector.errors import InvalidInputError, OverloadedError, TooLargeError
from collector.json_size import check_json_values, check_storable
from collector.otlp import http_receiver
from collector.otlp.budget import BODY_TIMEOUT_S, Budget, Lease
from collector.otlp.ingest import MIB

MAX_JSON_DEPTH = 128
MAX_JSON_VALUES = 250_000
MAX_LOGGED_VALUES = 2_000_000
"""For spans in Phoenix's JSON, which may carry embeddings."""

_UPLOAD_PATHS = tuple(f"/v1/datasets/upload{step}" for step in ("", "/preview", "/columns"))
_SIGN_IN_BYTES = 16 * 1024
_UNCOUNTED_BYTES = MIB


class BodyLimit:
    def __init__(self, app: ASGIApp, request_bytes: int, upload_bytes: int) -> None:
        self._app, self._request_bytes = app, request_bytes
        # Anybody can reach the sign-in form, with or without a key.
        self._by_path = {"/sign-in": _SIGN_IN_BYTES} | dict.fromkeys(_UPLOAD_PATHS, upload_bytes)
        self._large_bodies = Budget(upload_bytes)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["path"] in http_receiver.PATHS:  # which have limits and replies of their own
            return await self._app(scope, receive, send)
        limit = self._by_path.get(scope["path"], self._request_bytes)
        with Lease(self._large_bodies) as lease:
            return await self._app(scope, _Body(scope, receive, limit, lease).receive, send)


class _Body:
    def __init__(self, scope: Scope, receive: Receive, limit: int, lease: Lease) -> None:
        self._scope, self._receive, self._limit, self._lease = scope, receive, limit, lease
        self._chunks: list[bytes] = []
        self._size = 0
        self._is_complete = False

    async def receive(self) -> Message:
        if self._is_complete:
            return await self._receive()
        # FastAPI turns any error but its own, in reading a body, into a vague 400.
        try:
            return await self._next_part()
        except TooLargeError as error:
            raise HTTPException(413, str(error)) from error
        except InvalidInputError as error:
            raise HTTPException(422, str(error)) from error
        except TimeoutError as error:
            raise HTTPException(408, f"The body stalled for {BODY_TIMEOUT_S} s.") from error
        except OverloadedError as error:
            busy = "Other large requests are under way. Retry."
            raise HTTPException(503, busy, {"retry-after": "1"}) from error

    async def _next_part(self) -> Message:
        if not self._size:
            self._check(int(Headers(scope=self._scope).get("content-length", 0)))
        async with asyncio.timeout(BODY_TIMEOUT_S):
            message = await self._receive()
        chunk, path = message.get("body", b""), self._scope["path"]
        self._size += len(chunk)
        self._check(self._size)
        if self._size > _UNCOUNTED_BYTES:
            await self._lease.grow_async(len(chunk))
        if path not in _UPLOAD_PATHS:  # which count their file's values after decompression
            self._chunks.append(chunk)
        if not message.get("more_body"):
            body, self._chunks, self._is_complete = b"".join(self._chunks), [], True
            logs_spans = path.startswith("/v1/projects/") and path.endswith("/spans")
            check_json_values(
                body, MAX_LOGGED_VALUES if logs_spans else MAX_JSON_VALUES, "The request"
            )
            if "json" in Headers(scope=self._scope).get("content-type", "").lower():
                check_storable(body, MAX_JSON_DEPTH, "The request")
        return message

    def _check(self, size: int) -> None:
        if size > self._limit:
            raise TooLargeError(
                f"The request is over the limit of {self._limit / MIB:g} MiB. "
                "Send it in smaller parts."
            )
