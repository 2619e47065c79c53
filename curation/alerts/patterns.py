"""Takes names and quoted prose out of a failure's pattern before it leaves the server.

A pattern keeps every plain word of its error message. Failure groups learn which of them are data
only from many messages, and an alert tells of the first.
"""

import re
from http import HTTPStatus

from collector.model.fingerprint import MASK

_MOST_WORDS = 16
_BEFORE_PROSE = re.compile(
    r"""(?<=[\w>'")][.!?])\ (?=\S)
    | \b(?:input|question|query|prompt|text|content|answer|reply|output|response|comment|note
        |user|customer|name|for|from|got|parse|parsing|json)[:=]\ ?(?=\S)
    | \b(?:said|says|wrote|asked|typed|replied|answered):?\ (?=\S)""",
    re.IGNORECASE | re.VERBOSE,
)
_PART = re.compile(r"<[^<> ]+>|[^\W\d]\w*(?:['\u2019-]\w+)*")
_STARTS_CLAUSE = re.compile(r"""(?:^\W*|(?::|\d|\]|\(|\ -)\ ?['"]?)$""")
# A clause's first word has a capital anyway. It passes unless a person could be its subject.
_PERSONS_VERBS = "has|had|is|was|does|did|can|cannot|could|and|from|said|says|wrote|asked|wants"
_GOES_ON = re.compile(rf" (?!(?:{_PERSONS_VERBS})\b)[a-z]| [A-Z]{{2}}| <| ?['\"]?:")
_TERMS = re.compile(
    "|".join([*(re.escape(s.phrase) for s in HTTPStatus), r"\b(?:\w+ )?(?:Error|Exception)\b"])
    + r"|\b(?:Errno|None|True|False|Request|Response|Connection|Server|Service|Database|File)\b"
    + r"|\b(?:Model|Tool|Input|Output|Value|Field|Key|Token|User|Order|Task|This|There|It)\b"
)
_RUN_OF_MASKS = re.compile(rf"{re.escape(MASK)}(?:,? {re.escape(MASK)})+")


def without_prose(pattern: str) -> str:
    """The start of the first sentence, up to where it repeats a text, and without proper names."""
    if prose := _BEFORE_PROSE.search(pattern):
        pattern = pattern[: prose.end()] + MASK
    if len(words := pattern.split(" ")) > _MOST_WORDS:
        pattern = " ".join([*words[:_MOST_WORDS], MASK])
    terms = [range(*term.span()) for term in _TERMS.finditer(pattern)]

    def masked(part: re.Match[str]) -> str:
        is_term = any(part.start() in term and part.end() - 1 in term for term in terms)
        return MASK if _may_be_name(part) and not is_term else part[0]

    return _RUN_OF_MASKS.sub(MASK, _PART.sub(masked, pattern))


def _may_be_name(part: re.Match[str]) -> bool:
    word, text = part[0], part.string
    if not word.isascii() and not word.islower():  # Some scripts have no capital letters.
        return True
    if word == text or not re.fullmatch(r"(?:Ma?c|[A-Z]')?[A-Z][a-z]+(?:['-]\w+)*", word):
        return False
    return not (_STARTS_CLAUSE.search(text[: part.start()]) and _GOES_ON.match(text, part.end()))
