"""Every error that Spanmill reports on purpose. Each transport maps these to statuses once.

SpanmillError
├── InvalidInputError       the request is wrong, and would be wrong again
│   └── FilterError         with the place in the filter and a hint
├── NotFoundError
├── ConflictError
├── TooLargeError           past a stated limit
├── UnsupportedMediaError
├── UnauthenticatedError
├── ForbiddenError
└── UnavailableError        the only retryable one: a full disk, a store that is away
    └── OverloadedError
"""

import difflib
from collections.abc import Iterable


class SpanmillError(Exception):
    """The base of every error that Spanmill reports on purpose.

    Its message is written for the user: it names the cause and what to do.
    """


class InvalidInputError(SpanmillError):
    pass


class FilterError(InvalidInputError):
    """A filter is invalid. `text[start:end]` is the offending part, counted in code points."""

    def __init__(self, message: str, text: str, start: int, end: int, hint: str = "") -> None:
        super().__init__(message)
        self.text, self.start, self.end, self.hint = text, start, end, hint


class NotFoundError(SpanmillError):
    pass


class ConflictError(SpanmillError):
    pass


class TooLargeError(SpanmillError):
    pass


class UnsupportedMediaError(SpanmillError):
    pass


class UnauthenticatedError(SpanmillError):
    pass


class ForbiddenError(SpanmillError):
    pass


class UnavailableError(SpanmillError):
    pass


class OverloadedError(UnavailableError):
    pass


def nearest(name: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    """The known name that `name` is most likely a mistyping of."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    matches = difflib.get_close_matches(name.casefold(), by_folded, n=1, cutoff=cutoff)
    return by_folded[matches[0]] if matches else None


def not_found(noun: str, name: str, known: Iterable[str] = ()) -> NotFoundError:
    match = nearest(name, known)
    hint = f" Did you mean {match!r}?" if match else ""
    return NotFoundError(f"There is no {noun} {name!r}.{hint}")
