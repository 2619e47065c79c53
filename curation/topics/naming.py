"""Names each group of questions after the short sentence that describes it best.

A sentence that someone wrote reads better than a list of key words, in any language.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from curation.topics.words import key_words

_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])")
_OPENING = re.compile(r"^(?:[\w']+ )?[\w']+, (?=\S+ \S+ \S)")
_QUESTIONS_READ = 60
_CHARACTERS_READ = 300
_LONGEST_NAME = 70


def name_groups(groups: Sequence[Mapping[str, int]]) -> list[str]:
    """A name of its own for each group of questions, which come with how often each was asked.

    A group lists its most typical questions first.
    """
    read = [
        {text[:_CHARACTERS_READ]: count for text, count in list(group.items())[:_QUESTIONS_READ]}
        for group in groups
    ]
    shares = [_word_shares(group) for group in read]
    spread: dict[str, float] = defaultdict(float)
    for group_shares in shares:
        for word, share in group_shares.items():
            spread[word] += share

    names: dict[str, None] = {}
    for group, group_shares in zip(read, shares, strict=True):
        rarity = {word: math.log(1 + len(groups) / spread[word]) for word in group_shares}
        ranked = _ranked_sentences(list(group), group_shares, rarity)
        unused = (name for name in map(_shortened, ranked) if name not in names)
        names[next(unused, f"{_shortened(ranked[0])} ({len(names) + 1})")] = None
    return list(names)


def _word_shares(group: Mapping[str, int]) -> dict[str, float]:
    """The share of the questions that has each word."""
    counts, total = Counter[str](), sum(group.values())
    for text, count in group.items():
        counts.update(dict.fromkeys(_stems(text), count))
    return {word: count / total for word, count in counts.items()}


def _ranked_sentences(
    texts: Sequence[str], shares: Mapping[str, float], rarity: Mapping[str, float]
) -> list[str]:
    """The best has the words that set the group apart, and little else."""
    scores: dict[str, float] = {}
    for place, text in enumerate(texts):
        for sentence in _SENTENCE_END.split(text):
            sentence = _without_opening(sentence)
            words = _stems(sentence)
            telling = sum(shares.get(word, 0) * rarity.get(word, 0) for word in words)
            stray = sum(1 - shares.get(word, 0) for word in words)
            length = 1 + max(len(sentence) - 30, 0) / 60
            score = telling / length / math.sqrt(2 + stray) / (1 + place / len(texts) / 2)
            if sentence:
                scores.setdefault(sentence, score)
    return sorted(scores, key=scores.__getitem__, reverse=True) or ["(blank)"]


def _stems(text: str) -> list[str]:
    return list(dict.fromkeys(word.removesuffix("s")[:6] for word in key_words(text)))


def _without_opening(sentence: str) -> str:
    """Without "Hi there," or "Yes,"."""
    found = _OPENING.match(sentence)
    return sentence[found.end() :] if found and not key_words(found[0]) else sentence


def _shortened(sentence: str) -> str:
    name = sentence.removesuffix(".") or sentence
    if len(name) > _LONGEST_NAME:
        cut = name[:_LONGEST_NAME]
        name = (cut.rpartition(" ")[0] if " " in cut[_LONGEST_NAME // 2 :] else cut[:-1]) + "…"
    return name[0].upper() + name[1:]
