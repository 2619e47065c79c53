"""What changed between two versions of a prompt."""

import difflib

import msgspec

from curation.contract.comparisons import DiffPiece
from curation.models.chat import Chat

# Matching lines is quadratic at worst. A longer changed passage is shown as replaced whole.
_MAX_MATCHED_LINES = 2_000


def outline(chat: Chat) -> list[str]:
    """Everything in the prompt as lines. Content is indented, so it cannot pass for a heading."""
    lines = [
        f"provider: {chat.provider}",
        f"model: {chat.model}",
        f"format: {chat.template_format}",
    ]
    for name, value in sorted(chat.parameters.items()):
        first, *rest = _json_lines(value)
        lines += [f"{name}: {first}", *rest]
    for message in chat.messages:
        heading = " ".join(filter(None, (message.role, message.name, message.tool_call_id)))
        lines += ["", f"[{heading}]"]
        lines += [f"  {line}" for text in message.texts for line in text.split("\n")]
        lines += [
            f"calls {call.function.name}({call.function.arguments}) as {call.id}"
            for call in message.tool_calls or ()
        ]
    for tool in chat.tools:
        lines += ["", "[tool definition]", *(f"  {line}" for line in _json_lines(tool))]
    return lines


def diff(old: Chat, new: Chat) -> list[DiffPiece]:
    """Every line of both outlines, in order."""
    before, after = outline(old), outline(new)
    start = _shared(before, after)
    end = _shared(before[start:][::-1], after[start:][::-1])
    removed, added = before[start : len(before) - end], after[start : len(after) - end]
    blocks = [difflib.Match(len(removed), len(added), 0)]
    if max(len(removed), len(added)) <= _MAX_MATCHED_LINES:
        blocks = difflib.SequenceMatcher(None, removed, added).get_matching_blocks()
    lines = [DiffPiece(change="same", text=text) for text in before[:start]]
    left = right = 0
    for block in blocks:
        lines += [DiffPiece(change="removed", text=text) for text in removed[left : block.a]]
        lines += [DiffPiece(change="added", text=text) for text in added[right : block.b]]
        left, right = block.a + block.size, block.b + block.size
        lines += [DiffPiece(change="same", text=text) for text in removed[block.a : left]]
    return lines + [DiffPiece(change="same", text=text) for text in before[len(before) - end :]]


def _shared(before: list[str], after: list[str]) -> int:
    differing = (n for n, (old, new) in enumerate(zip(before, after, strict=False)) if old != new)
    return next(differing, min(len(before), len(after)))


def _json_lines(value: object) -> list[str]:
    return msgspec.json.format(msgspec.json.encode(value), indent=2).decode().split("\n")
