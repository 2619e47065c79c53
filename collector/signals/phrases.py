"""Searches a text for many patterns at the cost of one linear scan.

Python's engine tries each alternative at each position, and RE2 has no look-around. So RE2 reads
the text once with a looser form of every pattern, and Python confirms the few that it names.
"""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import re2

_TOKEN = re.compile(r"\\.|\[(?:\\.|[^\]])+\]|\(\?<?[=!]|\{\d+,\d+\}|.", re.DOTALL)
# RE2's `\w` and `\s` know only ASCII.
_WIDER = {r"\w": r"\w[:^ascii:]", r"\s": r"\s\v[:^ascii:]"}
_MOST_MEMORY = 32 * 2**20
"""RE2 builds its states as texts need them, and starts again when they fill this."""


class Phrases:
    """Finds what `re` would find with these patterns as alternatives, each at a word's start."""

    def __init__(self, *patterns: str, ignore_case: bool = False) -> None:
        self.patterns = [f"(?i:{each})" if ignore_case else each for each in patterns]

    def may_be_in(self, text: str) -> bool:
        """False only if no pattern matches the text, or any part of it such as a sentence."""
        return bool(self._candidates(text))

    def search(self, text: str) -> re.Match[str] | None:
        matches = (self._exact[number].search(text) for number in self._candidates(text))
        return min(filter(None, matches), key=re.Match.start, default=None)

    def find_all(self, text: str) -> Iterator[re.Match[str]]:
        """Pattern by pattern, so matches may overlap."""
        for number in self._candidates(text):
            yield from self._exact[number].finditer(text)

    def _candidates(self, text: str) -> list[int]:
        return sorted(self._loose.Match(text.encode(errors="replace")) or ())

    @cached_property
    def _exact(self) -> list[re.Pattern[str]]:
        return [re.compile(rf"\b(?:{pattern})") for pattern in self.patterns]

    @cached_property
    def _loose(self) -> Any:
        options = re2.Options()
        options.max_mem = _MOST_MEMORY
        loose = re2.Set.SearchSet(options)
        for pattern in self.patterns:
            loose.Add(rf"\b(?:{_loosened(pattern)})")
        loose.Compile()
        return loose


def _loosened(pattern: str) -> str:
    """Without look-around, anchors or counts, it also matches a text in which a match is a part."""
    kept, depth_in_look_around = [], 0
    for token in _TOKEN.findall(pattern):
        if depth_in_look_around or token.startswith("(?"):
            depth_in_look_around += token.startswith("(") - (token == ")")
        elif token in _WIDER:
            kept.append(f"[{_WIDER[token]}]")
        elif token.startswith("[") and not token.startswith("[^"):
            kept.append(re.sub(r"\\.", lambda escape: _WIDER.get(escape[0], escape[0]), token))
        elif token.startswith("{") and token.endswith("}"):
            kept.append("*" if token.startswith("{0") else "+")
        elif token not in ("^", "$"):
            kept.append(token)
    return "".join(kept)
