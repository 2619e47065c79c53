"""Constants, and the small notations inside quoted text: times, durations and patterns."""

import math
import re
from datetime import UTC, datetime, timedelta

import pyarrow as pa
import pyarrow.compute as pc

from collector.query.language.syntax import MisuseError
from collector.query.language.tree import NONE, Constant, Type

ID_PATTERNS = {Type.SPAN_ID: "[0-9a-f]{16}", Type.TRACE_ID: "[0-9a-f]{32}"}

_EPOCH = datetime.fromtimestamp(0, UTC)
_SURROGATE = re.compile("[\ud800-\udfff]")
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_DURATION = re.compile(r" ?([0-9]{1,9}(?:\.[0-9]{1,9})?) ?([smhdw])")


def constant(value: object) -> Constant:
    match value:
        case None:
            return NONE
        case bool():
            return Constant(Type.BOOLEAN, value)
        case str():
            return Constant(Type.TEXT, valid_text(value))
        case int() if abs(value) < 10**30:
            return Constant(Type.INTEGER, value)
        case float() if math.isfinite(value):
            return Constant(Type.REAL, value)
        case int() | float():
            raise MisuseError("This number is out of range.", "Use a smaller one.")
        case datetime():
            return Constant(Type.TIME, _nanoseconds(value))
    raise MisuseError(
        "This kind of value cannot be part of a filter.",
        "Use quoted text, a number, True, False or None.",
    )


def valid_text(text: str) -> str:
    if not text.isascii() and _SURROGATE.search(text):
        raise MisuseError(
            "This text holds half of a surrogate pair.", "Write the character itself."
        )
    return text


def time_constant(text: str) -> Constant:
    hint = "Write a time such as '2026-01-31T09:00:00Z', or ago('24h')."
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise MisuseError(f"{text!r} is not a time.", hint) from None
    if moment.tzinfo is None:
        raise MisuseError(f"{text!r} does not say which time zone it is in.", hint)
    beyond_microseconds = re.search(r"[.,][0-9]{6}([0-9]{1,3})", text)
    rest = int(beyond_microseconds[1].ljust(3, "0")) if beyond_microseconds else 0
    return Constant(Type.TIME, _nanoseconds(moment) + rest)


def _nanoseconds(moment: datetime) -> int:
    return (moment - _EPOCH) // timedelta(microseconds=1) * 1000


def duration_ns(text: str) -> int:
    if not text or _DURATION.sub("", text):
        hint = "Give a number and one of s, m, h, d and w, such as '24h' or '1h30m'."
        raise MisuseError(f"{text!r} is not a duration.", hint)
    return sum(
        round(float(count) * _SECONDS[unit] * 1e9) for count, unit in _DURATION.findall(text)
    )


def valid_pattern(pattern: str) -> str:
    """Arrow has the same engine as the stores: RE2, whose time is linear in the text."""
    try:
        pc.match_substring_regex(pa.array([""]), pattern)
    except pa.ArrowInvalid as error:
        hint = "Patterns use RE2's syntax, which has no look-around and no back-references."
        raise MisuseError(f"{error}.", hint) from None
    return pattern


def search_pattern(needle: str) -> str:
    """A pattern that finds `needle` in any case, as it is or as JSON would escape it."""
    unfolded = needle.translate(_UNFOLD)
    return "(?i)" + "".join(map(_with_ligatures, _LETTER_GROUPS.findall(unfolded)))


# Letters that Unicode's full case folding turns into several, which RE2 does not do.
_LIGATURES = {letter.casefold(): letter for letter in "ßﬀﬁﬂﬃﬄ"}
_UNFOLD = str.maketrans({letter: letter.casefold() for letter in "ẞßﬀﬁﬂﬃﬄ"})
_LETTER_GROUPS = re.compile("(?ai)s{2,4}|ff?[il]|ff|(?s:.)")

_SHORT_ESCAPES = {'"': '"', "/": "/", "\\": r"\\", "\n": "n", "\r": "r", "\t": "t"}


def _with_ligatures(letters: str) -> str:
    if len(letters) < 2:
        return "".join(map(_with_escapes, letters))
    options = [
        _with_escapes(single) + _with_ligatures(letters[len(start) :])
        for start, single in {letters[0].lower(): letters[0], **_LIGATURES}.items()
        if letters.lower().startswith(start)
    ]
    return f"(?:{'|'.join(options)})"


def _with_escapes(character: str) -> str:
    if character == " " or (character.isascii() and character.isalnum()):
        return character
    spellings = [rf"\x{{{ord(character):x}}}"]
    cases = {character, character.lower(), character.upper()}
    for case in sorted(case for case in cases if len(case) == 1):
        units = case.encode("utf-16-be").hex(" ", 2).split()
        # JSON inside JSON doubles the backslashes.
        spellings.append("".join(rf"\\+u{unit}" for unit in units))
    if character in _SHORT_ESCAPES:
        spellings.append(rf"\\+{_SHORT_ESCAPES[character]}")
    return f"(?:{'|'.join(spellings)})"
