"""Names each group of questions by the phrases that set it apart from the others."""

import math
import re
from collections import Counter
from collections.abc import Sequence

Phrase = tuple[str, ...]

_CLAUSE = re.compile(r"[^.,;:!?()\n]+")
_WORD = re.compile(r"\w+(?:['’]\w+)?")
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
_QUESTIONS_READ = 60
_LONGEST_PHRASE = 3


def name_groups(groups: Sequence[Sequence[str]]) -> list[str]:
    """A name of its own for each group. A group lists its most typical questions first."""
    counts = [
        Counter(phrase for text in texts[:_QUESTIONS_READ] for phrase in _phrases(text))
        for texts in groups
    ]
    shares = [
        {phrase: count / len(texts[:_QUESTIONS_READ]) for phrase, count in counted.items()}
        for texts, counted in zip(groups, counts, strict=True)
    ]
    spread: dict[Phrase, float] = {}
    for group in shares:
        for phrase, share in group.items():
            spread[phrase] = spread.get(phrase, 0) + share

    names: dict[str, None] = {}
    for texts, group in zip(groups, shares, strict=True):
        scores = {
            phrase: share
            * math.log(1 + len(groups) / spread[phrase])
            * len(_key_words(phrase)) ** 0.8
            for phrase, share in group.items()
        }
        name = _name(sorted(scores, key=scores.__getitem__, reverse=True)[:30], group, names)
        name = name or _shortened(texts[0])
        names[f"{name} ({len(names) + 1})" if name in names else name] = None
    return list(names)


def _name(ranked: list[Phrase], shares: dict[Phrase, float], taken: dict[str, None]) -> str:
    """The best phrase, and more while it is a single word or another group has that name."""
    chosen: list[Phrase] = []
    name = ""
    for phrase in ranked:
        said = {word[:4] for earlier in chosen for word in earlier}
        if said & {word[:4] for word in _key_words(phrase)}:
            continue
        is_typical = not chosen or shares[phrase] >= (0.1 if len(said) == 1 else 0.25)
        if name and name not in taken and (len(said) > 2 or len(chosen) > 1 or not is_typical):
            break
        chosen.append(phrase)
        name = ", ".join(map(" ".join, chosen)).capitalize()
    return name


def _phrases(text: str) -> dict[Phrase, None]:
    """In the order of the text, so that ties fall the same way each time."""
    found: dict[Phrase, None] = {}
    for clause in _CLAUSE.findall(text[:300].lower().replace("’", "'")):
        words = _WORD.findall(clause)
        useful = [word not in _FILLER and word.isalpha() and len(word) > 1 for word in words]
        for start in range(len(words)):
            for end in range(start, min(start + _LONGEST_PHRASE, len(words))):
                if not useful[start] or not (useful[end] or words[end] in _FILLER):
                    break
                if useful[end]:
                    found[tuple(words[start : end + 1])] = None
    return found


def _key_words(phrase: Phrase) -> list[str]:
    return [word for word in phrase if word not in _FILLER]


def _shortened(text: str) -> str:
    line = " ".join(text.split())
    return line if len(line) <= 40 else f"{line[:39]}…"
