"""Turning a column of lists, such as retrieved documents, into rows or into joined text."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from collector.analysis.attribute_columns import Cells
from collector.analysis.frames import Chunk
from collector.model.attribute_tree import flatten
from collector.model.json_text import as_text, parsed
from collector.model.paths import value_at


@dataclass(frozen=True)
class Explode:
    """Makes a row of each item of the list in `source`. A span without such a list is left out."""

    source: str
    fields: Mapping[str, str]
    """From a label to a path in the item. If empty, every key of the items is a column."""
    position_label: str
    value_label: str
    """The column for items that are not objects."""

    def __call__(self, chunk: Chunk) -> Chunk:
        origins: list[int] = []
        added: dict[str, Cells] = defaultdict(dict)
        for row, items in _lists(chunk, self.source):
            for position, item in enumerate(items):
                for label, value in [(self.position_label, position), *self._values(item)]:
                    if value is not None:
                        added[label][len(origins)] = value
                origins.append(row)
        return _taken(chunk, self.source, origins, added)

    def _values(self, item: Any) -> Iterator[tuple[str, Any]]:
        if self.fields:
            yield from ((label, _member(item, p)) for label, p in self.fields.items())
        elif isinstance(item, dict):
            for key, value in item.items():
                yield from flatten(key, value)
        else:
            yield self.value_label, item


@dataclass(frozen=True)
class Concat:
    """The items of the list in `source` as one text. A span without such a list is left out."""

    source: str
    fields: Mapping[str, str | None]
    """From a label to a path in the item, or to None for the whole item."""
    separator: str

    def __call__(self, chunk: Chunk) -> Chunk:
        lists = dict(_lists(chunk, self.source))
        added = {
            label: dict(enumerate(self._joined(items, path) for items in lists.values()))
            for label, path in self.fields.items()
        }
        return _taken(chunk, self.source, list(lists), added)

    def _joined(self, items: list[Any], path: str | None) -> str:
        values = (_member(item, path) if path else item for item in items)
        return self.separator.join(as_text(value) for value in values if value is not None)


def _member(item: Any, path: str) -> Any:
    return value_at({"item": item}, ("item", path))


def _lists(chunk: Chunk, source: str) -> Iterator[tuple[int, list[Any]]]:
    cells = chunk.columns[source]
    for row in sorted(cells):
        if isinstance(items := parsed(cells[row]), list):
            yield row, items


def _taken(chunk: Chunk, source: str, origins: list[int], added: Mapping[str, Cells]) -> Chunk:
    columns = {
        label: {row: cells[origin] for row, origin in enumerate(origins) if origin in cells}
        for label, cells in chunk.columns.items()
        if label != source
    }
    return Chunk(len(origins), columns | dict(added))
