"""OTLP's replies, and the one table from our errors to its statuses."""

import logging
from dataclasses import dataclass

from google.protobuf.message import Message
from google.rpc import code_pb2, error_details_pb2, status_pb2
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceResponse
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from collector import errors
from collector.otlp.tally import ExportResult, Tally

log = logging.getLogger(__name__)

# Whole seconds, and well inside the 10 s after which the SDKs drop a batch.
RETRY_DELAY_S = 1
RETRY_INFO = error_details_pb2.RetryInfo(retry_delay={"seconds": RETRY_DELAY_S})

# Overload is never 429, which Python's exporter drops, nor RESOURCE_EXHAUSTED, which Go's does.
_STATUSES: dict[type[Exception], tuple[int, int, str]] = {
    errors.InvalidInputError: (400, code_pb2.INVALID_ARGUMENT, "bad_data"),
    errors.UnauthenticatedError: (401, code_pb2.UNAUTHENTICATED, "no_key"),
    errors.ForbiddenError: (403, code_pb2.PERMISSION_DENIED, "forbidden"),
    errors.TooLargeError: (413, code_pb2.RESOURCE_EXHAUSTED, "too_large"),
    errors.UnsupportedMediaError: (415, code_pb2.INVALID_ARGUMENT, "media_type"),
    errors.OverloadedError: (503, code_pb2.UNAVAILABLE, "overload"),
    errors.UnavailableError: (503, code_pb2.UNAVAILABLE, "unavailable"),
}


@dataclass(frozen=True)
class Refusal:
    http_status: int
    status: status_pb2.Status

    @property
    def retryable(self) -> bool:
        return self.http_status == 503


def success(result: ExportResult) -> Message:
    """Without rejections, the reply to any kind of request is an empty message."""
    if result.unit == "log record" and result.rejected:
        logs = ExportLogsServiceResponse()
        logs.partial_success.rejected_log_records = result.rejected
        logs.partial_success.error_message = result.message
        return logs
    traces = ExportTraceServiceResponse()
    if result.rejected:
        traces.partial_success.rejected_spans = result.rejected
        traces.partial_success.error_message = result.message
    return traces


def refusal(error: Exception, tally: Tally) -> Refusal:
    if type(error) not in _STATUSES:
        # A final status would make the sender drop spans for a fault of ours.
        log.error("An export failed.", exc_info=error)
        error = errors.UnavailableError("The spans could not be stored; see the server's log.")
    http_status, code, reason = _STATUSES[type(error)]
    tally.refuse_request(reason, str(error))
    status = status_pb2.Status(code=code, message=str(error))
    if code == code_pb2.UNAVAILABLE:
        status.details.add().Pack(RETRY_INFO)
    elif http_status == 400:
        violation = {"field": "body", "description": str(error)}
        status.details.add().Pack(error_details_pb2.BadRequest(field_violations=[violation]))
    return Refusal(http_status, status)
