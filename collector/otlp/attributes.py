"""The attributes of a whole batch of spans or events, in flat columns."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, count
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from collector.model.arrays import Indexes, decoded_utf8, owners_of, strings_from
from collector.model.values import Value, decode_attributes, encode_value
from collector.otlp.messages import text
from collector.otlp.nested import encode_array, encode_key_values

_SCALARS = {"string_value": "s", "int_value": "i", "double_value": "d", "bool_value": "b"}
_ENCODERS = {
    "array_value": encode_array,
    "kvlist_value": encode_key_values,
    "bytes_value": encode_value,
}
# The first two texts of every batch.
NO_TEXT, _EMPTY_TEXT = 0, 1


@dataclass(frozen=True)
class Attributes:
    """The attributes of a batch of spans or events, in flat columns.

    Attribute i belongs to row `owners[i]`, and is `keys[codes[i]]` = `texts[slots[i]]`.

    Dropping, adding and reordering touch only the numbers, so that long texts are not copied.
    """

    rows: int
    keys: list[str]
    texts: pa.Array
    owners: Indexes
    codes: Indexes
    slots: Indexes
    letters: NDArray[np.uint8]

    @classmethod
    def from_wire(cls, key_value_lists: pa.Array) -> Self:
        pairs = key_value_lists.flatten()
        raw_keys = pairs.field("key").dictionary_encode()
        # Repair can make two keys equal, so the codes are assigned after it.
        key_codes: dict[str, int] = {}
        recoded = [
            key_codes.setdefault(text(key), len(key_codes))
            for key in raw_keys.dictionary.to_pylist()
        ]
        codes = np.array(recoded, np.int64)[raw_keys.indices.to_numpy()]
        texts, slots, letters = _texts_of(pairs.field("value"))
        owners = owners_of(key_value_lists)
        kept = _last_of_each(owners * len(key_codes) + codes)
        columns = (owners[kept], codes[kept], slots[kept], letters[kept])
        return cls(len(key_value_lists), list(key_codes), texts, *columns)

    @cached_property
    def offsets(self) -> NDArray[np.int32]:
        return np.searchsorted(self.owners, np.arange(self.rows + 1)).astype(np.int32)

    def rows_with(self, chosen_keys: Sequence[bool]) -> Indexes:
        """The rows that have one of the chosen `keys`. A row may be named more than once."""
        return np.compress(np.array(chosen_keys, bool)[self.codes], self.owners)

    def slots_of(self, wanted: Sequence[str]) -> Indexes:
        """A table of text slots: a line for each wanted key, and a column for each row."""
        lines = self._lines(wanted)
        found = np.flatnonzero(lines >= 0)
        table = np.full((len(wanted), self.rows), NO_TEXT)
        table[lines[found], self.owners[found]] = self.slots[found]
        return table

    def as_dicts(self, rows: Indexes) -> list[dict[str, Value]]:
        """The typed attributes of some rows, which are given in ascending order."""
        chosen = np.flatnonzero(np.isin(self.owners, rows))
        keys = np.array(self.keys, object)[self.codes[chosen]].tolist()
        texts = self.texts.take(self.slots[chosen]).to_pylist()
        letters = self.letters[chosen].tobytes().decode()
        ends = np.cumsum(np.diff(self.offsets)[rows]).tolist()
        return [
            decode_attributes(keys[start:end], texts[start:end], letters[start:end])
            for start, end in zip([0, *ends], ends, strict=False)
        ]

    def with_derived(self, rows: Indexes, added: Sequence[Mapping[str, Value]]) -> "Attributes":
        """Append attributes, whose keys the rows must not have yet."""
        keys = list(chain.from_iterable(added))
        if not keys:
            return self
        key_codes = dict(zip(dict.fromkeys(self.keys + keys), count()))
        codes = np.fromiter(map(key_codes.__getitem__, keys), np.int64, len(keys))
        texts: list[Any] = list(chain.from_iterable(row.values() for row in added))
        capitals = np.full(len(texts), ord("S"), np.uint8)
        for place in [place for place, value in enumerate(texts) if type(value) is not str]:
            letter, texts[place] = encode_value(texts[place])
            capitals[place] = ord(letter.upper())
        owners = np.concatenate([self.owners, np.repeat(rows, list(map(len, added)))])
        order = np.argsort(owners, kind="stable")
        return Attributes(
            self.rows,
            list(key_codes),
            pa.concat_arrays([self.texts, pa.array(texts, pa.string())]),
            owners[order],
            np.concatenate([self.codes, codes])[order],
            np.concatenate([self.slots, len(self.texts) + np.arange(len(texts))])[order],
            np.concatenate([self.letters, capitals])[order],
        )

    def columns(self, kept_elsewhere: Collection[str] = ()) -> dict[str, pa.Array]:
        moved = (self._lines(list(kept_elsewhere)) >= 0) & (self.slots != NO_TEXT)
        values = self.texts.take(np.where(moved, _EMPTY_TEXT, self.slots))
        keys = pa.array(self.keys, pa.string()).take(self.codes)
        offsets = pa.array(self.offsets)
        return {
            "attribute_keys": pa.ListArray.from_arrays(offsets, keys),
            "attribute_values": pa.ListArray.from_arrays(offsets, values),
            "attribute_types": strings_from(self.offsets, self.letters),
        }

    def _lines(self, wanted: Sequence[str]) -> Indexes:
        """For each attribute, the place of its key in `wanted`, or -1."""
        places = {key: place for place, key in enumerate(wanted)}
        return np.array([places.get(key, -1) for key in self.keys], np.int64)[self.codes]


def _texts_of(any_values: pa.Array) -> tuple[pa.Array, Indexes, NDArray[np.uint8]]:
    parts = [strings_from(np.zeros(3, np.int32), b"", [False, True])]
    slots = np.full(len(any_values), NO_TEXT)
    letters = np.full(len(any_values), ord("n"), np.uint8)
    for kind, column in zip(any_values.type.names, any_values.flatten(), strict=True):
        if column.null_count == len(column) or kind not in _SCALARS | _ENCODERS:
            continue
        present = np.flatnonzero(column.is_valid().to_numpy(zero_copy_only=False))
        first_slot = sum(map(len, parts))
        if kind in _SCALARS:
            slots[present], letters[present] = first_slot + present, ord(_SCALARS[kind])
            parts.append(decoded_utf8(column))
            continue
        distinct = column.drop_null().dictionary_encode()
        encoded = map(_ENCODERS[kind], distinct.dictionary.to_pylist())
        distinct_letters, texts = zip(*encoded, strict=True)
        codes = distinct.indices.to_numpy()
        slots[present] = first_slot + codes
        letters[present] = np.frombuffer("".join(distinct_letters).encode(), np.uint8)[codes]
        parts.append(pa.array(texts, pa.string()))
    return pa.concat_arrays(parts), slots, letters


def _last_of_each(identities: Indexes) -> Indexes | slice:
    """OTLP leaves a repeated key undefined. As in the SDKs, the last value wins."""
    if np.diff(np.sort(identities)).all():
        return slice(None)
    _, from_end = np.unique(identities[::-1], return_index=True)
    return np.sort(len(identities) - 1 - from_end)
