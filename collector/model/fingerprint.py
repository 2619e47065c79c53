"""Reduces an error message to what its repeats have in common."""

import re

# One mark for everything, because a hex id is now and then all digits.
MASK = "<*>"
MAX_PATTERN_LENGTH = 300
_MAX_MESSAGE_LENGTH = 4000

# An apostrophe inside a word neither opens nor closes a quotation. An attempt ends at the next mark
# that could open one, so the scan is linear.
_QUOTED = r"""
    (?<![\w\\])(?:b?'(?:[^'\\]|\\.|(?<=\w)'(?=\w))*+' | b?"(?:[^"\\]|\\.)*+")
    | `[^`]*+` | “[^“”]*+” | ‘[^‘’]*+’ | «[^«»]*+» | 「[^「」]*+」
"""
_PART = re.compile(
    rf"""
    (?P<key>(?<=[{{,])\ ?(?P<mark>["'])(?P<name>[A-Za-z_]++)(?P=mark):\ ?)(?P<value>{_QUOTED})?
    | (?P<quoted>{_QUOTED})
    | (?P<host>\bhttps?://[\w.-]++)[^\s'"<>)]*+
    | (?P<word>(?:(?<!\w)-)?[A-Za-z0-9_]++(?:(?:[-.@+]|(?<=\d)[:,/](?=\d))[A-Za-z0-9_]++)*+)
    """,
    re.VERBOSE,
)
_VARYING_WORD = re.compile(r"[\d@]|^[a-fA-F]{8,}$|[_-](?=[a-z]{0,12}[A-Z])[A-Za-z]{16}")
_RUN_OF_MASKS = re.compile(rf"{re.escape(MASK)}(?:,? {re.escape(MASK)})+")
# Model APIs put the cause in a JSON body. Masking these fields whole would merge unlike failures.
_TELLING_FIELDS = frozenset({"message", "msg", "detail", "error", "type", "code", "reason"})


def error_pattern(message: str) -> str:
    """The message with ids, numbers and quoted values masked. Ingest stores it."""
    if message.startswith("Traceback (most recent call last)"):
        lines = message[-_MAX_MESSAGE_LENGTH:].rstrip().splitlines()
        message = lines[-1]
    text = " ".join(message[:_MAX_MESSAGE_LENGTH].split())
    return _RUN_OF_MASKS.sub(MASK, _PART.sub(_masked, text))[:MAX_PATTERN_LENGTH]


def _masked(part: re.Match[str]) -> str:
    if word := part["word"]:
        return MASK if _VARYING_WORD.search(word) else word
    if host := part["host"]:
        return f"{host}/{MASK}"
    if part["quoted"]:
        return MASK
    key, value = part["key"], part["value"]
    if value and part["name"] in _TELLING_FIELDS:
        return f"{key}{value[0]}{_PART.sub(_masked, value[1:-1])}{value[-1]}"
    return key + MASK if value else key
