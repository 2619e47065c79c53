"""Reads the two forms in which OpenInference holds structure: indexed keys and JSON text."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

Record = dict[str, Any]

_INDEXED_KEY = re.compile(r"(.+?)\.(\d{1,9})\.(.+)", re.ASCII)


@lru_cache(maxsize=8192)
def _split_at_index(key: str) -> tuple[str, int, str] | None:
    match = _INDEXED_KEY.fullmatch(key)
    return (match[1], int(match[2]), match[3]) if match else None


def indexed_lists(attributes: Mapping[str, Any]) -> dict[str, list[Record]]:
    """`{"a.0.b": 1}` becomes `{"a": [{"b": 1}]}`. Gaps, which dropped attributes leave, close."""
    lists: dict[str, dict[int, Record]] = {}
    for key, value in attributes.items():
        if place := _split_at_index(key):
            name, index, field = place
            if (items := lists.get(name)) is None:
                lists[name] = {index: {field: value}}
            elif index in items:
                items[index][field] = value
            else:
                items[index] = {field: value}
    return {name: [items[index] for index in sorted(items)] for name, items in lists.items()}
