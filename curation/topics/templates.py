"""Finds questions that are one sentence about different things.

A model puts "Is my lamp under warranty?" nearer to "My lamp has not arrived" than to "Is my sofa
under warranty?". Taking each such sentence as one question makes the topics intents, not products.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from curation.topics.words import key_words

# Only after such a word, since a word that varies elsewhere is often the intent: "Cancel my order".
_THING = re.compile(r"\b(?:an?|the|my|our|your|this) (\w+)", re.IGNORECASE)
_LONGEST_QUESTION = 200
_FEWEST_THINGS = 5
_FEWEST_TEMPLATES = 3


def by_template(texts: Sequence[str]) -> list[list[int]]:
    """The places in `texts` of each template. Most texts fit none, and stand alone."""
    fillings: dict[tuple[str, str], dict[int, str]] = defaultdict(dict)
    for place, text in enumerate(texts):
        for found in _THING.finditer(text) if len(text) <= _LONGEST_QUESTION else ():
            fillings[text[: found.start(1)], text[found.end(1) :]][place] = found[1]
    # In "I have a question about my …", the thing is all the meaning that there is.
    templates = [
        things
        for (before, after), things in fillings.items()
        if len(things) >= _FEWEST_THINGS and len(key_words(before + after)) > 1
    ]
    uses = Counter(thing for things in templates for thing in things.values())
    first_alike: dict[int, int] = {}
    for things in templates:
        if sum(uses[thing] >= _FEWEST_TEMPLATES for thing in things.values()) >= _FEWEST_THINGS:
            first_alike |= dict.fromkeys(things, min(things))
    groups: dict[int, list[int]] = defaultdict(list)
    for place in range(len(texts)):
        groups[first_alike.get(place, place)].append(place)
    return list(groups.values())
