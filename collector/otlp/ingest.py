"""The one way in for spans. Transports only unwrap a request, call this, and wrap the reply.

One thread decodes while another commits. Each takes all that is waiting, so that many small
requests cost about as much as one. A third thread takes the rare request that is large or
troublesome, a piece at a time, so that it needs little memory and holds up no other.
"""

import logging
import threading
import traceback
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import Future
from dataclasses import dataclass, field
from itertools import repeat

import pyarrow as pa

from collector.errors import SpanmillError, TooLargeError, UnavailableError
from collector.metrics import COMMIT_SECONDS
from collector.otlp.budget import Budget, Lease
from collector.otlp.decode import DecodeFewerError, decode
from collector.otlp.envelope import LARGE_BYTES, Envelope, parse_envelope
from collector.otlp.stage import Stage
from collector.otlp.tally import REJECTIONS, Tally
from collector.store.interface import SpanStore

log = logging.getLogger(__name__)

MIB = 2**20
_DECODE_BYTES = 4 * MIB
_COMMIT_BYTES = 16 * MIB
_DECODED_BACKLOG_BYTES = 48 * MIB
_ISOLATING_TRIES = 200


@dataclass(frozen=True)
class Outcome:
    accepted: int
    """Stored now or, for a resend, before."""
    rejections: Counter[str] = field(default_factory=Counter)
    """Spans that can never be stored, by key of REJECTIONS."""

    def __add__(self, other: "Outcome") -> "Outcome":
        return Outcome(self.accepted + other.accepted, self.rejections + other.rejections)

    @property
    def rejected(self) -> int:
        return self.rejections.total()

    @property
    def message(self) -> str:
        return " ".join(
            f"{count} span(s) rejected. {REJECTIONS[reason]}"
            for reason, count in self.rejections.items()
        )


@dataclass
class _Request:
    body: bytes
    project: str | None
    size: int
    reply: Future[Outcome]


@dataclass
class _Batch:
    spans: pa.Table
    size: int
    outcomes: list[tuple[Future[Outcome], Outcome]]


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
        self._decoder = Stage("decode", self._decode, _DECODE_BYTES)
        self._piecewise = Stage("decode-pieces", self._decode_in_pieces, 0)
        self._writer = Stage("commit", self._commit, _COMMIT_BYTES, _DECODED_BACKLOG_BYTES)

    def export(self, body: bytes, project: str | None = None) -> Outcome:
        """Store a serialized export request, and return once it is durable."""
        self.check_size(len(body))
        with Lease(self.budget) as lease:
            lease.grow(len(body))
            return self.submit(body, project, lease).result()

    def submit(self, body: bytes, project: str | None, lease: Lease) -> Future[Outcome]:
        """`export` without the waiting, for a caller whose lease covers the body's bytes."""
        request = _Request(body, project, len(body), Future())
        request.reply.set_running_or_notify_cancel()
        with self._closing:
            if self._closed:
                raise UnavailableError("The server is shutting down. Retry.")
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

    def _decode(self, requests: list[_Request]) -> None:
        try:
            envelopes = [parse_envelope(request.body, request.project) for request in requests]
            size = sum(r.size for r in requests) + sum(e.repeated_bytes for e in envelopes)
            if size <= _COMMIT_BYTES:
                self._writer.put(_batch(envelopes, [request.reply for request in requests]))
                return
        except Exception as error:
            if len(requests) == 1 and isinstance(error, SpanmillError):
                requests[0].reply.set_exception(error)
                return
        envelopes = []  # so that they are not held twice
        # One bad or swollen request must not sink those that happened to wait beside it.
        if len(requests) == 1:
            self._piecewise.put(requests[0])
        else:
            self._decode(requests[: len(requests) // 2])
            self._decode(requests[len(requests) // 2 :])

    def _decode_in_pieces(self, requests: list[_Request]) -> None:
        """If a later piece fails, the earlier ones stay. A resend is stored only once."""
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

    def _store_around_faults(self, piece: Envelope, tries: Iterator[bool]) -> Outcome:
        """A fault of ours in decoding would recur on each resend, so its spans are rejected."""
        reply: Future[Outcome] = Future()
        try:
            self._writer.put(_batch([piece], [reply]))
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

    def _rejected(self, rejections: Counter[str]) -> Outcome:
        for reason, count in (+rejections).items():
            self.tally.reject_spans(reason, count)
        return Outcome(0, +rejections)

    def _commit(self, batches: list[_Batch]) -> None:
        outcomes = [pair for batch in batches for pair in batch.outcomes]
        try:
            with COMMIT_SECONDS.time():
                self._store.accept(pa.concat_tables(batch.spans for batch in batches))
        except Exception as error:
            for reply, _ in outcomes:
                reply.set_exception(error)
        else:
            for reply, outcome in outcomes:
                self.tally.accepted_spans += outcome.accepted
                for reason, count in outcome.rejections.items():
                    self.tally.reject_spans(reason, count)
                reply.set_result(outcome)


def _batch(envelopes: list[Envelope], replies: list[Future[Outcome]]) -> _Batch:
    decoded = decode(envelopes)
    outcomes, end = [], 0
    for reply, envelope in zip(replies, envelopes, strict=True):
        start, end = end, end + len(envelope.spans)
        invalid = Counter({why: int(bad[start:end].sum()) for why, bad in decoded.rejected.items()})
        accepted = end - start - invalid.total()
        outcomes.append((reply, Outcome(accepted, invalid + envelope.rejections)))
    return _Batch(decoded.spans, decoded.spans.get_total_buffer_size(), outcomes)
