"""Finds the messages that one template made, such as "No weather for …"."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from itertools import takewhile
from typing import NamedTuple

_TOKEN = re.compile(r"[ /=]|[^ /=]+")
# What follows these is the cause itself, as in "Error: …" and "Failed to …".
_OPENS_A_CAUSE = re.compile(
    r"(?:(?:error|exception|failed|failure|\d+)\W+|(?:failed|unable) to |not |n't )$", re.IGNORECASE
)
_WORD = re.compile(r"[^\W\d]{2,}")
_LEAST_FIXED_WORDS = 2


class Template(NamedTuple):
    start: str
    end: str
    messages: list[str]


def templates_of(messages: Collection[str], most_variants: int) -> Iterator[Template]:
    """Each start after which too many messages go different ways, with their shared end."""
    pending = [(0, [_TOKEN.findall(message) for message in messages])]
    while pending:
        depth, alike = pending.pop()
        if len(alike) <= most_variants:
            continue
        branches: dict[str, list[list[str]]] = defaultdict(list)
        for tokens in alike:
            if depth < len(tokens):
                branches[tokens[depth]].append(tokens)
        if len(branches) > most_variants:
            small = (branch for branch in branches.values() if len(branch) <= most_variants)
            rests = [tokens[depth:] for branch in small for tokens in branch]
            yield from _templates("".join(alike[0][:depth]), rests, most_variants)
        pending += [(depth + 1, branch) for branch in branches.values()]


def _templates(start: str, rests: list[list[str]], most_variants: int) -> Iterator[Template]:
    """Messages that also end alike come first: "Order … is closed" is not "Order … is unpaid"."""
    by_last_token: dict[str, list[list[str]]] = defaultdict(list)
    for rest in rests:
        by_last_token[rest[-1]].append(rest)
    families = [family for family in by_last_token.values() if len(family) > most_variants]
    others = [rest for rest in rests if len(by_last_token[rest[-1]]) <= most_variants]
    for family in (*families, others):
        if len(family) > most_variants and _is_specific(start, end := _shared_end(family)):
            yield Template(start, end, [start + "".join(rest) for rest in family])


def _shared_end(rests: list[list[str]]) -> str:
    from_the_end = zip(*(rest[:0:-1] for rest in rests), strict=False)
    shared = [tokens[0] for tokens in takewhile(lambda tokens: len(set(tokens)) == 1, from_the_end)]
    return "".join(reversed(shared))


def _is_specific(start: str, end: str) -> bool:
    """Whether the fixed part names one cause."""
    fixed = end if _OPENS_A_CAUSE.search(start) else f"{start} {end}"
    return len(_WORD.findall(fixed)) >= _LEAST_FIXED_WORDS
