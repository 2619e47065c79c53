"""Every way to send an export request, behind one call."""

import base64
import gzip
import json
import zlib
from dataclasses import dataclass
from functools import partial

import grpc
import httpx
import pyarrow as pa
from google.protobuf import json_format
from google.rpc import error_details_pb2, status_pb2
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

EXPORT = "/opentelemetry.proto.collector.trace.v1.TraceService/Export"
_METHODS = {
    "traces": EXPORT,
    "logs": "/opentelemetry.proto.collector.logs.v1.LogsService/Export",
    "metrics": "/opentelemetry.proto.collector.metrics.v1.MetricsService/Export",
}
PROTOBUF, JSON = "application/x-protobuf", "application/json"
_COMPRESS = {
    None: bytes,
    "gzip": gzip.compress,
    "deflate": zlib.compress,
    "zstd": partial(pa.compress, codec="zstd", asbytes=True),
}
_MEANINGS = {
    400: "bad",
    401: "no key",
    403: "forbidden",
    413: "too large",
    503: "retry",
    grpc.StatusCode.INVALID_ARGUMENT: "bad",
    grpc.StatusCode.UNAUTHENTICATED: "no key",
    grpc.StatusCode.PERMISSION_DENIED: "forbidden",
    grpc.StatusCode.RESOURCE_EXHAUSTED: "too large",
    grpc.StatusCode.UNAVAILABLE: "retry",
}


@dataclass
class Reply:
    meaning: str
    message: str = ""
    response: ExportTraceServiceResponse | None = None
    retry_after: int | None = None


def as_otlp_json(request):
    def with_hex_ids(members):
        ids = members.keys() & {"traceId", "spanId", "parentSpanId"}
        return members | {key: base64.b64decode(members[key]).hex() for key in ids}

    stock = json_format.MessageToJson(request, use_integers_for_enums=True)
    return json.dumps(json.loads(stock, object_hook=with_hex_ids)).encode()


@dataclass
class Http:
    media_type: str = PROTOBUF
    encoding: str | None = None
    chunked: bool = False

    def send(self, server, request, signal="traces", **headers):
        """Bytes are sent as they are."""
        if not isinstance(request, bytes):
            is_json = self.media_type == JSON
            request = as_otlp_json(request) if is_json else request.SerializeToString()
        body = _COMPRESS[self.encoding](request)
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        headers |= {"content-type": self.media_type, "content-encoding": self.encoding or ""}
        response = httpx.post(
            f"{server.otlp_url}/v1/{signal}",
            content=iter([body[:7], body[7:]]) if self.chunked else body,
            headers=headers,
            timeout=60,
            verify=False,
        )
        assert response.headers["content-type"] == self.media_type
        if response.status_code == 200:
            return Reply("ok", response=self._parse(response, ExportTraceServiceResponse()))
        message = self._parse(response, status_pb2.Status()).message
        delay = response.headers.get("retry-after")
        return Reply(_MEANINGS[response.status_code], message, retry_after=delay and int(delay))

    def _parse(self, response, message):
        if self.media_type == JSON:
            return json_format.Parse(response.content, message)
        return message.FromString(response.content)


@dataclass
class Grpc:
    compression: grpc.Compression | None = None

    def send(self, server, request, signal="traces", **headers):
        body = request if isinstance(request, bytes) else request.SerializeToString()
        metadata = [(name.replace("_", "-"), value) for name, value in headers.items()]
        with grpc.insecure_channel(server.grpc, compression=self.compression) as channel:
            try:
                answer = channel.unary_unary(_METHODS[signal])(body, timeout=60, metadata=metadata)
            except grpc.RpcError as error:
                return Reply(_MEANINGS[error.code()], error.details(), None, _retry_delay(error))
        return Reply("ok", response=ExportTraceServiceResponse.FromString(answer))


def _retry_delay(error):
    """Exporters look in one of two places, so both must agree."""
    trailers = dict(error.trailing_metadata())
    if "google.rpc.retryinfo-bin" not in trailers:
        return None
    [detail] = status_pb2.Status.FromString(trailers["grpc-status-details-bin"]).details
    assert detail.value == trailers["google.rpc.retryinfo-bin"]
    return error_details_pb2.RetryInfo.FromString(detail.value).retry_delay.seconds


TRANSPORTS = {
    "grpc": Grpc(),
    "grpc-gzip": Grpc(grpc.Compression.Gzip),
    "grpc-deflate": Grpc(grpc.Compression.Deflate),
    "protobuf": Http(),
    "protobuf-gzip-chunked": Http(PROTOBUF, "gzip", chunked=True),
    "protobuf-deflate": Http(PROTOBUF, "deflate"),
    "protobuf-zstd": Http(PROTOBUF, "zstd"),
    "json-chunked": Http(JSON, chunked=True),
    "json-gzip": Http(JSON, "gzip"),
}
