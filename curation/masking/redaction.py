"""Replaces secrets and personal data with placeholders, in everything that an example copies.

One quick pass over a batch's JSON finds the few examples that may hold something. Only those are
taken apart and searched text by text.
"""

import hmac
import re
import time
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, islice
from typing import Any, NamedTuple

import msgspec
import numpy as np

from collector.errors import InvalidInputError
from collector.model.json_text import MAX_DEPTH, parsed
from curation.masking.detectors import SECRET, Detector, compiled, provider_keys

_UNICODE_ESCAPE = re.compile(rb"\\u[0-9a-fA-F]{4}")
_USER_PATTERN_SECONDS, _USER_PATTERN_SECONDS_PER_KB = 2.0, 0.001
_MOST_ECHOED_SECRETS = 50


class _Hit(NamedTuple):
    start: int
    end: int
    kind: str
    identity: str


class _Page:
    """A value's texts, each on lines of its own, so that one search covers them all.

    A colon stands between a key and its text, since some secrets are known only by their name.
    """

    def __init__(self, value: Any) -> None:
        self.pieces: list[bytes] = []
        self._lay_out(value, 0)
        self.text = b"\n".join(self.pieces)
        self.starts = _starts(self.pieces)

    def _lay_out(self, value: Any, depth: int) -> None:
        value = _opened(value, depth)
        if isinstance(value, dict):
            for key, item in value.items():
                self.pieces += (key.encode(), b":" if _is_text(item) else b"")
                self._lay_out(item, depth + 1)
        elif isinstance(value, list):
            for item in value:
                self._lay_out(item, depth + 1)
        elif _is_text(value):
            self.pieces.append(str(value).encode())

    def place(self, offset: int) -> tuple[int, int]:
        """The number of the piece at an offset, and where that piece ends."""
        number = bisect_right(self.starts, offset) - 1
        return number, self.starts[number + 1] - 1


def _refilled(value: Any, changes: Iterator[str | None], depth: int = 0) -> Any:
    """Walks as `_Page` does. `changes` has each piece's new text, or None to keep it."""
    inner = _opened(value, depth)
    if isinstance(inner, dict):
        new: Any = {}
        for key, item in inner.items():
            name, _colon = next(changes) or key, next(changes)
            new[name] = _refilled(item, changes, depth + 1)
    elif isinstance(inner, list):
        new = [_refilled(item, changes, depth + 1) for item in inner]
    else:
        return (next(changes) or value) if _is_text(value) else value
    if inner is value:
        return new
    return value if new == inner else msgspec.json.encode(new).decode()


def _opened(value: Any, depth: int) -> Any:
    """JSON inside a text, such as a tool call's arguments, is masked as JSON and so stays valid."""
    may_be_json = isinstance(value, str) and value[:1] in ("{", "[") and depth < MAX_DEPTH
    return parsed(value) if may_be_json else value


def _is_text(value: Any) -> bool:
    return type(value) in (str, int)


def _starts(pieces: Iterable[bytes]) -> list[int]:
    return list(accumulate((len(piece) + 1 for piece in pieces), initial=0))


def _without_escapes(text: bytes) -> bytes:
    """Of the same length. Left in, the `n` of an escaped line break would hide a word's start."""
    data = np.frombuffer(text, np.uint8).copy()
    slashes = np.flatnonzero(data[:-1] == ord("\\"))
    escaped = data[slashes + 1]
    if ord("u") in escaped:
        data = np.frombuffer(_UNICODE_ESCAPE.sub(b" " * 6, text), np.uint8).copy()
    for letter, meaning in zip(b"nrt", b"\n  ", strict=True):
        data[slashes[escaped == letter] + 1] = meaning
    data[(data == ord("\\")) | (data == 0)] = ord(" ")
    return data.tobytes()


