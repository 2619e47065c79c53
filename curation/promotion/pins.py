"""Keeps spans from being deleted between a promotion's reading them and its linking to them."""

import threading
from collections.abc import Collection, Iterator
from contextlib import contextmanager


class TracePins:
    def __init__(self) -> None:
        self._lock = threading.Condition()
        self._held: dict[object, set[str]] = {}

    @contextmanager
    def holding(self, trace_ids: set[str]) -> Iterator[None]:
        """For a promotion. It first waits for a deletion that is under way."""
        token = object()
        with self._lock:
            self._held[token] = trace_ids
        try:
            yield
        finally:
            with self._lock:
                del self._held[token]
                self._lock.notify_all()

    def wait_for(self, trace_ids: Collection[str]) -> None:
        """Wait until the promotions that hold any of these traces now have ended."""
        with self._lock:
            busy = {token for token, held in self._held.items() if not held.isdisjoint(trace_ids)}
            self._lock.wait_for(lambda: busy.isdisjoint(self._held))

    @contextmanager
    def excluding(self) -> Iterator[set[str]]:
        """For a deletion. It gives the pinned traces, which stay the same until it ends."""
        with self._lock:
            yield set().union(*self._held.values())
