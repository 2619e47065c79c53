"""Cursors, which record how far a consumer has read the span store."""

from typing import NamedTuple, Protocol


class Cursor(NamedTuple):
    """How far a consumer has read the span store.

    Each field is a watermark of the store. Traces whose last change is up to it are handled.
    """

    rooted: int
    """For the traces that have their root."""
    rootless: int
    """For the others, which are given longer."""


class Cursors(Protocol):
    """Durable cursors, by their consumer's name."""

    def load(self, name: str) -> Cursor | None: ...

    def save(self, name: str, cursor: Cursor) -> None: ...

    def delete(self, name: str) -> None: ...
