"""Stops the queries of a request whose client has gone."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from collector.errors import SpanmillError


class QueryCancelledError(SpanmillError):
    def __init__(self) -> None:
        super().__init__("The query was stopped, because its client has gone.")


class Cancellation:
    """Covers the queries that run inside `with`, also on threads that inherit its context."""

    def __init__(self) -> None:
        self.cancelled = False
        self._stops: list[Callable[[], None]] = []
        self._lock = threading.Lock()

    def __enter__(self) -> "Cancellation":
        self._token = _current.set(self)
        return self

    def __exit__(self, *_: object) -> None:
        _current.reset(self._token)

    def cancel(self) -> None:
        # Under the lock, so that a connection is never stopped once another request has it.
        with self._lock:
            self.cancelled = True
            for stop in self._stops:
                stop()

    @contextmanager
    def _running(self, stop: Callable[[], None]) -> Iterator[None]:
        with self._lock:
            if self.cancelled:
                raise QueryCancelledError
            self._stops.append(stop)
        try:
            yield
        except Exception as error:
            if self.cancelled:
                raise QueryCancelledError from error
            raise
        finally:
            with self._lock:
                self._stops.remove(stop)


_current: ContextVar[Cancellation | None] = ContextVar("cancellation", default=None)


@contextmanager
def cancellable(stop: Callable[[], None]) -> Iterator[None]:
    """A store runs a query inside this. `stop` is called from another thread to end it."""
    if cancellation := _current.get():
        with cancellation._running(stop):
            yield
    else:
        yield
