"""Replaces secrets and personal data with placeholders, in everything that an example copies.

One quick pass over a batch's JSON finds the few examples that may hold something. Only those are
taken apart and searched text by text.
"""

import hmac
import re
import time
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from collector.errors import InvalidInputError
from curation.masking.assignments import assigned_secrets
from curation.masking.cards import CLEAR_CARD
from curation.masking.detectors import Detector, compiled
from curation.masking.mentions import MENTION
from curation.masking.net_use import net_use_secrets
from curation.masking.personal import personal_data
from curation.masking.sentences import PLAIN_PASSWORDS
from curation.masking.shapes import SECRET, SHAPES, provider_keys
from curation.masking.tables import tabled_secrets
from curation.masking.texts import Texts, refilled, starts_of
from curation.masking.values import Range, secrets_in

_UNICODE_ESCAPE = re.compile(rb"\\u[0-9a-fA-F]{4}")
_ESCAPED_LETTERS = re.compile(rb"(?:\\u[0-9a-fA-F]{4})+")
_USER_PATTERN_SECONDS, _USER_PATTERN_SECONDS_PER_KB = 2.0, 0.001
_MOST_ECHOED_SECRETS = 50
_CONTEXT_BYTES = 40


class _Hit(NamedTuple):
    start: int
    end: int
    kind: str
    identity: str


def built_in_detectors(level: str, phone_regions: tuple[str, ...] = ()) -> tuple[Detector, ...]:
    """For the levels `secrets`, `pii` and `none`."""
    if level == "none":
        return ()
    personal = personal_data(phone_regions) if level == "pii" else (CLEAR_CARD,)
    return SHAPES + PLAIN_PASSWORDS + personal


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


def _unescaped(document: bytes) -> bytes:
    """With the letters that JSON inside a text has escaped, so that names in any script show."""
    if b"\\u" not in document:
        return document
    return _ESCAPED_LETTERS.sub(_letters, document.replace(b"\\\\u", b"\\u"))


def _letters(escapes: re.Match[bytes]) -> bytes:
    return escapes[0].decode("unicode_escape").encode(errors="replace")


class Redactor:
    """Replaces secrets and personal data with placeholders.

    With `key` unchanged, a value always gets the same placeholder, and no other value does.
    """

    def __init__(self, key: bytes, built_in: Sequence[Detector], own: Sequence[Detector]) -> None:
        self._key, self._built_in, self._own = key, built_in, own
        self._spare_seconds = _USER_PATTERN_SECONDS

    def suspects(self, documents: Sequence[bytes]) -> set[int]:
        """The places of the JSON documents in which `mask` may find something."""
        if self._own:  # They are written for the text itself, and might miss it in JSON.
            return set(range(len(documents)))
        if not self._built_in or not documents:
            return set()
        documents = [_unescaped(document) for document in documents]
        text, starts = _without_escapes(b"\n".join(documents)), starts_of(documents)
        found: set[int] = set()
        for start, end in provider_keys(text):
            found.update(range(bisect_right(starts, start) - 1, bisect_right(starts, end - 1)))
        patterns = [MENTION, *(detector.pattern for detector in self._built_in)]
        anything = compiled("|".join(f"(?:{pattern})" for pattern in patterns))
        offset = 0
        while offset < len(text) and (match := anything.search(text, offset)):
            number = bisect_right(starts, match.start()) - 1
            found.add(number)
            offset = starts[number + 1]
        return found

    def mask(self, value: Any) -> tuple[Any, Counter[str]]:
        """The masked value, and how many of each kind were replaced."""
        texts = Texts(value)
        by_piece: dict[int, list[_Hit]] = {}
        for hit in sorted(self._hits(texts), key=lambda hit: (hit.start, -hit.end)):
            number, piece_end = texts.place(hit.start)
            hits, end = by_piece.setdefault(number, []), min(hit.end, piece_end)
            if hits and hit.start < hits[-1].end:
                hits[-1] = hits[-1]._replace(end=max(end, hits[-1].end))
            elif hit.start < end:
                hits.append(hit._replace(end=end))
        counts = Counter(hit.kind for hits in by_piece.values() for hit in hits)
        if not counts:
            return value, counts
        changes: list[str | None] = [None] * len(texts.pieces)
        for number, hits in by_piece.items():
            changes[number] = self._rewritten(texts, number, hits)
        return refilled(value, iter(changes)), counts

    def _hits(self, texts: Texts) -> list[_Hit]:
        hits: list[_Hit] = []
        if self._built_in:
            text = _without_escapes(texts.joined)
            for detector in self._built_in:
                hits += _matches(detector, text, texts)
            for start, end in provider_keys(text):
                hits.append(_Hit(start, end, SECRET, text[start:end].decode(errors="replace")))
            hits += _named_secrets(texts, text)
            hits += list(_echoes(hits, texts.joined))
        return hits + self._own_hits(texts) if self._own else hits

    def _own_hits(self, texts: Texts) -> list[_Hit]:
        """One search is linear, but a pattern such as `a.*b|a` starts a long one at each byte."""
        hits = []
        allowance = _USER_PATTERN_SECONDS_PER_KB * (1 + len(texts.joined) / 1000)
        deadline = time.thread_time() + self._spare_seconds + allowance
        for detector in self._own:
            for hit in _matches(detector, texts.joined, texts):
                hits.append(hit)
                if time.thread_time() > deadline:
                    raise InvalidInputError(
                        f"The pattern {detector.kind!r} is too slow. Make it more specific."
                    )
        self._spare_seconds = min(deadline - time.thread_time(), _USER_PATTERN_SECONDS)
        return hits

    def _rewritten(self, texts: Texts, number: int, hits: list[_Hit]) -> str:
        parts, offset = [], texts.starts[number]
        for hit in hits:
            tag = hmac.digest(self._key, hit.identity.encode(), "sha256").hex()[:10]
            parts += [texts.joined[offset : hit.start], f"<{hit.kind.upper()}_{tag}>".encode()]
            offset = hit.end
        parts.append(texts.joined[offset : texts.starts[number + 1] - 1])
        return b"".join(parts).decode(errors="replace")


