"""The lock that lets one erasure, compaction or backup run at a time."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from collector.errors import ConflictError


class JobMutex:
    """Lets one erasure, compaction or backup run at a time.

    A second job is refused at once, with the name of the first, since jobs can take minutes.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self.holder: str | None = None

    @contextmanager
    def hold(self, job: str) -> Iterator[None]:
        if not self._lock.acquire(blocking=False):
            raise ConflictError(
                f"{self.holder or 'Another job'} is under way. Try again when it has ended."
            )
        self.holder = job
        try:
            yield
        finally:
            self.holder = None
            self._lock.release()
