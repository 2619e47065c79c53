"""OTLP over gRPC."""

import asyncio
from collections.abc import Callable
from typing import Any

import grpc

from collector.errors import OverloadedError, TooLargeError
from collector.otlp.budget import BODY_TIMEOUT_S, Lease
from collector.otlp.ingest import Ingest, Signal
from collector.otlp.replies import RETRY_INFO, refusal, success
from collector.otlp.tally import ExportResult

Guard = Callable[[str], object]
"""Looks at a call's `authorization` metadata, and raises one of our errors to refuse it."""

_SERVICES: dict[Signal, str] = {
    "traces": "opentelemetry.proto.collector.trace.v1.TraceService",
    "logs": "opentelemetry.proto.collector.logs.v1.LogsService",
    "metrics": "opentelemetry.proto.collector.metrics.v1.MetricsService",
}
_RESERVED_S = 1
_SMALLEST_SHARE = 1024
_CODES = {code.value[0]: code for code in grpc.StatusCode}


def grpc_server(ingest: Ingest, guard: Guard) -> grpc.aio.Server:
    """Not yet bound or started. It belongs to the running event loop."""
    return grpc.aio.server(
        handlers=[_handler(ingest, guard, signal) for signal in _SERVICES],
        options=[
            ("grpc.max_receive_message_length", ingest.max_request_bytes),
            # Otherwise a second server would share the port, and get half of the spans.
            ("grpc.so_reuseport", 0),
        ],
    )


def _handler(ingest: Ingest, guard: Guard, signal: Signal) -> Any:
    expected_bytes = _SMALLEST_SHARE

    async def receive(context: Any) -> ExportResult:
        nonlocal expected_bytes
        metadata = dict(context.invocation_metadata())
        guard(metadata.get("authorization", ""))
        with Lease(ingest.budget) as lease:
            # A message's size is known only once it is in memory. So a call waits unread, for
            # as much room as recent ones took.
            await lease.grow_async(expected_bytes)
            body = await _read(context, lease, ingest.max_request_bytes)
            lease.settle(len(body))
            expected_bytes = max(len(body), expected_bytes // 2, _SMALLEST_SHARE)
            stored = ingest.submit(body, metadata.get("x-project-name"), lease, signal)
            return await asyncio.wrap_future(stored)

    async def export(_: object, context: Any) -> bytes:
        try:
            outcome = await receive(context)
        except Exception as error:
            refused = refusal(error, ingest.tally)
            trailers = [("grpc-status-details-bin", refused.status.SerializeToString())]
            if refused.retryable:
                # Python's exporter looks here, and not in the status.
                trailers.append(("google.rpc.retryinfo-bin", RETRY_INFO.SerializeToString()))
            await context.abort(
                _CODES[refused.status.code], refused.status.message, tuple(trailers)
            )
        return success(outcome).SerializeToString()

    # The same on the wire as a unary method, but the key is checked before the body is read.
    methods: dict[str, Any] = {"Export": grpc.stream_unary_rpc_method_handler(export)}
    return grpc.method_handlers_generic_handler(_SERVICES[signal], methods)


async def _read(context: Any, lease: Lease, limit: int) -> bytes:
    # A slow sender may take its time, but not with room that others need.
    give_way = asyncio.get_running_loop().call_later(_RESERVED_S, lease.settle, 0)
    try:
        async with asyncio.timeout(BODY_TIMEOUT_S):
            body = await context.read()
    except TimeoutError as error:
        raise OverloadedError("The request's body did not arrive in time. Retry.") from error
    finally:
        give_way.cancel()
    if not isinstance(body, bytes):
        # gRPC itself answers a message that is too large, and hands us nothing.
        raise TooLargeError(
            f"A gRPC request was over the limit of {limit:,} bytes (limits.request_mib), "
            "or its sender gave up before it had all arrived."
        )
    return body