def _matches(detector: Detector, text: bytes, texts: Texts) -> Iterator[_Hit]:
    pattern, offset, limit = compiled(detector.pattern), 0, len(text)
    while offset < len(text):
        match = pattern.search(text, offset, limit)
        if not match:
            offset, limit = limit + 1, len(text)
            continue
        start, end = match.span(1 if pattern.groups and match.start(1) >= 0 else 0)
        _, piece_end = texts.place(start)
        if end > piece_end:  # It ran on into the next text. Look again within this one.
            offset, limit = match.start(), piece_end
            continue
        before = text[max(0, start - _CONTEXT_BYTES) : start].decode(errors="replace")
        values = detector.check(text[start:end].decode(errors="replace"), before)
        # A match with no value gives an empty hit, so that the caller still checks its clock.
        for first, last, identity in values or [(0, 0, "")]:
            yield _Hit(start + first, start + last, detector.kind, identity)
        offset = max(match.end(), match.start() + 1)


def _named_secrets(texts: Texts, searched: bytes) -> Iterator[_Hit]:
    """The secrets that are known by their field's name, or by a name in the text before them."""
    mentions, offset, numbers = compiled(MENTION), 0, set(texts.holds)
    while offset < len(texts.joined) and (mention := mentions.search(searched, offset)):
        number, offset = texts.place(mention.start())
        numbers.add(number)
    for number in numbers:
        piece, holds = texts.pieces[number], texts.holds.get(number)
        whole_field = secrets_in(piece, holds, literal=True) if holds else []
        at, offset = 0, texts.starts[number]
        for start, end in whole_field or _secrets_within(piece):
            offset += len(piece[at:start].encode())
            at, value = start, piece[start:end]
            yield _Hit(offset, offset + len(value.encode()), SECRET, value)


def _secrets_within(text: str) -> list[Range]:
    return sorted({*assigned_secrets(text), *tabled_secrets(text), *net_use_secrets(text)})


def _echoes(hits: list[_Hit], text: bytes) -> Iterator[_Hit]:
    """A secret that is known by its context is also masked where it is repeated without one."""
    secrets = {text[hit.start : hit.end]: hit for hit in hits if hit.kind == SECRET}
    for secret, hit in islice(secrets.items(), _MOST_ECHOED_SECRETS):
        pattern = re.escape(secret)
        if len(secret) < 12:  # A short one could be part of another word, or a word itself.
            if len(secret) < 6 or re.fullmatch(rb"[A-Za-z_ -]+", secret):
                continue
            pattern = rb"%b(?<![^\W_]%b)(?![^\W_])" % (pattern, pattern)
        for echo in re.finditer(pattern, text):
            yield hit._replace(start=echo.start(), end=echo.end())
