"""Lets readers in, except while the database file is being reopened."""

import threading
from collections.abc import Iterator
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
            self._changed.wait_for(lambda: self._keeper in (None, threading.get_ident()))
            self._inside += 1
        try:
            yield
        finally:
            with self._changed:
                self._inside -= 1
                self._changed.notify_all()

    @contextmanager
    def shut(self) -> Iterator[None]:
        """Waits for those inside to leave."""
        with self._changed:
            self._changed.wait_for(lambda: self._keeper is None)
            self._keeper = threading.get_ident()
            self._changed.wait_for(lambda: not self._inside)
        try:
            yield
        finally:
            with self._changed:
                self._keeper = None
                self._changed.notify_all()

    def is_mine(self) -> bool:
        return self._keeper == threading.get_ident()
