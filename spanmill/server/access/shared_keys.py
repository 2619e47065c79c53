"""How collector nodes learn the keys: the `all` node leaves their digests in the span store."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Protocol

import msgspec

from collector.errors import UnavailableError
from spanmill.server.access.keys import Key, Keys

log = logging.getLogger(__name__)

_NAME = "keys"
_EVERY_S = 1
TRUSTED_S = 10
"""A collector that cannot read the keys for this long turns everyone away, to retry."""


class Board(Protocol):
    """A place to publish texts that every node can read."""

    def publish(self, name: str, value: str) -> None: ...

    def published(self, name: str) -> str | None: ...


class _Repeating:
    def __init__(self, work: Callable[[], None]) -> None:
        self._work, self._closing = work, threading.Event()
        self._thread = threading.Thread(target=self._repeat, name="keys", daemon=True)
        self._attempt()
        self._thread.start()

    def close(self) -> None:
        self._closing.set()
        self._thread.join()

    def _repeat(self) -> None:
        while not self._closing.wait(_EVERY_S):
            self._attempt()

    def _attempt(self) -> None:
        try:
            with suppress(UnavailableError):
                self._work()
        except Exception:
            log.exception("The keys could not be shared.")


class KeyPublisher(_Repeating):
    """Publishes the keys' digests for collector nodes.

    It publishes each change at once, and keeps trying if the store is away.
    """

    def __init__(self, keys: Keys, board: Board) -> None:
        self._keys, self._board = keys, board
        self._lock = threading.Lock()
        keys.on_change = self._publish
        super().__init__(self._publish)

    def _publish(self) -> None:
        with self._lock:
            text = msgspec.json.encode(self._keys.by_digest()).decode()
            if self._board.published(_NAME) != text:
                self._board.publish(_NAME, text)


class KeyFollower(_Repeating):
    def __init__(self, board: Board) -> None:
        self._board = board
        self._latest: tuple[float, dict[str, Key]] | None = None
        super().__init__(self._read)

    def by_digest(self) -> dict[str, Key]:
        """A refusal of the key would make the sender drop its spans, so doubt is no refusal."""
        if self._latest is None:
            raise UnavailableError("This collector has no keys yet. Start the `all` node.")
        read_at, keys = self._latest
        if time.monotonic() - read_at > TRUSTED_S:
            raise UnavailableError("This collector cannot check keys while ClickHouse is away.")
        return keys

    def _read(self) -> None:
        began = time.monotonic()
        if (text := self._board.published(_NAME)) is not None:
            self._latest = began, msgspec.json.decode(text, type=dict[str, Key])
