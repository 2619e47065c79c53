"""Reads the spans that signals are looked for in, without the history that model calls repeat."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pyarrow as pa

from collector.model.arrays import owners_of
from collector.model.chat.call import ModelCall
from collector.model.chat.message import Message
from collector.model.schema import TEXT_COLUMNS
from collector.model.values import decode_attributes
from collector.query.language.parse import expr
from collector.store.finder import SpanFinder

RECENT_MESSAGES = 12
"""So many of a call's last messages are read, and the first few, which hold its instructions."""
_FIRST_MESSAGES = 3
_INPUT_MESSAGE = re.compile(r"llm\.input_messages\.(\d{1,9})\.")

_FIELDS = (
    *("arrival", "name", "span_kind", "status_code", "parent_id", "session_id"),
    *("completion_tokens", "dropped_attributes"),
)
_ATTRIBUTE_COLUMNS = ("attribute_keys", "attribute_values", "attribute_types")


@dataclass
class CheckedSpan:
    arrival: int
    name: str
    span_kind: str
    status_code: str
    parent_id: str | None
    session_id: str | None
    completion_tokens: int | None
    dropped_attributes: int | None
    attributes: dict[str, Any]
    project_keys: frozenset[str]
    """The attribute keys that any span of its project has."""
    trace_has_tools: bool = False
    """Its trace has spans of tools, which tell more than a model call's messages do."""

    @cached_property
    def call(self) -> ModelCall:
        return ModelCall(self.attributes)

    @property
    def output(self) -> Any:
        return self.attributes.get("output.value")

    @cached_property
    def reply(self) -> Message | None:
        """A model call's first choice. None if it was not recorded."""
        return next(iter(self.call.reply), None)

    @cached_property
    def final_text(self) -> str | None:
        """What the model said, if its reply was recorded and calls no tool."""
        return self.reply.text if self.reply and not self.call.tool_calls else None


def read_spans(finder: SpanFinder, project: str, located: pa.Table) -> Iterator[CheckedSpan]:
    names = (*_FIELDS, *_ATTRIBUTE_COLUMNS, *TEXT_COLUMNS.values())
    project_keys = finder.catalog(project).attribute_keys
    for rows in finder.fetch(project, located, {name: expr(name) for name in names}, False):
        fields = zip(*(rows[name].to_pylist() for name in _FIELDS), strict=True)
        for own, attributes in zip(fields, _attributes(rows), strict=True):
            yield CheckedSpan(*own, attributes, project_keys)  # type: ignore[call-arg]


def _attributes(rows: pa.Table) -> Iterator[dict[str, Any]]:
    """Old messages are dropped while they are still columns, so they cost no Python object."""
    listed, values, types = (rows[name].combine_chunks() for name in _ATTRIBUTE_COLUMNS)
    keys, owners = listed.flatten().dictionary_encode(), owners_of(listed)
    names = np.array(keys.dictionary.to_pylist(), object)
    codes = keys.indices.to_numpy()
    indexes = np.array(list(map(_message_index, names)), np.int64)[codes]
    last = np.zeros(rows.num_rows, np.int64)
    np.maximum.at(last, owners, indexes)
    kept = np.flatnonzero((indexes < _FIRST_MESSAGES) | (indexes > last[owners] - RECENT_MESSAGES))
    kept_keys, kept_texts = names[codes[kept]].tolist(), values.flatten().take(kept).to_pylist()
    letters = np.frombuffer("".join(types.to_pylist()).encode(), np.uint8)[kept].tobytes().decode()
    in_columns = {key: rows[column].to_pylist() for key, column in TEXT_COLUMNS.items()}
    start = 0
    for row, end in enumerate(np.cumsum(np.bincount(owners[kept], minlength=rows.num_rows))):
        own_keys, texts = kept_keys[start:end], kept_texts[start:end]
        for key, column in in_columns.items():
            if column[row] is not None:
                texts[own_keys.index(key)] = column[row]
        yield decode_attributes(own_keys, texts, letters[start:end])
        start = end


@lru_cache(maxsize=2**14)
def _message_index(key: str) -> int:
    match = _INPUT_MESSAGE.match(key)
    return int(match[1]) if match else -1
