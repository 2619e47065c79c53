"""Checking, encoding and comparing what examples hold."""

import hashlib
import re
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime, timedelta
from typing import Any

import msgspec

from collector.errors import InvalidInputError
from collector.json_size import has_more_values
from curation.contract.datasets import ReviewState
from curation.datasets.model import REVIEWED, Content

MAX_DEPTH = 100
MAX_NAME_LENGTH = 500

_LONG_TEXT = 2**20
_MOST_VALUES = 1_000_000
_SPACE = re.compile(r"\s")
_UNFIT_FOR_NAMES = re.compile(r"[\x00-\x1f\x7f\ud800-\udfff]")


def _encodable(value: Any) -> Any:
    """Arrow gives times with nanoseconds as pandas' subclasses of the standard types."""
    if isinstance(value, datetime | timedelta):
        return value.isoformat()  # type: ignore[union-attr]
    raise TypeError(f"{type(value).__name__} is not a JSON type")


_encode = msgspec.json.Encoder(enc_hook=_encodable, decimal_format="number").encode
_encode_sorted = msgspec.json.Encoder(
    enc_hook=_encodable, decimal_format="number", order="sorted"
).encode


def new_content(
    input: Mapping[str, Any],
    output: Mapping[str, Any],
    metadata: Mapping[str, Any],
    *,
    key: str | None = None,
    splits: Iterable[str] = (),
    review: ReviewState | None = None,
) -> Content:
    """Check and encode an example. Raises `InvalidInputError` if it could not be read back."""
    input_json = json_text(input)
    return Content(
        key if key is None else checked_name("example id", key),
        input_hash(input),
        review,
        checked_splits(splits) if splits else (),
        input_json,
        json_text(output),
        json_text(metadata),
    )


def json_text(value: Any) -> str:
    """Encode a value as valid JSON: NaN becomes null, times ISO 8601 and bytes base64."""
    try:
        encoded = _encode(value)
    except RecursionError:
        raise _too_deep() from None
    except (TypeError, ValueError) as error:
        raise InvalidInputError(f"A value cannot be stored as JSON: {error}.") from error
    # `replace` is three times as quick as `count`.
    brackets = len(encoded) - len(encoded.replace(b"{", b"").replace(b"[", b""))
    if brackets > MAX_DEPTH and _deeper_than(MAX_DEPTH, value):
        raise _too_deep()
    return encoded.decode()


def input_hash(input: Any) -> str:
    """Hash an input, ignoring whitespace and key order, also inside JSON strings."""
    return normalised_hash(input, single_spaced)


def normalised_hash(
    value: Any,
    plain_text: Callable[[str], str],
    plain_member: Callable[[str, Any], Any] | None = None,
) -> str:
    """A hash of the value with each text, and each member of an object or array, made plain."""

    def normalised(value: Any, depth: int) -> Any:
        if isinstance(value, str):
            opened = _opened(value, depth)
            return plain_text(value) if opened is value else normalised(opened, depth)
        if isinstance(value, dict):
            if plain_member:
                value = {key: plain_member(str(key), item) for key, item in value.items()}
            return {str(key): normalised(item, depth - 1) for key, item in value.items()}
        if isinstance(value, list | tuple):
            if plain_member:
                value = [plain_member("", item) for item in value]
            return [normalised(item, depth - 1) for item in value]
        return value

    return hashlib.sha256(_encode_sorted(normalised(value, MAX_DEPTH))).hexdigest()[:24]


def canonical(json: str) -> bytes:
    """Sort JSON's keys so that it can be compared. Unlike `==` on values, 1 is not true."""
    return _encode_sorted(msgspec.json.decode(json))


def is_blank(value: Any) -> bool:
    """Whether nothing was filled in. An empty list, 0 and false are answers."""
    if isinstance(value, dict):
        return all(map(is_blank, value.values()))
    return value is None or (isinstance(value, str) and not value.strip())


def checked_name(noun: str, name: str) -> str:
    if not name.strip():
        raise InvalidInputError(f"The {noun} is blank.")
    if len(name) > MAX_NAME_LENGTH:
        raise InvalidInputError(f"The {noun} is longer than {MAX_NAME_LENGTH} characters.")
    if _UNFIT_FOR_NAMES.search(name):
        raise InvalidInputError(f"The {noun} {name!r} holds a control character.")
    return name


def checked_splits(names: Iterable[str]) -> tuple[str, ...]:
    splits = {checked_name("split name", name) for name in names}
    if REVIEWED in splits:
        raise InvalidInputError(
            f"The split {REVIEWED!r} is built in: it holds every example that needs no review. "
            "Choose another name."
        )
    return tuple(sorted(splits))


def _opened(text: str, depth: int) -> Any:
    """The object or array that a text spells, else the text. Stored hashes depend on this."""
    bare = text.strip()
    if bare[:1] + bare[-1:] not in ("{}", "[]"):
        return text
    if len(bare) > _MOST_VALUES and has_more_values(bare.encode(), _MOST_VALUES):
        return text
    try:
        parsed = msgspec.json.decode(text)
    except (msgspec.DecodeError, RecursionError):
        return text
    return text if _deeper_than(depth, parsed) else parsed


def single_spaced(text: str) -> str:
    """A long text is done in halves, since a list of all its words takes 20 times its size."""
    if "  " not in text and text.isprintable():  # which no whitespace but the space is
        return text.strip()
    if len(text) < _LONG_TEXT or not (gap := _SPACE.search(text, len(text) // 2)):
        return " ".join(text.split())
    halves = single_spaced(text[: gap.start()]), single_spaced(text[gap.end() :])
    return " ".join(filter(None, halves))


def _deeper_than(depth: int, value: Any) -> bool:
    if not isinstance(value, dict | list | tuple):
        return False
    items = value.values() if isinstance(value, dict) else value
    return depth <= 0 or any(_deeper_than(depth - 1, item) for item in items)


def _too_deep() -> InvalidInputError:
    return InvalidInputError(f"A value is nested more than {MAX_DEPTH} levels deep.")
