"""What makes two failures the same, and the filter that selects a group of them."""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from collector.analysis.selection import columns, literal
from collector.analysis.templates import templates_of
from collector.model.fingerprint import IDENTIFIER, MASK
from collector.query.language.parse import all_of, expr
from collector.query.language.tree import Node
from collector.query.select import Query
from collector.store.finder import SpanFinder

# Past this many values in one message, they are the app's data and not the names of causes.
_MOST_VARIANTS = 12
_QUOTED_NAME = f"['\"`“‘«「]{IDENTIFIER}['\"`”’»」]"
_QUOTED_VALUE = re.compile(rf"(?P<key>[{{,] ?{_QUOTED_NAME}:)|{_QUOTED_NAME}")


class Signature(NamedTuple):
    signal: str
    name: str
    exception_type: str | None
    error_pattern: str

    @property
    def id(self) -> str:
        return hashlib.blake2b(repr(tuple(self)).encode(), digest_size=8).hexdigest()

    @property
    def title(self) -> str:
        cause = ": ".join(filter(None, [self.exception_type or self.signal, self.error_pattern]))
        return f"{self.name}: {cause}"

    def with_values_masked(self) -> "Signature":
        masked = _QUOTED_VALUE.sub(lambda found: found["key"] or MASK, self.error_pattern)
        return self._replace(error_pattern=masked)


def signature_columns() -> dict[str, Node]:
    """For a query with `each_signal`, in the order of `Signature`."""
    return columns(
        signal="signal_name",
        name="name",
        exception_type="when(signal_name == 'exception', exception_type)",
        error_pattern="signal_pattern",
    )


class Grouping:
    """Sorts failure signatures into groups. Most signatures make a group by themselves.

    One message cannot show whether a word of it names the cause or is the app's data. Many patterns
    that differ at one place do show it, and they are merged, except for the frequent.
    """

    def __init__(self, counts: Mapping[Signature, int]) -> None:
        self._counts = counts
        self.group_of = {signature: signature for signature in counts}
        self._expressions: dict[Signature, str] = {}
        """For each merged group, a regular expression that its members' patterns match."""
        self._merge_quoted_values()
        self._merge_free_text()

    def _merge_quoted_values(self) -> None:
        families: dict[Signature, list[Signature]] = defaultdict(list)
        for signature in self._counts:
            families[signature.with_values_masked()].append(signature)
        for group, family in families.items():
            if len(family) > _MOST_VARIANTS:
                self._merge(family, group, _expression(group.error_pattern))

    def _merge_free_text(self) -> None:
        """Such as "No weather for Oslo", whose city stands in no quotation marks."""
        families: dict[tuple[object, ...], list[Signature]] = defaultdict(list)
        for one, home in self.group_of.items():
            if one == home and one not in self._expressions:
                families[one[:3]].append(one)
        for family in families.values():
            by_pattern = {one.error_pattern: one for one in family}
            for start, end, patterns in templates_of(by_pattern, _MOST_VARIANTS):
                group = family[0]._replace(error_pattern=f"{start}{MASK}{end}")
                expression = f"{_expression(start)}.*{_expression(end)}"
                self._merge([by_pattern[pattern] for pattern in patterns], group, expression)

    def _merge(self, family: list[Signature], group: Signature, expression: str) -> None:
        frequent = max(3, sum(self._counts[one] for one in family) / 10)
        self.group_of |= {one: group for one in family if self._counts[one] < frequent}
        self._expressions[group] = expression

    def conditions(self, group: Signature) -> list[str]:
        """The parts of a filter that selects the spans at which the group's failures began."""
        tests = [f"s.name == {literal(group.signal)}", *self._pattern_tests(group), "s.origin"]
        parts = [f"name == {literal(group.name)}"]
        if group.signal == "exception":
            kind = group.exception_type
            parts.append(f"exception.type {'is None' if kind is None else f'== {literal(kind)}'}")
        return [*parts, f"any({' and '.join(tests)} for s in signals)"]

    def _pattern_tests(self, group: Signature) -> list[str]:
        if (expression := self._expressions.get(group)) is None:
            return [f"s.pattern == {literal(group.error_pattern)}"]
        apart = sorted(
            one.error_pattern
            for one, home in self.group_of.items()
            if home != group
            and one[:3] == group[:3]
            and re.fullmatch(expression, one.error_pattern)
        )
        tests = [f"matches(s.pattern, {literal(f'^{expression}$')})"]
        return [*tests, f"s.pattern not in [{', '.join(map(literal, apart))}]"] if apart else tests


def _expression(pattern: str) -> str:
    """Matches the pattern, also where it has a quoted name for a mask. Both stores can run it."""
    pieces = (re.sub(r"[][\\.*+?(){}|^$]", r"\\\g<0>", piece) for piece in pattern.split(MASK))
    return f"(?:{re.escape(MASK)}|{_QUOTED_NAME})".join(pieces)


def failures_by_span(
    finder: SpanFinder, project: str, where: Node | None
) -> list[tuple[str, str, Signature]]:
    """The trace id, span id and group of each failure that began at a matching span."""
    wanted = columns("trace_id", "span_id") | signature_columns()
    query = Query(project, all_of(where, expr("signal_origin")), wanted, each_signal=True)
    trace_ids, span_ids, *parts = finder.select(query).to_pydict().values()
    signatures = list(map(Signature, *parts))
    groups = map(Grouping(Counter(signatures)).group_of.__getitem__, signatures)
    return list(zip(trace_ids, span_ids, groups, strict=True))
