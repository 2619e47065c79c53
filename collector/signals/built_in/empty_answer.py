"""`empty_answer`: the model neither said anything nor called a tool."""

import re

from collector.model.json_text import parsed
from collector.signals.base import BuiltIn, Finding, without_thoughts
from collector.signals.spans import CheckedSpan

# Output that no convention turns into a message: speech, pictures, and the providers' own tools.
_OTHER_OUTPUT = re.compile(
    r'"type":\s*"\w*(_call|tool_use|_request)"|"(audio|inline_?[dD]ata|parsed)":\s*\{'
)
_ANSWER_FIELDS = ("answer", "response", "reply", "output", "text", "message", "content")


def _in_call(span: CheckedSpan) -> Finding | None:
    text = span.output if span.reply is None and isinstance(span.output, str) else span.final_text
    if text is None or not (finding := _in_text(text)):
        return None
    call = span.call
    has_media = span.reply and any(p["type"] not in ("text", "reasoning") for p in span.reply.parts)
    if call.finish_reason not in ("stop", None) or call.refusal or has_media:
        return None
    # With content capture off, some libraries still send each message's role.
    records_content = span.output is not None or any(said.text for said in call.current_turn)
    return finding if records_content and not _OTHER_OUTPUT.search(str(span.output)) else None


def _in_text(text: str) -> Finding | None:
    if not without_thoughts(text):
        return Finding("The answer has no text, and calls no tool.")
    value = parsed(text) if len(text) < 100 else None
    if isinstance(value, dict) and len(value) == 1:
        [(name, said)] = value.items()
        if name in _ANSWER_FIELDS and isinstance(said, str) and not said.strip():
            return Finding(f"The answer's only field, {name!r}, is empty.")
    return None


SIGNAL = BuiltIn(
    "empty_answer",
    "The answer has no text and calls no tool.",
    in_span={"LLM": _in_call},
    in_answer=_in_text,
)
