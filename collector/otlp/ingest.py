"""The one way in for spans and logs. Transports unwrap a request, call this, and wrap the reply.

One thread decodes while another commits. Each takes all that is waiting, so that many small
requests cost about as much as one. A third thread takes the rare request that is large or
troublesome, a piece at a time, so that it needs little memory and holds up no other. A fourth
takes logs.
"""

import logging
import threading
import traceback
from collections import Counter
from collections.abc import Collection, Iterator
from concurrent.futures import Future
from dataclasses import dataclass
from itertools import repeat
from typing import Literal

import pyarrow as pa
from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord

from collector.errors import SpanmillError, TooLargeError, UnavailableError
from collector.metrics import COMMIT_SECONDS
from collector.otlp.budget import Budget, Lease
from collector.otlp.decode import DecodeFewerError, decode
from collector.otlp.envelope import LARGE_BYTES, Envelope, parse_envelope
from collector.otlp.log_join import LogJoiner
from collector.otlp.log_records import log_rows
from collector.otlp.stage import Stage
from collector.otlp.tally import ExportResult, Tally
from collector.store.interface import SpanStore
from collector.store.keyed_tables import WaitingLog

log = logging.getLogger(__name__)

MIB = 2**20
_DECODE_BYTES = 4 * MIB
_COMMIT_BYTES = 16 * MIB
_DECODED_BACKLOG_BYTES = 48 * MIB
_ISOLATING_TRIES = 200

Signal = Literal["traces", "logs", "metrics"]


@dataclass
class _Request:
    body: bytes
    project: str | None
    size: int
    reply: Future[ExportResult]


@dataclass
class _Batch:
    spans: pa.Table
    size: int
    outcomes: list[tuple[Future[ExportResult], ExportResult]]
    joined_logs: Collection[WaitingLog]


