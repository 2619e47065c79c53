"""Differences between values, cut to what a person can read on a page."""

from typing import Any

import msgspec

from curation.contract.comparisons import DiffPiece
from curation.experiments.comparison.diff import comparable_text, diff, piece
from spanmill.web.payloads import messages_in

_CONTEXT = 400
_MOST_CHARACTERS = 4_000
_ONE_LINE = 60
_GAP = " […] "


def marked(old: str, new: str) -> list[DiffPiece]:
    """Long stretches lose their middle, so that a change late in a text still shows."""
    pieces = diff(old, new)
    room = dict.fromkeys(("same", "removed", "added"), _MOST_CHARACTERS)
    shown: list[DiffPiece] = []
    for each in pieces:
        change, text = each["change"], each["text"]
        if room[change] <= 0:
            return [*shown, piece("same", _GAP)]
        is_context = change == "same" and len(pieces) > 1
        keep = _CONTEXT if is_context else _MOST_CHARACTERS // 2
        if len(text) > 2 * keep + len(_GAP):
            text = text[:keep] + _GAP + text[-keep:]
        room[change] -= len(text)
        shown.append(piece(change, text))
    return shown


def readable(output: Any) -> str:
    """A reply as what it says and calls, without the JSON around it. Anything else as JSON."""
    messages = messages_in(output)
    if not messages or (isinstance(output, dict) and len(output) > 1):
        text = comparable_text(output)
        is_small = not isinstance(output, str) and len(text) <= _ONE_LINE
        return msgspec.json.format(text, indent=0) if is_small else text
    lines = []
    for message in messages:
        if content := message.get("content"):
            lines.append(comparable_text(content))
        calls = message.get("tool_calls") or []
        lines += map(_call, calls if isinstance(calls, list) else [calls])
    return "\n".join(lines)


def _call(call: Any) -> str:
    match call:
        case {"function": {"name": name, "arguments": arguments}}:
            return f"{name}({comparable_text(arguments)})"
    return comparable_text(call)
