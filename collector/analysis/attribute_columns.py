"""Turns the attributes of many spans into columns, with one plan for each distinct list of keys."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from openinference.semconv import trace as conventions

from collector.model.attribute_tree import PathReader, holds_json, nest, split_on_dots
from collector.model.json_text import parsed
from collector.model.schema import TEXT_COLUMNS
from collector.model.values import DECODERS

Cells = dict[int, Any]
"""A column by row number. A missing value has no entry."""

_UNITS = frozenset(
    key
    for name, group in vars(conventions).items()
    if name.endswith("Attributes")
    for constant, key in vars(group).items()
    if constant.isupper()
)
_LONGEST_UNIT = max(key.count(".") for key in _UNITS) + 1
_LONGEST_CACHED_KEY = 256
# No UTF-8 text holds this byte.
_SEPARATOR = b"\xff"


def split_into_units(key: str) -> Sequence[str]:
    """Each OpenInference key stays one segment: `llm.input_messages`, `0`, `message.role`."""
    return _cached_units(key) if len(key) <= _LONGEST_CACHED_KEY else _units(key)


def _units(key: str) -> Sequence[str]:
    rest, units = split_on_dots(key), []
    while rest:
        prefixes = (".".join(rest[:length]) for length in range(_LONGEST_UNIT, 0, -1))
        unit = next((prefix for prefix in prefixes if prefix in _UNITS), rest[0])
        units.append(unit)
        rest = rest[unit.count(".") + 1 :]
        if holds_json(unit) or not (unit in _UNITS or unit.isdigit()):
            return units + rest
    return units


_cached_units = lru_cache(maxsize=2**14)(_units)


@dataclass
class _Layout:
    """The keys and types that some spans share."""

    keys: list[str]
    types: str

    @cached_property
    def skeleton(self) -> dict[str, Any] | None:
        """The tree with slot numbers for leaves. None when the values decide its shape."""
        pairs = list(zip(self.keys, self.types.lower(), strict=True))
        objects = tuple(f"{key}." for key, letter in pairs if letter in "jt" or holds_json(key))
        if any(key.startswith(objects) for key in self.keys):
            return None
        slots = {key: slot for slot, (key, letter) in enumerate(pairs) if letter != "n"}
        return nest(slots, split_into_units)


@lru_cache(maxsize=512)
def _layout(keys: bytes, types: str) -> _Layout:
    return _Layout([key.decode() for key in keys.split(_SEPARATOR)] if types else [], types)


class StoredAttributes:
    """Reads a table that has `attribute_keys`, `attribute_types` and the values asked for."""

    def __init__(self, rows: pa.Table) -> None:
        self._rows = rows
        self._text_columns: dict[str, list[str | None]] = {}
        keys = rows["attribute_keys"].cast(pa.list_(pa.binary()))
        joined = pc.binary_join(keys, _SEPARATOR).to_pylist()
        groups = defaultdict(list)
        for row, layout in enumerate(zip(joined, rows["attribute_types"].to_pylist(), strict=True)):
            groups[layout].append(row)
        self._groups = [(_layout(*layout), members) for layout, members in groups.items()]

    def at(self, reader: PathReader) -> Cells:
        """The value at one path."""
        cells: Cells = {}
        for layout, rows in self._groups:
            slots = [slot for slot, key in enumerate(layout.keys) if reader.needs(key)]
            values = map(reader.read, self._flat(layout, rows, slots))
            cells.update(pair for pair in zip(rows, values, strict=False) if pair[1] is not None)
        return cells

    def regrouped(self) -> Mapping[str, Cells]:
        """A column for each OpenInference key. Other keys nest under their first segment."""
        columns: dict[str, Cells] = defaultdict(dict)
        for layout, rows in self._groups:
            if layout.skeleton is not None:
                for name, branch in layout.skeleton.items():
                    columns[name].update(zip(rows, self._fill(layout, rows, branch), strict=True))
                continue
            everything = self._flat(layout, rows, range(len(layout.keys)))
            for row, attributes in zip(rows, everything, strict=True):
                for name, value in nest(attributes, split_into_units).items():
                    columns[name][row] = value
        return columns

    def _fill(self, layout: _Layout, rows: list[int], branch: Any) -> list[Any]:
        if isinstance(branch, int):
            values = self._slot(layout, rows, branch)
            return list(map(parsed, values)) if holds_json(layout.keys[branch]) else values
        parts = branch.values() if isinstance(branch, dict) else branch
        by_row = zip(*(self._fill(layout, rows, part) for part in parts), strict=True)
        if isinstance(branch, dict):
            return [dict(zip(branch, members, strict=True)) for members in by_row]
        return list(map(list, by_row))

    def _flat(
        self, layout: _Layout, rows: list[int], slots: Sequence[int]
    ) -> Iterator[dict[str, Any]]:
        keys = [layout.keys[slot] for slot in slots]
        for values in zip(*(self._slot(layout, rows, slot) for slot in slots), strict=True):
            yield dict(zip(keys, values, strict=True))

    def _slot(self, layout: _Layout, rows: list[int], slot: int) -> list[Any]:
        letter = layout.types[slot]
        if column := TEXT_COLUMNS.get(layout.keys[slot]):
            if column not in self._text_columns:
                self._text_columns[column] = self._rows[column].to_pylist()
            texts = list(map(self._text_columns[column].__getitem__, rows))
        else:
            slots = self._slots
            texts = [slots[row][slot] for row in rows]
        return texts if letter in "sS" else list(map(DECODERS[letter], texts))

    @cached_property
    def _slots(self) -> list[list[str | None]]:
        return self._rows["attribute_values"].to_pylist()  # type: ignore[no-any-return]
