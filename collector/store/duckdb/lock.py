"""A readers-writer lock, for the rare work that needs the database to itself."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from collector.errors import UnavailableError

_STEP_S = 0.05
_PAUSE_S = 0.25


class ReadersWriterLock:
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._readers = 0
        self._writer: int | None = None

    @contextmanager
    def shared(self) -> Iterator[None]:
        with self._changed:
            self._changed.wait_for(self._is_free_or_mine)
            self._readers += 1
        try:
            yield
        finally:
            with self._changed:
                self._readers -= 1
                self._changed.notify_all()

    @contextmanager
    def exclusive(self, interrupt_readers: Callable[[], None]) -> Iterator[None]:
        """Keeps new readers out, and calls `interrupt_readers` until the others have left."""
        with self._changed:
            before = self._claim()
            while self._readers:
                interrupt_readers()
                self._changed.wait(_STEP_S)
        try:
            yield
        finally:
            self._release(before)

    @contextmanager
    def exclusive_when_idle(self, patience_s: float) -> Iterator[None]:
        """Waits for a moment without readers, and holds none of them up for longer than a step."""
        deadline = time.monotonic() + patience_s
        while True:
            with self._changed:
                before = self._claim()
                if self._changed.wait_for(lambda: not self._readers, _STEP_S):
                    break
                self._release(before)
            if time.monotonic() > deadline:
                raise UnavailableError("Long queries ran without a break. Try again later.")
            time.sleep(_PAUSE_S)
        try:
            yield
        finally:
            self._release(before)

    def _claim(self) -> int | None:
        self._changed.wait_for(self._is_free_or_mine)
        before, self._writer = self._writer, threading.get_ident()
        return before

    def _release(self, before: int | None) -> None:
        with self._changed:
            self._writer = before
            self._changed.notify_all()

    def _is_free_or_mine(self) -> bool:
        return self._writer in (None, threading.get_ident())
