"""Decides when two spans are duplicates, and so make one example.

`input_hash` ignores all whitespace. It finds the examples that may be the same, and it decides
splits. The same example also needs the same lines and indentation, and the same thing called.
"""

import hashlib
import re
import unicodedata
from collections.abc import Callable, Mapping
from itertools import product
from typing import Any

from collector.model.chat.records import as_chat_input
from collector.model.chat.turn import TURN_KINDS
from collector.model.fingerprint import error_pattern
from curation.datasets.content import normalised_hash, single_spaced
from curation.datasets.model import Content

_Variant = tuple[str | None, str | None]
"""What was called, and the input's layout. None fits any."""

_ID_KEY = re.compile(r"(?:^|_)id$|[a-z]I[dD]$")
_EMAIL = re.compile(r"(?<![a-z0-9_.+-])[a-z0-9_.+-]*+@[a-z0-9_.-]+")
_WORD_WITH_DIGIT = re.compile(r"(?<![a-z0-9_-])[a-z_-]*+[0-9][a-z0-9_-]*")
_NO_ID = re.compile(
    r"[a-z]{2,4}\d|\d[a-z]{2,4}|\d+(?:-[a-z]{3,})+|(?:[a-z]{3,}-){2,}\d+|(?:[a-z]{3,}_){2,}\d\d?"
)
"""Terms such as mp3, 2FA, 5-minute, non-refundable-2024 and cancel_order_5."""
_PLAIN_NAME = re.compile(r"[a-z]+(?:[_-][a-z]+)*")
"""The value of `tool_id` or `plan_id` often says something."""
_SIGN_AS_WORD = re.compile(r"!(?==)|(?<=\b[a-z])#(?! ?\w*\d)|(?<=\d)\*(?=\d)|(?<=\d )[*/](?= \d)")
"""What Unicode calls punctuation, but says something: x != 1, C#, 2 * 3."""
_NUMBERS = re.compile(r"\d+(?: \d+)*")


def callee(metadata: Mapping[str, Any]) -> str | None:
    """What was called. None if the metadata does not say, as for an uploaded row.

    All model calls count as one, since a dataset is there to try other models on its inputs.
    """
    kind, name, tool = (metadata.get(key) for key in ("span_kind", "span_name", "tool_name"))
    if kind is None or name is None:
        return None
    return "LLM" if kind == "LLM" else repr((metadata.get("unit"), kind, name, tool))


def as_promoted_today(input: dict[str, Any], metadata: Mapping[str, Any]) -> dict[str, Any]:
    """The input in the chat shape, which an example from data format 1 may not have."""
    kind = metadata.get("span_kind")
    return as_chat_input(input, kind == "LLM") if kind in TURN_KINDS else input


def layout_hash(input: Any) -> str:
    """Of the lines and their indentation, which matter in code and YAML.

    It leaves the words to `input_hash`, so that masking them changes nothing.
    """
    return normalised_hash(input, _indentation, _without_number)


class EqualInputs:
    """Finds the examples that are the same as a new one, among those with its `input_hash`."""

    def __init__(self, by_hash: dict[str, list[int]]) -> None:
        self._unsorted = by_hash
        self._sorted: dict[str, dict[_Variant, list[int]]] = {}
        self._variants: dict[int, _Variant] = {}
        """By the `id` of a new content, which equal spans share."""

    def add(self, example_id: int, input_hash: str) -> None:
        self._unsorted.setdefault(input_hash, []).append(example_id)

    def find(self, new: Content, content_of: Callable[[int], Content]) -> list[int]:
        """Oldest first. Contents are decoded only when their hashes are equal, and only once."""
        digest = new.input_hash
        for example_id in self._unsorted.pop(digest, ()):
            variant = _variant(content_of(example_id), digest)
            self._sorted.setdefault(digest, {}).setdefault(variant, []).append(example_id)
        if not (stored := self._sorted.get(digest)):
            return []
        if id(new) not in self._variants:
            self._variants[id(new)] = _variant(new.whole(), digest)
        called, layout = self._variants[id(new)]
        fitting = product({called, None}, {layout, None})
        return sorted(example_id for variant in fitting for example_id in stored.get(variant, ()))


def failure_of(metadata: Mapping[str, Any]) -> str:
    """What went wrong, without the parts that vary from one case to the next. Blank if nothing."""
    cause, evidence = _part(metadata, "cause"), _part(metadata, "signal_evidence")
    errors = filter(None, (_part(metadata, "error"), _part(cause, "error")))
    parts = [f"{error.get('type')} {error_pattern(str(error.get('message')))}" for error in errors]
    for name, text in sorted(evidence.items()):
        if name != "exception":
            parts.append(f"{name} {error_pattern(str(text))}")
    return "\n".join([*parts, str(cause.get("span_name", ""))]) if parts else ""


def near_hash(input: Any) -> str:
    """Equal for inputs that differ only in ids, numbers, case and punctuation."""
    return normalised_hash(input, _wording, _without_number)


def near_key(content: Content) -> str:
    """Equal for near-duplicates that called the same thing and failed in the same way."""
    metadata = content.metadata
    parts = near_hash(content.input), callee(metadata), failure_of(metadata)
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:24]


def _variant(content: Content, input_hash: str) -> _Variant:
    # An input that was edited or erased can no longer be compared.
    is_original = content.input_hash == input_hash and content.input_json != "{}"
    metadata = content.metadata
    layout = layout_hash(as_promoted_today(content.input, metadata)) if is_original else None
    return callee(metadata), layout


def _part(record: Mapping[str, Any], key: str) -> Mapping[str, Any]:
    """People can edit metadata, so any key may hold anything."""
    found = record.get(key)
    return found if isinstance(found, dict) else {}


def _indentation(text: str) -> str:
    indents = [line[: len(line) - len(line.lstrip())] for line in text.splitlines() if line.strip()]
    return "\n".join(indents) if len(indents) > 1 else ""


class _Punctuation(dict[int, str]):
    """A table for `str.translate`. An apostrophe goes, and other punctuation becomes a space."""

    def __missing__(self, code: int) -> str:
        sign = chr(code)
        is_punctuation = unicodedata.category(sign).startswith("P")
        self[code] = "" if sign in "'’" else " " if is_punctuation else sign
        return self[code]


_PUNCTUATION = _Punctuation()


def _wording(text: str) -> str:
    folded = unicodedata.normalize("NFKC", text).casefold()
    masked = _SIGN_AS_WORD.sub(lambda sign: f" {unicodedata.name(sign[0])} ", folded)
    masked = _WORD_WITH_DIGIT.sub(_without_id, _EMAIL.sub(" 0 ", masked))
    words = _NUMBERS.sub("0", single_spaced(masked.translate(_PUNCTUATION)))
    indentation = _indentation(text)  # It has meaning in code and YAML.
    return words + indentation if indentation.strip("\n") else words


def _without_id(word: re.Match[str]) -> str:
    return word[0] if _NO_ID.fullmatch(word[0]) else " 0 "


def _without_number(key: str, value: Any) -> Any:
    is_id = isinstance(value, str) and _ID_KEY.search(key) and not _PLAIN_NAME.fullmatch(value)
    return "0" if is_id or type(value) in (int, float) else value
