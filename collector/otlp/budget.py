"""Bounds the memory of requests that have been received but not yet stored."""

import asyncio
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Self

from collector.errors import OverloadedError

# JavaScript's gRPC exporter never retries, so a request waits before it is refused. The
# Collector's gives up after 5 s, so it does not wait long.
PATIENCE_S = 2.0
BODY_TIMEOUT_S = 120


class Budget:
    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.used = 0
        self.changed = threading.Condition()
        self.waiters = ThreadPoolExecutor(8, "budget")

    @property
    def is_contended(self) -> bool:
        return self.used > self.limit // 2


class Lease:
    """One request's share of the memory budget.

    It grows as bytes arrive, so a slow sender holds little.
    """

    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self._held = 0
        self._patience = PATIENCE_S
        self._work: Future[Any] | None = None
        self._ended = False

    def grow(self, size: int, waiting_since: float | None = None) -> None:
        """Wait briefly for room, then raise `OverloadedError`."""
        if self._try_grow(size):
            return
        deadline = (waiting_since or time.monotonic()) + self._patience
        with self._budget.changed:
            patience = deadline - time.monotonic()
            if not self._budget.changed.wait_for(lambda: self._try_grow(size), patience):
                raise OverloadedError("Spans are arriving faster than they can be stored. Retry.")
        self._patience = deadline - time.monotonic()

    async def grow_async(self, size: int) -> None:
        if not self._try_grow(size):
            waiting = self._budget.waiters.submit(self.grow, size, time.monotonic())
            await asyncio.wrap_future(waiting)

    def settle(self, size: int) -> None:
        """Set the lease to this size even past the limit, for bytes that are in memory already."""
        with self._budget.changed:
            self._budget.used += size - self._held
            self._held = size
            self._budget.changed.notify_all()

    def hold_until(self, work: Future[Any]) -> None:
        """Keep the lease until the work is done, even if the sender hangs up before that."""
        self._work = work

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._work:
            self._work.add_done_callback(self._release)
        else:
            self._release()

    def _try_grow(self, size: int) -> bool:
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

    def _release(self, _: object = None) -> None:
        with self._budget.changed:
            self._budget.used -= self._held
            self._ended = True
            self._budget.changed.notify_all()
