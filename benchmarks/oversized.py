"""Input that is small to send and costly to hold, for `benchmarks.limits`."""

import gzip
import io
import json
import os
import socket
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import Any

import grpc
import httpx
import pyarrow as pa
import pyarrow.parquet as pq
from google.protobuf.internal.encoder import _VarintBytes
from google.protobuf.json_format import Parse
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from benchmarks.servers import Server

Send = Callable[[Server], str]
Case = Callable[[], Send]

MIB = 2**20
NEARLY_64 = 63 * MIB
PROTOBUF = {"content-type": "application/x-protobuf"}
JSON = {"content-type": "application/json"}
_EXPORT = "/opentelemetry.proto.collector.trace.v1.TraceService/Export"


def field(number: int, content: bytes = b"") -> bytes:
    """By hand, since protobuf would need gigabytes to build these."""
    return bytes([number << 3 | 2]) + _VarintBytes(len(content)) + content


def attribute(key: str, value: bytes, number: int = 9) -> bytes:
    return field(number, field(1, key.encode()) + field(2, value))


def span(content: bytes = b"") -> bytes:
    return field(2, field(1, os.urandom(16)) + field(2, os.urandom(8)) + content)


def export(spans: bytes, resource: bytes = b"") -> bytes:
    return field(1, field(1, resource) + field(2, spans))


def spans(count: int, content: bytes = b"") -> bytes:
    return b"".join(span(content) for _ in range(count))


def deep(levels: int, value: bytes) -> bytes:
    for _ in range(levels):
        value = field(5, field(1, value))
    return value


def _post(path: str, **options: Any) -> Send:
    def send(server: Server) -> str:
        reply = httpx.post(server.url + path, timeout=600, **options)
        if not reply.is_success or path != "/v1/traces":
            return str(reply.status_code)
        answer = ExportTraceServiceResponse()
        parse = Parse if options["headers"] == JSON else lambda raw, _: answer.FromString(raw)
        return f"200, {parse(reply.content, answer).partial_success.rejected_spans:,} rejected"

    return send


def _otlp(body: bytes, headers: dict[str, str] = PROTOBUF) -> Send:
    return _post("/v1/traces", content=body, headers=headers)


def _upload(name: str, data: bytes) -> Send:
    form = {"name": "large", "input_keys[]": "q"}
    return _post("/v1/datasets/upload", data=form, files={"file": (name, data)})


def _grpc(body: bytes) -> Send:
    def send(server: Server) -> str:
        options = [("grpc.use_local_subchannel_pool", 1)]
        with grpc.insecure_channel(server.grpc, options) as channel:
            try:
                channel.unary_unary(_EXPORT)(body, timeout=600)
            except grpc.RpcError as error:
                return str(error.code().name)
        return "OK"

    return send


def _at_once(count: int, send: Send) -> Send:
    def send_all(server: Server) -> str:
        with ThreadPoolExecutor(count) as senders:
            answers = Counter(senders.map(send, [server] * count))
        return "; ".join(f"{times} × {answer}" for answer, times in sorted(answers.items()))

    return send_all


