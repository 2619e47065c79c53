"""Lets readers in, except while one thread needs the database to itself."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


class Gate:
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._inside = 0
        self._keeper: int | None = None

    @contextmanager
    def entered(self) -> Iterator[None]:
        """Waits while another thread keeps the gate shut."""
        with self._changed:
            self._changed.wait_for(self._is_open_to_me)
            self._inside += 1
        try:
            yield
        finally:
            with self._changed:
                self._inside -= 1
                self._changed.notify_all()

    @contextmanager
    def shut(self, hurry: Callable[[], None] = lambda: None) -> Iterator[None]:
        """Waits for those inside to leave, calling `hurry` until they have."""
        with self._changed:
            self._changed.wait_for(self._is_open_to_me)
            before, self._keeper = self._keeper, threading.get_ident()
            while self._inside:
                hurry()
                self._changed.wait(0.05)
        try:
            yield
        finally:
            with self._changed:
                self._keeper = before
                self._changed.notify_all()

    def _is_open_to_me(self) -> bool:
        return self._keeper in (None, threading.get_ident())
