"""The difference between two outputs, as pieces of text to show side by side."""

import difflib
import os.path
import re
from typing import Any, Literal

import msgspec

from curation.contract.comparisons import DiffPiece

_WORDS = re.compile(r"\w+ ?|\s+|. ?")
# Matching is quadratic at worst, so long texts are matched by line, and longer ones not at all.
_MOST_TOKENS = 1500


def piece(change: Literal["same", "removed", "added"], text: str) -> DiffPiece:
    return {"change": change, "text": text}


def comparable_text(output: Any) -> str:
    """JSON is spread over lines with its keys sorted, so that only real changes show."""
    if isinstance(output, str):
        return output
    return msgspec.json.format(msgspec.json.encode(output, order="sorted")).decode()


def diff(old: str, new: str) -> list[DiffPiece]:
    if old == new:
        return [piece("same", old)]
    head = _shared_words(old, new)
    old, new = old[len(head) :], new[len(head) :]
    tail = _shared_words(old[::-1], new[::-1])[::-1]
    old, new = old.removesuffix(tail), new.removesuffix(tail)
    before, after = _tokens(old, new)
    pieces = [piece("same", head)]
    for tag, *bounds in difflib.SequenceMatcher(None, before, after).get_opcodes():
        gone, come = "".join(before[bounds[0] : bounds[1]]), "".join(after[bounds[2] : bounds[3]])
        same = tag == "equal"
        pieces += [piece("same", gone)] if same else [piece("removed", gone), piece("added", come)]
    return [each for each in (*pieces, piece("same", tail)) if each["text"]]


def _shared_words(old: str, new: str) -> str:
    """The whole words that both texts start with."""
    shared = os.path.commonprefix([old, new])  # noqa: RUF071 (these are not paths)
    return shared[: max(map(shared.rfind, ' \n"')) + 1]


def _tokens(old: str, new: str) -> tuple[list[str], list[str]]:
    for split in (_WORDS.findall, lambda text: text.splitlines(keepends=True)):
        before, after = split(old), split(new)
        if max(len(before), len(after)) <= _MOST_TOKENS:
            return before, after
    return [old], [new]