def _stalled(server: Server) -> str:
    address, done = httpx.URL(server.url), threading.Event()

    def silent() -> Iterator[bytes]:
        done.wait()
        yield b""

    with ExitStack() as stack:
        stack.callback(done.set)
        channel = stack.enter_context(grpc.insecure_channel(server.grpc))
        calls = [channel.stream_unary(_EXPORT).future(silent()) for _ in range(200)]
        for path in ["/v1/traces", "/v1/promotions"] * 200:
            link = stack.enter_context(socket.create_connection((address.host, address.port)))
            head = f"POST {path} HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/json\r\n"
            link.sendall(f"{head}content-length: {MIB}\r\n\r\n".encode() + bytes(MIB // 4))
        time.sleep(5)
        return f"{len(calls) + 400} held; gRPC {_grpc(export(span()))(server)}"


def _endless_header(server: Server) -> str:
    address = httpx.URL(server.url)
    with socket.create_connection((address.host, address.port)) as link:
        try:
            link.sendall(b"GET /healthz HTTP/1.1\r\n")
            for _ in range(4000):
                link.sendall(b"a: " + b"x" * MIB + b"\r\n")
        except ConnectionError:
            return "cut off"
    return "taken"


def _parquet_of_one_text() -> bytes:
    out = io.BytesIO()
    column = pa.DictionaryArray.from_arrays(pa.array([0] * 1000), ["x" * 30 * MIB])
    options = {"store_schema": False, "dictionary_pagesize_limit": 64 * MIB}
    pq.write_table(pa.table({"q": column}), out, **options)
    return out.getvalue()


def _rows(count: int, width: int) -> bytes:
    return b"q\n" + b"".join(b"%d %s\n" % (n, b"word " * (width // 5)) for n in range(count))


def _json_list(item: bytes, count: int) -> bytes:
    return b"[" + (item + b",") * (count - 1) + item + b"]"


_TEXT = field(1, b"x" * 2500)
_ONE_SPAN = b'{"resourceSpans":[{"scopeSpans":[{"spans":[{"events":%s}]}]}]}'
CASES: dict[str, Case] = {
    "OTLP: 63 MiB of ordinary spans": lambda: _otlp(export(spans(25_000, attribute("a", _TEXT)))),
    "OTLP: one text of 63 MiB": lambda: _otlp(
        export(span(attribute("a", field(1, b"x" * NEARLY_64))))
    ),
    "OTLP: 249,000 bare spans": lambda: _otlp(export(spans(249_000))),
    "OTLP: 33 million empty spans": lambda: _otlp(export(field(2) * (NEARLY_64 // 2))),
    "OTLP: 33 million empty resources": lambda: _otlp(field(1) * (NEARLY_64 // 2)),
    "OTLP: 33 million attributes in a span": lambda: _otlp(
        export(span(field(9) * (NEARLY_64 // 2)))
    ),
    "OTLP: 16 spans of 249,000 attributes": lambda: _otlp(export(spans(16, field(9) * 249_000))),
    "OTLP: 16 spans of 249,000 events": lambda: _otlp(export(spans(16, field(11) * 249_000))),
    "OTLP: 4 spans of 249,000 links": lambda: _otlp(export(spans(4, field(13) * 249_000))),
    "OTLP: 60 MiB nested 60 deep": lambda: _otlp(
        export(span(attribute("a", deep(60, field(1, b"x" * 60 * MIB)))))
    ),
    "OTLP: 20 million messages in a text": lambda: _otlp(
        export(span(attribute("gen_ai.input.messages", field(1, _json_list(b"{}", 20_000_000)))))
    ),
    "OTLP: a 1 MB resource for 500 spans": lambda: _otlp(
        export(spans(500), attribute("a", field(1, b"x" * 10**6), 1))
    ),
    "OTLP: a 1 MB resource for 100,000 spans": lambda: _otlp(
        export(spans(100_000), attribute("a", field(1, b"x" * 10**6), 1))
    ),
    "OTLP: 1 GiB of zeros, gzipped": lambda: _otlp(
        gzip.compress(bytes(64 * MIB)) * 16, PROTOBUF | {"content-encoding": "gzip"}
    ),
    "OTLP/JSON: 2 million empty events": lambda: _otlp(
        _ONE_SPAN % _json_list(b"{}", 1_990_000), JSON
    ),
    "OTLP/JSON: 20 million empty events": lambda: _otlp(
        _ONE_SPAN % _json_list(b"{}", 20_000_000), JSON
    ),
    "OTLP/JSON: nested a million deep": lambda: _otlp(b'{"a":' * 10**6, JSON),
    "gRPC: 40 senders of 50 MiB at once": lambda: _at_once(
        40, _grpc(export(spans(20_000, attribute("a", _TEXT))))
    ),
    "600 stalled clients": lambda: _stalled,
    "HTTP: headers without end": lambda: _endless_header,
    "REST: 20 million values": lambda: _post(
        "/v1/span_annotations", content=b'{"data":%s}' % _json_list(b"{}", 20_000_000), headers=JSON
    ),
    "REST: 124,000 invalid items": lambda: _post(
        "/v1/span_annotations", json={"data": [{}] * 124_000}
    ),
    "REST: 40 bodies of 63 MiB at once": lambda: _at_once(
        40, _post("/v1/spans", content=json.dumps({"a": "x" * NEARLY_64}).encode(), headers=JSON)
    ),
    "Upload: 127 MiB in 500,000 rows": lambda: _upload("a.csv", _rows(500_000, 255)),
    "Upload: 127 MiB in one cell": lambda: _upload("a.csv", _rows(1, 127 * MIB) + "🐢".encode()),
    "Upload: 127 MiB in one JSON text": lambda: _upload(
        "a.json", json.dumps([{"q": "word " * 25 * MIB + "🐢"}], ensure_ascii=False).encode()
    ),
    "Upload: 127 MiB of commas": lambda: _upload("a.csv", b"q" + b"," * 127 * MIB),
    "Upload: 40 million JSON objects": lambda: _upload("a.json", _json_list(b"{}", 40_000_000)),
    "Upload: 1 GiB of zeros, gzipped": lambda: _upload(
        "a.csv.gz", gzip.compress(bytes(64 * MIB)) * 16
    ),
    "Upload: Parquet that repeats 30 MiB 1,000 times": lambda: _upload(
        "a.parquet", _parquet_of_one_text()
    ),
}
