"""What a question is about: a project, a filter, a time range, ids and result columns."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from collector.errors import InvalidInputError, SpanmillError
from collector.query.language.parse import all_of, expr
from collector.query.language.tree import Node
from collector.store.finder import SpanFinder

_ID_DIGITS = {"span": 16, "trace": 32}


@dataclass(frozen=True)
class Selection:
    project: str
    where: str = ""
    since: int | None = None
    """Spans that start at this time or later, in nanoseconds."""
    until: int | None = None
    """Spans that start before this time."""

    def resolve(self, finder: SpanFinder) -> tuple[Node | None, tuple[str, ...]]:
        """The condition and the filter's warnings. Raises for a wrong project or filter."""
        finder.project(self.project)
        checked = finder.filter(self.project, self.where)
        window = between(expr("start_time"), self.since, self.until)
        return all_of(window, checked.condition), checked.warnings


def between(value: Node, low: int | None, high: int | None) -> Node | None:
    """From `low` up to but not including `high`. A bound that is None is open."""
    return all_of(
        None if low is None else expr("value >= low", value=value, low=low),
        None if high is None else expr("value < high", value=value, high=high),
    )


def columns(*names: str, **named: str) -> dict[str, Node]:
    """Result columns from our own constant expressions."""
    return {name: expr(text) for name, text in ({n: n for n in names} | named).items()}


def hex_id(noun: str, text: str, error: type[SpanmillError] = InvalidInputError) -> str:
    """A span's or a trace's id as it is stored. The SDK prints ids with `0x` in front."""
    digits, found = _ID_DIGITS[noun], text.strip().lower().removeprefix("0x")
    if not re.fullmatch(f"[0-9a-f]{{{digits}}}", found):
        raise error(f"{text[:80]!r} is not a {noun} id, which has {digits} hex digits.")
    return found


def moment(nanoseconds: int) -> datetime:
    return datetime.fromtimestamp(0, UTC) + timedelta(microseconds=nanoseconds // 1000)
