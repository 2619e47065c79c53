"""Selects spans by project, filter and time range, with helpers for ids and result columns."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from collector.errors import InvalidInputError, SpanmillError
from collector.query.language.parse import all_of, expr
from collector.query.language.tree import Node
from collector.store.finder import SpanFinder

_ID_DIGITS = {"span": 16, "trace": 32}
_EPOCH = datetime.fromtimestamp(0, UTC)
# Phoenix's client rewrites names such as context.span_id in a filter, even inside quotes.
_CLIENT_ALIAS_DOT = re.compile(r"(?<=context)\.(?=span_id|trace_id)|(?<=cumulative_token_count)\.")


@dataclass(frozen=True)
class Selection:
    project: str
    where: str = ""
    since: int | None = None
    """Spans that start at this time or later, in nanoseconds."""
    until: int | None = None
    """Spans that start before this time."""

    def resolve(
        self, finder: SpanFinder, reads_signals: bool = False
    ) -> tuple[Node | None, tuple[str, ...]]:
        """The condition and its warnings. Raises for a wrong project or filter.

        A caller that `reads_signals` first waits for those of the spans that were just stored.
        """
        finder.project(self.project)
        checked = finder.filter(self.project, self.where)
        behind = (
            finder.catch_up(self.project) if reads_signals and not checked.reads_signals else []
        )
        window = between(expr("start_time"), self.since, self.until)
        return all_of(window, checked.condition), (*checked.warnings, *behind)

    def as_filter(self, *conditions: str) -> str:
        """The conditions, the filter and the time range, as the text of one filter."""
        where = self.where.strip()
        bounds = ((">=", self.since), ("<", self.until))
        times = [f"start_time {sign} '{iso_time(at)}'" for sign, at in bounds if at is not None]
        if not (conditions or times):
            return where
        return " and ".join([*conditions, *([bracketed(where)] if where else []), *times])


def bracketed(text: str) -> str:
    """A user's filter as a part of another. A line break keeps the bracket out of a comment."""
    return f"({text}\n)" if "#" in text else f"({text})"


def literal(text: str) -> str:
    """Text as it is written in a filter."""
    return _CLIENT_ALIAS_DOT.sub(r"\\x2e", repr(text))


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
    return _EPOCH + timedelta(microseconds=nanoseconds // 1000)


def iso_time(nanoseconds: int) -> str:
    """With `+00:00`, since the Phoenix client on Python 3.10 cannot parse `Z`."""
    return moment(nanoseconds).isoformat()
