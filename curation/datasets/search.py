"""Finds the examples that hold a text."""

import sqlite3
from typing import Any

import msgspec

from curation.datasets.blocks import BlockReader, StoredText
from curation.datasets.content import json_text

_ALL_TEXT = "coalesce(r.key, '') || char(10) || r.input || r.output || r.metadata"
# SQLite can rule out a row of short ASCII texts by itself, which is far faster than calling Python.
_MAY_MATCH = f"""'blob' IN (typeof(r.input), typeof(r.output), typeof(r.metadata))
    OR instr(lower({_ALL_TEXT}), :search)
    OR length({_ALL_TEXT}) < length(CAST({_ALL_TEXT} AS BLOB))"""


def search_condition(db: sqlite3.Connection, text: str) -> tuple[str, dict[str, str]]:
    """SQL that is true for a revision `r` with the text in its id or in a value, in any case."""
    wanted, blocks = text.casefold(), BlockReader(db)
    spelled = json_text(wanted)[1:-1]

    def matches(key: str | None, *sections: StoredText) -> bool:
        return wanted in (key or "").casefold() or any(
            spelled in json.casefold() and _holds(msgspec.json.decode(json), wanted)
            for json in map(blocks.text, sections)
        )

    db.create_function("matches_search", 4, matches)
    checked = "matches_search(r.key, r.input, r.output, r.metadata)"
    return f"CASE WHEN {_MAY_MATCH} THEN {checked} END", {"search": spelled}


def _holds(value: Any, wanted: str) -> bool:
    if isinstance(value, dict):
        return any(_holds(v, wanted) for key, v in value.items() if not _is_markup(value, key))
    if isinstance(value, list):
        return any(_holds(item, wanted) for item in value)
    text = value if isinstance(value, str) else "" if value is None else json_text(value)
    return wanted in text.casefold()


def _is_markup(holder: dict[str, Any], key: str) -> bool:
    """A message's role, or the type of a part or call. Like keys, every chat has them."""
    if key == "role":
        return "content" in holder or "tool_calls" in holder
    return key == "type" and isinstance(holder[key], str) and holder[key] in holder
