"""Counts what ingest took and turned away. The Python SDK never shows a partial success."""

import threading
import time
from collections import Counter
from dataclasses import dataclass, field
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
"""Why one span or log record of a good request can never be stored."""


Unit = Literal["span", "log record", "request"]


@dataclass(frozen=True)
class ExportResult:
    accepted: int
    """Stored now or, for a resend, before."""
    rejections: Counter[str] = field(default_factory=Counter)
    """What can never be stored, by key of REJECTIONS."""
    unit: Unit = "span"

    def __add__(self, other: "ExportResult") -> "ExportResult":
        return ExportResult(self.accepted + other.accepted, self.rejections + other.rejections)

    @property
    def rejected(self) -> int:
        return self.rejections.total()

    @property
    def message(self) -> str:
        return " ".join(
            f"{count} {self.unit}(s) rejected. {REJECTIONS[reason]}"
            for reason, count in self.rejections.items()
        )


@dataclass(frozen=True)
class Problem:
    unit: Unit
    reason: str
    count: int
    explanation: str
    """Of the latest case."""
    last_seen: int


class Tally:
    """Counts the spans and requests that were accepted or refused since the server started."""

    def __init__(self) -> None:
        self.accepted_spans = self.accepted_log_records = 0
        self.discarded_log_records = self.discarded_metric_requests = 0
        self._problems: dict[tuple[Unit, str], Problem] = {}
        self._lock = threading.Lock()

    def problems(self) -> list[Problem]:
        """Latest first."""
        with self._lock:
            return sorted(self._problems.values(), key=lambda problem: -problem.last_seen)

    def count_rejections(self, result: ExportResult) -> None:
        for reason, count in (+result.rejections).items():
            self._add(result.unit, reason, count, REJECTIONS[reason])

    def refuse_request(self, reason: str, explanation: str) -> None:
        self._add("request", reason, 1, explanation)

    def _add(self, unit: Unit, reason: str, count: int, why: str) -> None:
        with self._lock:
            earlier = self._problems.get((unit, reason))
            total = count + (earlier.count if earlier else 0)
            self._problems[unit, reason] = Problem(unit, reason, total, why, time.time_ns())
