"""The words of a question that say what it is about."""

import re

_WORD = re.compile(r"[^\W\d_]+(?:'[^\W\d_]+)?")
# English only. In other languages, a word that most groups share is outweighed all the same.
_FILLER = frozenset(
    """
    a about after again all also am an and another any are aren't as at be because been before
    being but by can can't cannot could did didn't do does doesn't doing don't for from get gets
    getting give go going got had has hasn't have haven't having hello help here hey hi how i i'd
    i'll i'm i've if in into is isn't it it's its just know let like long me more much my need no
    not now of ok okay on one or our out please see should so some still sure take tell than thank
    thanks that that's the their them then there there's these they this to too tried trying us use
    very want was wasn't way we were what what's when where where's which who why will with won't
    would yes yet you your
    """.split()  # noqa: SIM905 - a list would take 130 lines
)


def key_words(text: str) -> list[str]:
    """In lower case and in order, each once."""
    words = _WORD.findall(text.lower().replace("’", "'"))
    return list(dict.fromkeys(word for word in words if word not in _FILLER))
