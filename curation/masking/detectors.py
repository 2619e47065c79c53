"""A detector: an RE2 pattern, which runs in linear time, and a check of what it matched."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import re2

from collector.errors import InvalidInputError

Found = tuple[int, int, str]
"""Where a value starts and ends in a match, in bytes, and its canonical form.

The canonical form picks the placeholder, so two spellings of one phone number share one.
"""

Check = Callable[[str, str], list[Found]]
"""Gives the values in a match. Its second argument is the text just before the match."""


def whole(canonical: Callable[[str], str | None]) -> Check:
    """The check for a match that is one value, or none where `canonical` gives None."""
    return lambda match, _: [(0, len(match.encode()), form)] if (form := canonical(match)) else []


@dataclass(frozen=True)
class Detector:
    kind: str
    pattern: str
    """Its first group, or else the whole match, goes to `check`."""
    check: Check = whole(str)  # noqa: RUF009 - a function is safe to share


@lru_cache(maxsize=256)
def compiled(pattern: str) -> Any:
    options = re2.Options()
    options.log_errors = False
    return re2.compile(b"(?m)" + pattern.encode(), options)


def user_detector(name: str, pattern: str) -> Detector:
    try:
        matches_nothing = compiled(pattern).fullmatch(b"")
    except re2.error as error:
        cause = error.args[0].decode(errors="replace").replace("(?m)", "")
        raise InvalidInputError(
            f"The pattern {name!r} is not valid: {cause}. "
            "Patterns use RE2 syntax, which has no look-around and no back-references."
        ) from error
    if matches_nothing:
        raise InvalidInputError(f"The pattern {name!r} matches empty text. Use + in place of *.")
    return Detector(name, pattern)
