"""OTLP over HTTP, as protobuf or JSON."""

import asyncio
import time
from concurrent.futures import Future, ThreadPoolExecutor
from typing import get_args

from fastapi import APIRouter
from google.protobuf import json_format
from google.protobuf.message import Message
from google.rpc import code_pb2, status_pb2
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from collector.errors import OverloadedError, UnsupportedMediaError
from collector.otlp.budget import BODY_TIMEOUT_S, Lease
from collector.otlp.compression import ENCODINGS, inflated
from collector.otlp.ingest import MIB, Ingest, Signal
from collector.otlp.json_request import json_to_protobuf
from collector.otlp.replies import RETRY_DELAY_S, refusal, success
from collector.otlp.tally import ExportResult

PATHS: dict[str, Signal] = {f"/v1/{signal}": signal for signal in get_args(Signal)}
_PROTOBUF, _JSON = "application/x-protobuf", "application/json"
_SLOW_SENDER_S = 3
_RESERVED_BYTES = 8 * MIB

_BODIES = {_PROTOBUF: {"schema": {"format": "binary"}}, _JSON: {"schema": {"type": "object"}}}
_OPENAPI = {
    "x-scope": "ingest",
    "description": "OTLP over HTTP: an export request, plain or with gzip, deflate or zstd.",
    "parameters": [
        {"name": name, "in": place, "schema": {"type": "string"}, "description": about}
        for name, place, about in (
            ("x-project-name", "header", "Overrides the project that each resource names."),
            ("project", "query", "The same, for senders that cannot set a header."),
        )
    ],
    "requestBody": {"required": True, "content": _BODIES},
    "responses": {
        "200": {"description": "OTLP's export response.", "content": _BODIES},
        "default": {"description": "A `google.rpc.Status`. Retry only a 503.", "content": _BODIES},
    },
}


def otlp_router(ingest: Ingest) -> APIRouter:
    receiver = _Receiver(ingest)
    router = APIRouter()
    for path, signal in PATHS.items():
        # Every method, so that a wrong one gets OTLP's kind of error.
        methods = ["POST", "GET", "PUT", "PATCH", "DELETE", "OPTIONS"]
        router.add_route(path, receiver.export, methods)
        # Only for the OpenAPI document. The plain route above answers, which is quicker.
        name = "export_spans" if signal == "traces" else f"export_{signal}"
        router.post(path, tags=["otlp"], name=name, openapi_extra=_OPENAPI)(receiver.export)
    return router


def refusal_response(request: Request, error: Exception, ingest: Ingest) -> Response:
    refused = refusal(error, ingest.tally)
    headers = {"retry-after": str(RETRY_DELAY_S)} if refused.retryable else {}
    return _reply(request, refused.status, refused.http_status, headers)


class _Receiver:
    def __init__(self, ingest: Ingest) -> None:
        self._ingest = ingest
        # Not the server's shared threads, which slow queries can fill.
        self._unpackers = ThreadPoolExecutor(2, "unpack")

    async def export(self, request: Request) -> Response:
        if request.method != "POST":
            status = status_pb2.Status(code=code_pb2.UNIMPLEMENTED, message="Send OTLP with POST.")
            return _reply(request, status, 405, {"allow": "POST"})
        try:
            with Lease(self._ingest.budget) as lease:
                outcome = await asyncio.wrap_future(await self._submit(request, lease))
        except Exception as error:
            return refusal_response(request, error, self._ingest)
        return _reply(request, success(outcome))

    async def _submit(self, request: Request, lease: Lease) -> Future[ExportResult]:
        media_type = _media_type(request)
        if media_type not in (_PROTOBUF, _JSON):
            raise UnsupportedMediaError(f"Content-Type must be {_PROTOBUF} or {_JSON}.")
        encoding = request.headers.get("content-encoding", "").strip().lower() or "identity"
        if encoding not in ENCODINGS:
            raise UnsupportedMediaError(f"Content-Encoding must be one of {', '.join(ENCODINGS)}.")
        project, signal = _project(request), PATHS[request.scope["path"]]
        body = await self._read(request, lease)
        # Metrics are discarded unread.
        if signal != "metrics" and (media_type == _JSON or encoding != "identity"):
            queued_at = time.monotonic()

            def unpack() -> bytes:
                is_plain = encoding == "identity"
                plain = body if is_plain else self._inflate(body, encoding, lease, queued_at)
                return json_to_protobuf(plain, signal) if media_type == _JSON else plain

            body = await asyncio.wrap_future(self._unpackers.submit(unpack))
        return self._ingest.submit(body, project, lease, signal)

    async def _read(self, request: Request, lease: Lease) -> bytes:
        self._ingest.check_size(declared := int(request.headers.get("content-length", 0)))
        chunks, size, leased = [], 0, 0
        loop, budget = asyncio.get_running_loop(), self._ingest.budget

        watch: asyncio.TimerHandle

        def give_way() -> None:
            """A slow sender may take its time, but not while it holds room that others need."""
            nonlocal watch
            if budget.is_contended and not deadline.expired():
                deadline.reschedule(loop.time())
            else:
                watch = loop.call_later(1, give_way)

        watch = loop.call_later(_SLOW_SENDER_S, give_way)
        try:
            async with asyncio.timeout(BODY_TIMEOUT_S) as deadline:
                async for chunk in request.stream():
                    self._ingest.check_size(size := size + len(chunk))
                    if size > leased:
                        # In a crowd, take room for the rest, lest half-read bodies fill it all.
                        ahead = min(declared, size + _RESERVED_BYTES) if budget.is_contended else 0
                        await lease.grow_async(max(size, ahead) - leased)
                        leased = max(size, ahead)
                    chunks.append(chunk)
        except (TimeoutError, ClientDisconnect) as error:
            raise OverloadedError("The request's body did not arrive in time. Retry.") from error
        finally:
            watch.cancel()
        return b"".join(chunks)

    def _inflate(self, compressed: bytes, encoding: str, lease: Lease, queued_at: float) -> bytes:
        parts, size = [], 0
        for part in inflated(compressed, encoding):
            self._ingest.check_size(size := size + len(part))
            lease.grow(len(part), queued_at)
            parts.append(part)
        return b"".join(parts)


def _media_type(request: Request) -> str:
    return request.headers.get("content-type", "").partition(";")[0].strip().lower()


def _project(request: Request) -> str | None:
    # Starlette reads header bytes as Latin-1, while senders write UTF-8.
    header = request.headers.get("x-project-name", "").encode("latin-1").decode(errors="replace")
    return header or request.query_params.get("project")


def _reply(
    request: Request, message: Message, status: int = 200, headers: dict[str, str] | None = None
) -> Response:
    if _media_type(request) == _JSON:
        return Response(json_format.MessageToJson(message, indent=None), status, headers, _JSON)
    return Response(message.SerializeToString(), status, headers, _PROTOBUF)
