"""Counts what ingest took and turned away. The Python SDK never shows a partial success."""

import threading
import time
from dataclasses import dataclass
from typing import Literal

from collector.otlp.limits import MAX_ITEMS, MAX_SOURCE_BYTES
from collector.store.interface import MAX_PROJECT_NAME

REJECTIONS = {
    "trace_id": "The trace id is not 16 bytes, or is all zeros.",
    "span_id": "The span id is not 8 bytes, or is all zeros.",
    "time": "The start or end is after the year 2262. Times are nanoseconds since 1970.",
    "span_items": f"It has over {MAX_ITEMS:,} attributes, events, links and list items in all.",
    "source_size": f"Its resource or its scope is over {MAX_SOURCE_BYTES // 2**20} MiB.",
    "project_name": f"The name of its project is over {MAX_PROJECT_NAME} characters long.",
    "undecodable": "Spanmill failed to decode it. Please report this, with the server's log.",
}
"""Why one span of a good request can never be stored."""


@dataclass(frozen=True)
class Problem:
    unit: Literal["span", "request"]
    reason: str
    count: int
    explanation: str
    """Of the latest case."""
    last_seen: int


class Tally:
    """Since the server started."""

    def __init__(self) -> None:
        self.accepted_spans = 0
        self._problems: dict[str, Problem] = {}
        self._lock = threading.Lock()

    def problems(self) -> list[Problem]:
        """Latest first."""
        with self._lock:
            return sorted(self._problems.values(), key=lambda problem: -problem.last_seen)

    def reject_spans(self, reason: str, count: int) -> None:
        self._add("span", reason, count, REJECTIONS[reason])

    def refuse_request(self, reason: str, explanation: str) -> None:
        self._add("request", reason, 1, explanation)

    def _add(self, unit: Literal["span", "request"], reason: str, count: int, why: str) -> None:
        with self._lock:
            total = count + (self._problems[reason].count if reason in self._problems else 0)
            self._problems[reason] = Problem(unit, reason, total, why, time.time_ns())