class Ingest:
    def __init__(
        self,
        store: SpanStore,
        max_request_bytes: int = 64 * MIB,
        max_waiting_bytes: int = 128 * MIB,
    ) -> None:
        self.max_request_bytes = max_request_bytes
        self.budget = Budget(max_waiting_bytes)
        self.tally = Tally()
        self._store = store
        self._closed = False
        self._closing = threading.Lock()
        self._joiner = LogJoiner(store)
        self._logs = Stage("logs", self._store_logs, _DECODE_BYTES)
        self._decoder = Stage("decode", self._decode, _DECODE_BYTES)
        self._piecewise = Stage("decode-pieces", self._decode_in_pieces, 0)
        self._writer = Stage("commit", self._commit, _COMMIT_BYTES, _DECODED_BACKLOG_BYTES)

    def export(
        self, body: bytes, project: str | None = None, signal: Signal = "traces"
    ) -> ExportResult:
        """Store a serialized export request, and return once it is durable."""
        self.check_size(len(body))
        with Lease(self.budget) as lease:
            lease.grow(len(body))
            return self.submit(body, project, lease, signal).result()

    def submit(
        self, body: bytes, project: str | None, lease: Lease, signal: Signal = "traces"
    ) -> Future[ExportResult]:
        """`export` without the waiting, for a caller whose lease covers the body's bytes."""
        request = _Request(body, project, len(body), Future())
        request.reply.set_running_or_notify_cancel()
        with self._closing:
            if self._closed:
                raise UnavailableError("The server is shutting down. Retry.")
            if signal == "metrics":
                self.tally.discarded_metric_requests += 1
                request.reply.set_result(ExportResult(0))
            elif signal == "logs":
                self._logs.put(request)
            else:
                (self._piecewise if request.size > LARGE_BYTES else self._decoder).put(request)
        lease.hold_until(request.reply)
        return request.reply

    def check_size(self, size: int) -> None:
        if size > self.max_request_bytes:
            raise TooLargeError(
                f"The request is over the limit of {self.max_request_bytes / MIB:g} MiB, measured "
                "after decompression. Send smaller batches, or raise limits.request_mib."
            )

    def close(self) -> None:
        """Refuse new requests, and store those that are waiting."""
        with self._closing:
            self._closed = True
        self._decoder.drain()
        self._piecewise.drain()
        self._writer.drain()
        self._logs.drain()
        self._joiner.close()

    def _store_logs(self, requests: list[_Request]) -> None:
        opened = []
        for request in requests:
            try:
                envelope = parse_envelope(request.body, request.project, LogRecord)
                opened.append((request.reply, envelope, log_rows(envelope)))
            except Exception as error:
                request.reply.set_exception(error)
        try:
            if tables := [rows for _, _, rows in opened if rows.num_rows]:
                self._joiner.add(pa.concat_tables(tables))
        except Exception as error:
            for reply, _, _ in opened:
                reply.set_exception(error)
            return
        for reply, envelope, rows in opened:
            result = ExportResult(rows.num_rows, +envelope.rejections, "log record")
            self.tally.accepted_log_records += rows.num_rows
            self.tally.discarded_log_records += len(envelope.spans) - rows.num_rows
            self.tally.count_rejections(result)
            reply.set_result(result)

    def _decode(self, requests: list[_Request]) -> None:
        try:
            envelopes = [parse_envelope(request.body, request.project) for request in requests]
            size = sum(r.size for r in requests) + sum(e.repeated_bytes for e in envelopes)
            if size <= _COMMIT_BYTES:
                self._writer.put(self._batch(envelopes, [request.reply for request in requests]))
                return
        except Exception as error:
            if len(requests) == 1 and isinstance(error, SpanmillError):
                requests[0].reply.set_exception(error)
                return
        envelopes = []  # so that they are not held twice
        # One bad or oversized request must not fail those that were grouped with it.
        if len(requests) == 1:
            self._piecewise.put(requests[0])
        else:
            self._decode(requests[: len(requests) // 2])
            self._decode(requests[len(requests) // 2 :])

    def _decode_in_pieces(self, requests: list[_Request]) -> None:
        """Store large requests piece by piece. If one piece fails, a resend doubles no other."""
        for request in requests:
            try:
                envelope = parse_envelope(request.body, request.project)
                outcome = self._rejected(envelope.rejections)
                tries = repeat(True, _ISOLATING_TRIES)
                for piece in envelope.pieces(_DECODE_BYTES):
                    outcome += self._store_around_faults(piece, tries)
            except Exception as error:
                request.reply.set_exception(error)
            else:
                request.reply.set_result(outcome)

    def _store_around_faults(self, piece: Envelope, tries: Iterator[bool]) -> ExportResult:
        """Store a piece, and reject only the spans that crash the decoder, as a resend would."""
        reply: Future[ExportResult] = Future()
        try:
            self._writer.put(self._batch([piece], [reply]))
        except (SpanmillError, MemoryError):
            raise
        except Exception as error:
            count = len(piece.spans)
            if isinstance(error, DecodeFewerError) or (count > 1 and next(tries, False)):
                first = self._store_around_faults(piece.part(0, count // 2), tries)
                return first + self._store_around_faults(piece.part(count // 2, count), tries)
            # Without the message, which might quote the span.
            place = "".join(traceback.format_tb(error.__traceback__))
            log.error("Decoding failed on %d span(s): %s\n%s", count, type(error).__name__, place)
            return self._rejected(Counter(undecodable=count))
        return reply.result()

    def _rejected(self, rejections: Counter[str]) -> ExportResult:
        self.tally.count_rejections(result := ExportResult(0, +rejections))
        return result

    def _commit(self, batches: list[_Batch]) -> None:
        outcomes = [pair for batch in batches for pair in batch.outcomes]
        try:
            with COMMIT_SECONDS.time():
                self._store.accept(spans := pa.concat_tables(batch.spans for batch in batches))
            self._joiner.after_storing(spans, [r for batch in batches for r in batch.joined_logs])
        except Exception as error:
            for reply, _ in outcomes:
                reply.set_exception(error)
        else:
            for reply, outcome in outcomes:
                self.tally.accepted_spans += outcome.accepted
                self.tally.count_rejections(outcome)
                reply.set_result(outcome)

    def _batch(self, envelopes: list[Envelope], replies: list[Future[ExportResult]]) -> _Batch:
        with_logs = self._joiner.before_decoding(envelopes)
        decoded = decode(with_logs.envelopes, with_logs.log_records)
        outcomes, end = [], 0
        for reply, envelope in zip(replies, envelopes, strict=True):
            start, end = end, end + len(envelope.spans)
            invalid = Counter({why: int(x[start:end].sum()) for why, x in decoded.rejected.items()})
            accepted = end - start - invalid.total()
            outcomes.append((reply, ExportResult(accepted, invalid + envelope.rejections)))
        size = decoded.spans.get_total_buffer_size()
        return _Batch(decoded.spans, size, outcomes, with_logs.joined)
