"""How far a consumer has come."""

from typing import NamedTuple, Protocol


class Cursor(NamedTuple):
    """Two of the store's watermarks. Each trace whose last change is up to one has been handled."""

    rooted: int
    """For the traces that have their root."""
    rootless: int
    """For the others, which are given longer."""


class Cursors(Protocol):
    """Durable cursors, by their consumer's name."""

    def load(self, name: str) -> Cursor | None: ...

    def save(self, name: str, cursor: Cursor) -> None: ...

    def delete(self, name: str) -> None: ...
