"""Lets other threads run during a long loop whose steps each release the GIL for a moment.

A thread that waits for the GIL demands it only after a whole switch interval without a release.
RE2 and hashlib release it for a microsecond and take it back before that thread has woken, so a
loop over them would hold up requests and ingest until it ends.
"""

import sys
import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")


def sharing_the_gil(items: Iterable[T]) -> Iterator[T]:
    """The items, with a pause after each switch interval that is long enough for a hand-over."""
    interval, paused_at = sys.getswitchinterval(), time.perf_counter()
    for item in items:
        yield item
        if time.perf_counter() - paused_at > interval:
            time.sleep(1e-6)
            paused_at = time.perf_counter()
