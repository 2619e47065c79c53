"""Takes a JSON value apart into its texts, and puts it together again with some replaced."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from itertools import accumulate
from typing import Any

from collector.model.json_text import MAX_DEPTH, as_text, parsed
from curation.masking.names import DESCRIBES, Holds, held_by


class Texts:
    """A value's keys and texts, each on lines of its own, so that one search covers them all."""

    def __init__(self, value: Any) -> None:
        self.pieces: list[str] = []
        self.holds: dict[int, Holds] = {}
        """By piece, the kind of secret that the name of its field announces."""
        self._add(value, None, 0)
        encoded = [piece.encode() for piece in self.pieces]
        self.joined = b"\n".join(encoded)
        self.starts = starts_of(encoded)

    def place(self, offset: int) -> tuple[int, int]:
        """The number of the piece at an offset in `joined`, and where that piece ends."""
        number = bisect_right(self.starts, offset) - 1
        return number, self.starts[number + 1] - 1

    def _add(self, value: Any, holds: Holds | None, depth: int, name: str = "") -> None:
        value = _opened(value, depth)
        if isinstance(value, dict):
            # Headers and environment variables often come as {"name": ..., "value": ...}.
            label = value.get("name") or value.get("key") or value.get("Name") or value.get("Key")
            for key, item in value.items():
                self.pieces.append(key)
                own = label if key in ("value", "Value") and isinstance(label, str) else key
                self._add(item, held_by(own) or _inherited(holds, name, key), depth + 1, own)
        elif isinstance(value, list):
            for before, item in zip([None, *value], value, strict=False):
                self._add(item, holds or _announced(before, len(value)), depth + 1, name)
        elif _is_text(value):
            if holds:
                self.holds[len(self.pieces)] = holds
            self.pieces.append(str(value))


def _inherited(holds: Holds | None, parent: str, key: str) -> Holds | None:
    """What a field holds by being inside one such as `credentials` or `api_keys`."""
    if holds in (None, Holds.GENERATED) or DESCRIBES.search(key):
        return None
    if holds in (Holds.PASSWORD, Holds.KEY):
        is_the_secret = parent.lower().endswith("s") or held_by(f"{parent} {key}")
        return holds if is_the_secret else Holds.TOKEN
    return Holds.TOKEN if holds is Holds.TOKEN else Holds.RANDOM


def _announced(before: Any, length: int) -> Holds | None:
    """What an item holds by following a flag in a command line, or a name in a pair."""
    if not isinstance(before, str) or len(before) > 60 or not (holds := held_by(before)):
        return None
    if before.startswith("--"):
        return holds
    # `["password", "email"]` only lists names, so the value has to look like a secret.
    return None if length > 2 else Holds.TOKEN if holds in (Holds.PASSWORD, Holds.KEY) else holds


def refilled(value: Any, changes: Iterator[str | None], depth: int = 0) -> Any:
    """Walks as `Texts` does. `changes` has each piece's new text, or None to keep it."""
    inner = _opened(value, depth)
    if isinstance(inner, dict):
        new: Any = {}
        for key, item in inner.items():
            name = next(changes) or key
            new[name] = refilled(item, changes, depth + 1)
    elif isinstance(inner, list):
        new = [refilled(item, changes, depth + 1) for item in inner]
    else:
        return (next(changes) or value) if _is_text(value) else value
    if inner is value:
        return new
    return value if as_text(new) == as_text(inner) else as_text(new)


def starts_of(pieces: Iterable[bytes]) -> list[int]:
    """Where each piece starts once they are joined by line breaks."""
    return list(accumulate((len(piece) + 1 for piece in pieces), initial=0))


def _opened(value: Any, depth: int) -> Any:
    """JSON inside a text, such as a tool call's arguments, is masked as JSON and so stays valid."""
    return parsed(value) if depth < MAX_DEPTH else value


def _is_text(value: Any) -> bool:
    return type(value) in (str, int)
