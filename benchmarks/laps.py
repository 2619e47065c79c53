"""Millions of spans at little cost to the sender: a pool of requests, sent lap after lap.

Each lap has new ids and later times. The pool is far larger than a row group, so that compression
gains nothing from the repeats.
"""

import random
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from benchmarks.workload import TRACE_GAP_NS, Workload

LAP_SPANS = 100_000
_WORD = np.arange(8)


class Laps:
    def __init__(self, project: str, seed: int) -> None:
        self.load = Workload(project, seed)
        self._pool = [(body, *_places(body)) for body in self.load.requests(LAP_SPANS)]
        self._lap = self.load.truth
        self._lap_ns = len(self._lap.trace_ids) * TRACE_GAP_NS
        self.done = 0

    def requests(self, laps: int) -> Iterator[bytes]:
        """Afterwards, `load.truth` covers all laps so far, and holds a sample of the trace ids."""
        for number in range(self.done, self.done + laps):
            mask = random.Random(number).getrandbits(64)
            for body, ids, times in self._pool:
                data = np.frombuffer(body, np.uint8).copy()
                data[ids] ^= np.frombuffer(mask.to_bytes(8), np.uint8)
                data[times] = (data[times].view("<u8") + number * self._lap_ns).view(np.uint8)
                yield data.tobytes().replace(self._sessions_of(0), self._sessions_of(number))
            self.done += 1
            self._tell_truth(mask)

    def _sessions_of(self, lap: int) -> bytes:
        """How a lap's session ids start. Its length must be the same in each."""
        project = self.load.project
        return (f"{lap:0{len(project)}}-" if lap else f"{project}-").encode()

    def _tell_truth(self, mask: int) -> None:
        counts = {k: n * self.done for k, n in vars(self._lap).items() if isinstance(n, int)}
        earlier = self.load.truth.trace_ids if self.done > 1 else []
        latest = [f"{int(id_, 16) ^ mask << 64:032x}" for id_ in self._lap.trace_ids[::200]]
        self.load.truth = replace(self._lap, **counts, trace_ids=earlier + latest)


def _places(body: bytes) -> tuple[np.ndarray, np.ndarray]:
    """Where the ids and the times are among a request's bytes."""
    ids, times, place = [], [], 0
    for span in ExportTraceServiceRequest.FromString(body).resource_spans[0].scope_spans[0].spans:
        for found, value in (
            (ids, span.trace_id),
            (ids, span.span_id),
            (ids, span.parent_span_id),
            (times, b"\x39" + span.start_time_unix_nano.to_bytes(8, "little")),
            (times, b"\x41" + span.end_time_unix_nano.to_bytes(8, "little")),
        ):
            if value:
                place = body.index(value, place) + len(value)
                found.append(place - (len(value) if found is ids else 8))
    return np.array(ids)[:, None] + _WORD, np.array(times)[:, None] + _WORD
