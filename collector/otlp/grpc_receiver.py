"""OTLP over gRPC."""

import asyncio
from collections.abc import Callable
from typing import Any

import grpc

from collector.errors import InvalidInputError
from collector.otlp.budget import Lease
from collector.otlp.ingest import Ingest, Outcome
from collector.otlp.replies import RETRY_INFO, refusal, success

Guard = Callable[[str], object]
"""Looks at a call's `authorization` metadata, and raises one of our errors to refuse it."""

_SERVICE = "opentelemetry.proto.collector.trace.v1.TraceService"
_CODES = {code.value[0]: code for code in grpc.StatusCode}


def grpc_server(ingest: Ingest, guard: Guard) -> grpc.aio.Server:
    """Not yet bound or started. It belongs to the running event loop."""

    async def receive(context: Any) -> Outcome:
        metadata = dict(context.invocation_metadata())
        guard(metadata.get("authorization", ""))
        body = await context.read()
        if not isinstance(body, bytes):
            # gRPC itself answers a message that is too large, and hands us nothing.
            raise InvalidInputError(
                "A gRPC request was cancelled, or was over the limit of "
                f"{ingest.max_request_bytes:,} bytes (limits.request_mib)."
            )
        with Lease(ingest.budget) as lease:
            await lease.grow_async(len(body))
            stored = ingest.submit(body, metadata.get("x-project-name"), lease)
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
    methods = {"Export": grpc.stream_unary_rpc_method_handler(export)}
    return grpc.aio.server(
        handlers=[grpc.method_handlers_generic_handler(_SERVICE, methods)],
        options=[
            ("grpc.max_receive_message_length", ingest.max_request_bytes),
            # Otherwise a second server would share the port, and get half of the spans.
            ("grpc.so_reuseport", 0),
        ],
    )
