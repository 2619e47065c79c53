"""What a built-in signal is made of."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from collector.signals.spans import CheckedSpan
from collector.signals.traces import ScannedSpan, TraceOutline

_QUOTED_CHARACTERS = 200
_THOUGHTS = re.compile(r"\A\s*<(think|thinking|reasoning)>.*?</\1>", re.DOTALL)


class Finding(NamedTuple):
    evidence: str
    pattern: str = ""
    """Failures are grouped by it, so it holds nothing that varies between repeats."""
    related: ScannedSpan | None = None


Verdicts = Iterable[tuple[ScannedSpan, Finding | None]]
"""For each span that was looked at, what was found."""


@dataclass(frozen=True)
class BuiltIn:
    name: str
    description: str
    english_only: bool = False
    in_span: Mapping[str, Callable[[CheckedSpan], Finding | None]] = field(default_factory=dict)
    """By span kind, or by span name. It runs once on each span that did not raise."""
    in_trace: Callable[[TraceOutline], Verdicts] | None = None
    """It runs whenever a trace changes, and overrules `in_span`."""
    in_answer: Callable[[str], Finding | None] | None = None
    """It runs on a root's answer, unless a span beneath already shows what was wrong with it."""


def shortened(text: str) -> str:
    """A text as evidence quotes it: on one line, and cut if it is long."""
    line = " ".join(text[: 4 * _QUOTED_CHARACTERS].split())
    return line if len(line) <= _QUOTED_CHARACTERS else f"{line[: _QUOTED_CHARACTERS - 1]}…"


def without_thoughts(reply: str) -> str:
    """Some models reason in the reply's own text, before they answer."""
    return _THOUGHTS.sub("", reply).strip()


def any_of(*patterns: str) -> str:
    return f"(?:{'|'.join(patterns)})"


def on_turn(trace: TraceOutline, finding: Finding | None) -> Verdicts:
    """Put a finding on the span that stands for the turn, which changes when the root arrives."""
    return ((step, finding if step is trace.top else None) for step in trace.steps)
