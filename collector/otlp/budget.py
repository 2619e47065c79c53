"""Bounds the memory of requests that have been received but not yet stored."""

import threading
import time
from typing import Self

from collector.errors import UnavailableError

# JavaScript's gRPC exporter never retries, so a request waits before it is refused. The
# Collector's gives up after 5 s, so it does not wait long.
PATIENCE_S = 2.0


class Budget:
    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.used = 0
        self.changed = threading.Condition()


class Lease:
    """One request's share of the budget. It grows as bytes arrive, so a slow sender holds little."""

    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self._held = 0
        self._patience = PATIENCE_S
        self._ended = False

    def try_grow(self, size: int) -> bool:
        budget = self._budget
        with budget.changed:
            if self._ended:
                return True
            # A request that is alone always fits, whatever the limits are set to.
            if budget.used + size > budget.limit and budget.used > self._held:
                return False
            budget.used += size
            self._held += size
            return True

    def grow(self, size: int, waiting_since: float | None = None) -> None:
        """Wait briefly for room, then raise `UnavailableError`."""
        deadline = (waiting_since or time.monotonic()) + self._patience
        with self._budget.changed:
            patience = deadline - time.monotonic()
            if not self._budget.changed.wait_for(lambda: self.try_grow(size), patience):
                raise UnavailableError("Spans are arriving faster than they can be stored. Retry.")
        self._patience = deadline - time.monotonic()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._budget.changed:
            self._budget.used -= self._held
            self._ended = True
            self._budget.changed.notify_all()