class Redactor:
    """With `key` unchanged, a value always gets the same placeholder, and no other value does."""

    def __init__(self, key: bytes, built_in: Sequence[Detector], own: Sequence[Detector]) -> None:
        self._key, self._built_in, self._own = key, built_in, own
        self._spare_seconds = _USER_PATTERN_SECONDS

    def suspects(self, documents: Sequence[bytes]) -> set[int]:
        """The places of the JSON documents in which `mask` may find something."""
        if self._own:  # They are written for the text itself, and might miss it in JSON.
            return set(range(len(documents)))
        if not self._built_in or not documents:
            return set()
        text, starts = _without_escapes(b"\n".join(documents)), _starts(documents)
        found: set[int] = set()
        for start, end in provider_keys(text):
            found.update(range(bisect_right(starts, start) - 1, bisect_right(starts, end - 1)))
        anything = compiled("|".join(f"(?:{detector.pattern})" for detector in self._built_in))
        offset = 0
        while offset < len(text) and (match := anything.search(text, offset)):
            number = bisect_right(starts, match.start()) - 1
            found.add(number)
            offset = starts[number + 1]
        return found

    def mask(self, value: Any) -> tuple[Any, Counter[str]]:
        """The masked value, and how many of each kind were replaced."""
        page = _Page(value)
        by_piece: dict[int, list[_Hit]] = {}
        for hit in sorted(self._hits(page), key=lambda hit: (hit.start, -hit.end)):
            number, piece_end = page.place(hit.start)
            hits, end = by_piece.setdefault(number, []), min(hit.end, piece_end)
            if hits and hit.start < hits[-1].end:
                hits[-1] = hits[-1]._replace(end=max(end, hits[-1].end))
            elif hit.start < end:
                hits.append(hit._replace(end=end))
        counts = Counter(hit.kind for hits in by_piece.values() for hit in hits)
        if not counts:
            return value, counts
        changes: list[str | None] = [None] * len(page.pieces)
        for number, hits in by_piece.items():
            changes[number] = self._rewritten(page, number, hits)
        return _refilled(value, iter(changes)), counts

    def _hits(self, page: _Page) -> list[_Hit]:
        hits: list[_Hit] = []
        if self._built_in:
            text = _without_escapes(page.text)
            for detector in self._built_in:
                hits += _matches(detector, text, page)
            for start, end in provider_keys(text):
                hits.append(_Hit(start, end, SECRET, text[start:end].decode(errors="replace")))
            hits += _echoes(hits, page.text)
        return hits + self._own_hits(page) if self._own else hits

    def _own_hits(self, page: _Page) -> list[_Hit]:
        """One search is linear, but a pattern such as `a.*b|a` starts a long one at each byte."""
        hits = []
        allowance = _USER_PATTERN_SECONDS_PER_KB * (1 + len(page.text) / 1000)
        deadline = time.thread_time() + self._spare_seconds + allowance
        for detector in self._own:
            for hit in _matches(detector, page.text, page):
                hits.append(hit)
                if time.thread_time() > deadline:
                    raise InvalidInputError(
                        f"The pattern {detector.kind!r} is too slow. Make it more specific."
                    )
        self._spare_seconds = min(deadline - time.thread_time(), _USER_PATTERN_SECONDS)
        return hits

    def _rewritten(self, page: _Page, number: int, hits: list[_Hit]) -> str:
        parts, offset = [], page.starts[number]
        for hit in hits:
            tag = hmac.digest(self._key, hit.identity.encode(), "sha256").hex()[:10]
            parts += [page.text[offset : hit.start], f"<{hit.kind.upper()}_{tag}>".encode()]
            offset = hit.end
        parts.append(page.text[offset : page.starts[number + 1] - 1])
        return b"".join(parts).decode(errors="replace")


def _matches(detector: Detector, text: bytes, page: _Page) -> Iterator[_Hit]:
    pattern, offset, limit = compiled(detector.pattern), 0, len(text)
    while offset < len(text):
        match = pattern.search(text, offset, limit)
        if not match:
            offset, limit = limit + 1, len(text)
            continue
        start, end = match.span(1 if pattern.groups and match.start(1) >= 0 else 0)
        _, piece_end = page.place(start)
        if end > piece_end:  # It ran on into the next text. Look again within this one.
            offset, limit = match.start(), piece_end
            continue
        # A match with no value gives an empty hit, so that the caller still checks its clock.
        for first, last, identity in detector.values(text[start:end]) or [(0, 0, "")]:
            yield _Hit(start + first, start + last, detector.kind, identity)
        offset = max(match.end(), match.start() + 1)


def _echoes(hits: list[_Hit], text: bytes) -> list[_Hit]:
    """A secret that is known by its context is also masked where it is repeated without one."""
    secrets = {text[h.start : h.end]: h for h in hits if h.kind == SECRET and h.end - h.start >= 12}
    echoes = []
    for secret, hit in islice(secrets.items(), _MOST_ECHOED_SECRETS):
        end = 0
        while (start := text.find(secret, end)) >= 0:
            end = start + len(secret)
            echoes.append(hit._replace(start=start, end=end))
    return echoes
