"""OTLP over HTTP, as protobuf or JSON."""

import asyncio
import time
import zlib
from concurrent.futures import Future, ThreadPoolExecutor

from fastapi import APIRouter
from google.protobuf import json_format
from google.protobuf.message import Message
from google.rpc import code_pb2, status_pb2
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from collector.errors import InvalidInputError, OverloadedError, UnsupportedMediaError
from collector.otlp.budget import BODY_TIMEOUT_S, Lease
from collector.otlp.ingest import MIB, Ingest, Outcome
from collector.otlp.json_request import json_to_protobuf
from collector.otlp.replies import RETRY_DELAY_S, refusal, success

PATH = "/v1/traces"
_PROTOBUF, _JSON = "application/x-protobuf", "application/json"
_ENCODINGS = ("identity", "gzip", "deflate")
_SLOW_SENDER_S = 3
_RESERVED_BYTES = 8 * MIB
_SLICE_BYTES = 64 * 1024

_BODIES = {_PROTOBUF: {"schema": {"format": "binary"}}, _JSON: {"schema": {"type": "object"}}}
_OPENAPI = {
    "x-scope": "ingest",
    "description": "OTLP over HTTP: an `ExportTraceServiceRequest`, plain, gzipped or deflated.",
    "parameters": [
        {"name": name, "in": place, "schema": {"type": "string"}, "description": about}
        for name, place, about in (
            ("x-project-name", "header", "Overrides the project that each resource names."),
            ("project", "query", "The same, for senders that cannot set a header."),
        )
    ],
    "requestBody": {"required": True, "content": _BODIES},
    "responses": {
        "200": {"description": "An `ExportTraceServiceResponse`.", "content": _BODIES},
        "default": {"description": "A `google.rpc.Status`. Retry only a 503.", "content": _BODIES},
    },
}


def otlp_router(ingest: Ingest) -> APIRouter:
    receiver = _Receiver(ingest)
    router = APIRouter()
    # Every method, so that a wrong one gets OTLP's kind of error.
    router.add_route(PATH, receiver.export, ["POST", "GET", "PUT", "PATCH", "DELETE", "OPTIONS"])
    # Only for the OpenAPI document. The plain route above answers, which is quicker.
    router.post(PATH, tags=["otlp"], name="export_spans", openapi_extra=_OPENAPI)(receiver.export)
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
            status = status_pb2.Status(code=code_pb2.UNIMPLEMENTED, message="Send spans with POST.")
            return _reply(request, status, 405, {"allow": "POST"})
        try:
            with Lease(self._ingest.budget) as lease:
                outcome = await asyncio.wrap_future(await self._submit(request, lease))
        except Exception as error:
            return refusal_response(request, error, self._ingest)
        return _reply(request, success(outcome))

    async def _submit(self, request: Request, lease: Lease) -> Future[Outcome]:
        media_type = _media_type(request)
        if media_type not in (_PROTOBUF, _JSON):
            raise UnsupportedMediaError(f"Content-Type must be {_PROTOBUF} or {_JSON}.")
        encoding = request.headers.get("content-encoding", "").strip().lower() or "identity"
        if encoding not in _ENCODINGS:
            raise UnsupportedMediaError(f"Content-Encoding must be one of {', '.join(_ENCODINGS)}.")
        project = _project(request)
        body = await self._read(request, lease)
        if media_type == _JSON or encoding != "identity":
            queued_at = time.monotonic()

            def unpack() -> bytes:
                plain = body if encoding == "identity" else self._inflate(body, lease, queued_at)
                return json_to_protobuf(plain) if media_type == _JSON else plain

            body = await asyncio.wrap_future(self._unpackers.submit(unpack))
        return self._ingest.submit(body, project, lease)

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

    def _inflate(self, compressed: bytes, lease: Lease, queued_at: float) -> bytes:
        parts, size = [], 0
        inflater = None
        try:
            # In slices, since zlib copies all unread input at each step.
            for start in range(0, len(compressed), _SLICE_BYTES):
                unread = compressed[start : start + _SLICE_BYTES]
                while unread:
                    if inflater is None or inflater.eof:  # A gzip body may have several members.
                        inflater = zlib.decompressobj(zlib.MAX_WBITS | 32)
                    parts.append(inflater.decompress(unread, MIB))
                    unread = inflater.unused_data if inflater.eof else inflater.unconsumed_tail
                    self._ingest.check_size(size := size + len(parts[-1]))
                    lease.grow(len(parts[-1]), queued_at)
        except zlib.error as error:
            raise InvalidInputError(
                f"The body does not match its Content-Encoding: {error}"
            ) from None
        if inflater and not inflater.eof:
            raise InvalidInputError("The compressed body is cut short.")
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
