"""Reads chat messages out of a table's cells."""

import ast
from typing import Any

from collector.model.chat.reading import is_message, read_messages
from collector.model.json_text import parsed

_ROLES = {"input": "user", "output": "assistant"}
# Python's parser takes a few hundred bytes of memory for each character.
_LONGEST_PYTHON_TEXT = 200_000


def messages_in_cell(section: str, cell: Any) -> list[Any] | None:
    """The messages that an input or output cell lists, or None if it holds anything else.

    The list may be JSON, or Python's spelling of it, which pandas writes into a CSV file.
    """
    if section not in _ROLES:
        return None
    value = _structure(cell) if isinstance(cell, str) else cell
    if isinstance(cell, str) and isinstance(value, dict):
        value = value["messages"] if value.keys() == {"messages"} else [value]
    if not (isinstance(value, list) and value and all(map(is_message, value))):
        return None
    if all("role" in message and "parts" not in message for message in value):
        return value
    return [message.plain() for message in read_messages(value, _ROLES[section]) or ()]


def one_message(section: str, text: str) -> list[dict[str, str]]:
    """What plain text means where messages belong: the user's question, or the answer."""
    return [{"role": _ROLES[section], "content": text}]


def _structure(cell: str) -> Any:
    text = cell.lstrip()
    if not (text.startswith(("[{'", "{'")) and len(text) < _LONGEST_PYTHON_TEXT):
        return parsed(cell)
    try:
        return ast.literal_eval(text)
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        return cell
