"""Sends an OTLP file to the server, as requests of a comfortable size."""

import gzip
import mmap
import os
import re
import shutil
import tempfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import IO, TypedDict

from google.protobuf import json_format
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from spanmill.client.connection import Connection
from spanmill.client.errors import RequestError
from spanmill.client.otlp_layout import (
    Data,
    MalformedError,
    Part,
    json_requests,
    protobuf_resources,
)

REQUEST_BYTES = 4 * 2**20
# A protobuf request starts with a newline and may go on with a bracket, but soon has such a byte.
_NOT_IN_JSON = re.compile(rb"[\x00-\x08\x0e-\x1f]")


class Imported(TypedDict):
    spans: int
    """Stored now, or found to be stored already."""
    rejected: int
    reasons: list[str]
    skipped: int
    """JSON documents without spans, such as the logs and metrics in a Collector's file."""


@dataclass(frozen=True)
class _Piece:
    body: bytes
    spans: int
    start: int
    end: int


def import_file(
    connection: Connection, path: Path, project: str | None, progress: Callable[[float], None]
) -> Imported:
    with ExitStack() as stack:
        data = file_contents(path, str(path), stack)
        return import_contents(connection, str(path), data, project, progress)


def import_contents(
    connection: Connection,
    name: str,
    data: Data,
    project: str | None,
    progress: Callable[[float], None] = lambda _: None,
) -> Imported:
    """`name` stands for the data in messages."""
    sender = _Sender(connection, name, data, project)
    try:
        for pieces in _packed(sender.pieces()):
            sender.send(pieces)
            progress(pieces[-1].end / len(data))
    except MalformedError as error:
        raise sender.failure(f"{sender.place(error.offset)}: {error}.") from None
    if not sender.done["spans"] + sender.done["rejected"]:
        raise refused(f"{name} holds no OTLP spans, which would be under `resourceSpans`.")
    return sender.done


def add_to(total: Imported, more: Imported) -> None:
    total["spans"] += more["spans"]
    total["rejected"] += more["rejected"]
    total["reasons"] += more["reasons"]
    total["skipped"] += more["skipped"]


class _Sender:
    def __init__(self, connection: Connection, name: str, data: Data, project: str | None) -> None:
        self._connection, self._name, self._project = connection, name, project
        self._is_json = not _NOT_IN_JSON.search(data, 0, 1024)
        self.data = data
        self.done = Imported(spans=0, rejected=0, reasons=[], skipped=0)

    def pieces(self) -> Iterator[_Piece]:
        requests = json_requests(self.data) if self._is_json else [protobuf_resources(self.data)]
        for resources in requests:
            self.done["skipped"] += not resources
            for resource in resources:
                yield from _cut(self.data, resource)

    def send(self, pieces: list[_Piece]) -> None:
        try:
            reply = self._export([piece.body for piece in pieces])
        except RequestError as error:
            if error.status not in (400, 413):
                raise
            if len(pieces) == 1:
                raise self.failure(f"{self.place(pieces[0].start)}: {error}") from None
            # Halving finds the place of the fault.
            self.send(pieces[: len(pieces) // 2])
            self.send(pieces[len(pieces) // 2 :])
            return
        rejected = reply.partial_success.rejected_spans
        self.done["spans"] += sum(piece.spans for piece in pieces) - rejected
        self.done["rejected"] += rejected
        if rejected:
            self.done["reasons"].append(reply.partial_success.error_message)

    def _export(self, resources: list[bytes]) -> ExportTraceServiceResponse:
        body, media_type = b"".join(resources), "application/x-protobuf"
        if self._is_json:
            body, media_type = b'{"resourceSpans":[%b]}' % b",".join(resources), "application/json"
        params, headers = {"project": self._project}, {"content-type": media_type}
        with self._connection.stream(
            "POST", "/v1/traces", None, params, content=body, headers=headers
        ) as response:
            if self._is_json:
                return json_format.Parse(response.read(), ExportTraceServiceResponse())
            return ExportTraceServiceResponse.FromString(response.read())

    def place(self, offset: int) -> str:
        return line_of(self.data, offset) if self._is_json else f"byte {offset:,}"

    def failure(self, problem: str) -> RequestError:
        stored = self.done["spans"]
        kept = f" {stored:,} earlier spans are stored; importing them again adds no duplicates."
        return refused(f"{self._name}, {problem}{kept if stored else ''}")


def line_of(data: Data, offset: int) -> str:
    blocks = range(0, offset, REQUEST_BYTES)
    breaks = (data[at : min(offset, at + REQUEST_BYTES)].count(b"\n") for at in blocks)
    return f"line {1 + sum(breaks)}"


def refused(message: str) -> RequestError:
    return RequestError(message, 400, {})


def file_contents(source: Path | IO[bytes], name: str, stack: ExitStack) -> Data:
    """Mapped rather than read, so that the file need not fit in memory."""
    file = stack.enter_context(source.open("rb")) if isinstance(source, Path) else source
    if not (isinstance(source, Path) and source.is_file()):
        file = _copied(file, stack)
    is_gzip = file.read(2) == b"\x1f\x8b"
    file.seek(0)
    if is_gzip:
        try:
            file = _copied(gzip.GzipFile(fileobj=file), stack)
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise refused(f"{name} is a damaged gzip file: {error}.") from None
    if not os.fstat(file.fileno()).st_size:
        return b""
    return stack.enter_context(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))


def _copied(source: IO[bytes] | gzip.GzipFile, stack: ExitStack) -> IO[bytes]:
    copy = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    shutil.copyfileobj(source, copy)
    copy.seek(0)
    return copy


def _cut(data: Data, part: Part) -> Iterator[_Piece]:
    if part.end - part.start <= REQUEST_BYTES or not part.children:
        yield _Piece(data[part.start : part.end], part.spans, part.start, part.end)
        return
    for pieces in _packed(piece for child in part.children for piece in _cut(data, child)):
        body = part.with_only([piece.body for piece in pieces])
        yield _Piece(body, sum(piece.spans for piece in pieces), pieces[0].start, pieces[-1].end)


def _packed(pieces: Iterable[_Piece]) -> Iterator[list[_Piece]]:
    pack: list[_Piece] = []
    size = 0
    for piece in pieces:
        if pack and size + len(piece.body) > REQUEST_BYTES:
            yield pack
            pack, size = [], 0
        pack.append(piece)
        size += len(piece.body)
    if pack:
        yield pack
