"""One step of the ingest pipeline: a thread and its queue."""

import math
import queue
import threading
from collections.abc import Callable
from typing import Generic, Protocol, TypeVar


class _Sized(Protocol):
    size: int


Work = TypeVar("Work", bound=_Sized)


class Stage(Generic[Work]):
    """Calls `work` on its own thread with the queued items, about `group_bytes` at a time."""

    def __init__(
        self,
        name: str,
        work: Callable[[list[Work]], None],
        group_bytes: int,
        backlog_bytes: float = math.inf,
    ) -> None:
        self._work, self._group_bytes = work, group_bytes
        self._queue: queue.SimpleQueue[Work | None] = queue.SimpleQueue()
        self._room = backlog_bytes
        self._freed = threading.Condition()
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)
        self._thread.start()

    def put(self, item: Work) -> None:
        """Waits while the backlog is full."""
        with self._freed:
            self._freed.wait_for(lambda: self._room > 0)
            self._room -= item.size
        self._queue.put(item)

    def drain(self) -> None:
        self._queue.put(None)
        self._thread.join()

    def _run(self) -> None:
        group: list[Work] = []
        size = 0
        while (item := self._queue.get()) is not None:
            group.append(item)
            size += item.size
            del item  # so that an idle stage holds no request
            if size >= self._group_bytes or self._queue.empty():
                self._work(group)
                with self._freed:
                    self._room += size
                    self._freed.notify_all()
                group, size = [], 0
        if group:
            self._work(group)
