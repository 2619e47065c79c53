"""Erasure, compaction and backup run one at a time."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from collector.errors import ConflictError


class Turns:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._under_way = "Other upkeep"

    @contextmanager
    def take(self, work: str) -> Iterator[None]:
        if not self._lock.acquire(blocking=False):
            raise ConflictError(f"{self._under_way} is under way. Try again when it has ended.")
        self._under_way = work
        try:
            yield
        finally:
            self._lock.release()
