"""OTLP over gRPC."""

from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor

import grpc

from collector.otlp.ingest import Ingest
from collector.otlp.replies import RETRY_INFO, refusal, success

Guard = Callable[[Mapping[str, str | bytes]], None]
"""Looks at a call's metadata, and raises one of our errors to refuse it."""

_SERVICE = "opentelemetry.proto.collector.trace.v1.TraceService"
_CODES = {code.value[0]: code for code in grpc.StatusCode}
# A call holds its thread until its commit, so this many can share one.
_THREADS = 48


def grpc_server(ingest: Ingest, guard: Guard | None = None) -> grpc.Server:
    """Not yet bound or started."""

    def export(body: bytes, context: grpc.ServicerContext) -> bytes:
        metadata = dict(context.invocation_metadata())
        try:
            if guard:
                guard(metadata)
            outcome = ingest.export(body, str(metadata.get("x-project-name", "")))
        except Exception as error:
            refused = refusal(error)
            trailers = [("grpc-status-details-bin", refused.status.SerializeToString())]
            if refused.retryable:
                # Python's exporter looks here, and not in the status.
                trailers.append(("google.rpc.retryinfo-bin", RETRY_INFO.SerializeToString()))
            context.set_trailing_metadata(tuple(trailers))
            context.abort(_CODES[refused.status.code], refused.status.message)
        return success(outcome).SerializeToString()

    methods = {"Export": grpc.unary_unary_rpc_method_handler(export)}
    return grpc.server(
        ThreadPoolExecutor(_THREADS, "grpc"),
        [grpc.method_handlers_generic_handler(_SERVICE, methods)],
        options=[
            ("grpc.max_receive_message_length", ingest.max_request_bytes),
            # Otherwise a second server would share the port, and get half of the spans.
            ("grpc.so_reuseport", 0),
        ],
    )
