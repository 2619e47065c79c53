"""The one way in for spans. Transports only unwrap a request, call this, and wrap the reply.

One thread decodes while another commits. Each takes all that is waiting, so that many small
requests cost about as much as one.
"""

import queue
import threading
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Generic, TypeVar

import pyarrow as pa

from collector.errors import TooLargeError, UnavailableError
from collector.metrics import COMMIT_SECONDS
from collector.otlp.budget import Budget, Lease
from collector.otlp.decode import decode
from collector.otlp.envelope import parse_envelope
from collector.otlp.tally import REJECTIONS, Tally
from collector.store.interface import SpanStore

MIB = 2**20
_DECODE_BYTES = 4 * MIB
_COMMIT_BYTES = 16 * MIB


@dataclass(frozen=True)
class Outcome:
    accepted: int
    """Stored now or, for a resend, before."""
    rejections: Counter[str] = field(default_factory=Counter)
    """Spans that can never be stored, by key of REJECTIONS."""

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


Work = TypeVar("Work", _Request, _Batch)


class _Stage(Generic[Work]):
    """A thread that works on its queue in groups of about `group_bytes`."""

    def __init__(self, name: str, work: Callable[[list[Work]], None], group_bytes: int) -> None:
        self.queue: queue.SimpleQueue[Work | None] = queue.SimpleQueue()
        self._thread = threading.Thread(None, self._run, name, (work, group_bytes), daemon=True)
        self._thread.start()

    def drain(self) -> None:
        self.queue.put(None)
        self._thread.join()

    def _run(self, work: Callable[[list[Work]], None], group_bytes: int) -> None:
        group: list[Work] = []
        size = 0
        while (item := self.queue.get()) is not None:
            group.append(item)
            size += item.size
            del item  # so that an idle stage holds no request
            if size >= group_bytes or self.queue.empty():
                work(group)
                group, size = [], 0
        if group:
            work(group)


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
        self._decoder = _Stage("decode", self._decode, _DECODE_BYTES)
        self._writer = _Stage("commit", self._commit, _COMMIT_BYTES)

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
            self._decoder.queue.put(request)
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
        self._writer.drain()

    def _decode(self, requests: list[_Request]) -> None:
        try:
            envelopes = [parse_envelope(request.body, request.project) for request in requests]
            decoded = decode(envelopes)
        except Exception as error:
            if len(requests) == 1:
                requests[0].reply.set_exception(error)
                return
            # One bad request must not sink those that happened to wait beside it.
            for request in requests:
                self._decode([request])
            return
        outcomes, end = [], 0
        for request, envelope in zip(requests, envelopes, strict=True):
            start, end = end, end + len(envelope.spans)
            counts = {why: int(which[start:end].sum()) for why, which in decoded.rejected.items()}
            rejections = +Counter(counts)
            outcomes.append((request.reply, Outcome(end - start - rejections.total(), rejections)))
        size = sum(request.size for request in requests)
        self._writer.queue.put(_Batch(decoded.spans, size, outcomes))

    def _commit(self, batches: list[_Batch]) -> None:
        outcomes = [pair for batch in batches for pair in batch.outcomes]
        try:
            with COMMIT_SECONDS.time():
                self._store.write(pa.concat_tables(batch.spans for batch in batches))
        except Exception as error:
            for reply, _ in outcomes:
                reply.set_exception(error)
        else:
            for reply, outcome in outcomes:
                self.tally.accepted_spans += outcome.accepted
                for reason, count in outcome.rejections.items():
                    self.tally.reject_spans(reason, count)
                reply.set_result(outcome)
