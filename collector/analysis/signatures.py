"""What makes two failures the same, and the filter that selects a group of them."""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from collector.analysis.selection import columns, literal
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
    """Puts signatures into groups. Most are a group each.

    A pattern keeps a quoted identifier, since one message cannot show whether that is free text.
    Many patterns that differ only there do show it, and they are merged, except for the frequent.
    """

    def __init__(self, counts: Mapping[Signature, int]) -> None:
        families: dict[Signature, Counter[Signature]] = defaultdict(Counter)
        for signature, count in counts.items():
            families[signature.with_values_masked()][signature] = count
        self.group_of = {signature: signature for signature in counts}
        self._merged = {key for key, found in families.items() if len(found) > _MOST_VARIANTS}
        for key in self._merged:
            frequent = max(3, families[key].total() / 10)
            self.group_of |= {one: key for one, n in families[key].items() if n < frequent}

    def conditions(self, group: Signature) -> list[str]:
        """The parts of a filter that selects the spans at which the group's failures began."""
        tests = [f"s.name == {literal(group.signal)}", *self._pattern_tests(group), "s.origin"]
        parts = [f"name == {literal(group.name)}"]
        if group.signal == "exception":
            kind = group.exception_type
            parts.append(f"exception.type {'is None' if kind is None else f'== {literal(kind)}'}")
        return [*parts, f"any({' and '.join(tests)} for s in signals)"]

    def _pattern_tests(self, group: Signature) -> list[str]:
        if group not in self._merged:
            return [f"s.pattern == {literal(group.error_pattern)}"]
        pieces = (
            re.sub(r"[][\\.*+?(){}|^$]", r"\\\g<0>", p) for p in group.error_pattern.split(MASK)
        )
        pattern = f"(?:{re.escape(MASK)}|{_QUOTED_NAME})".join(pieces)
        apart = sorted(
            one.error_pattern
            for one, home in self.group_of.items()
            if home != group and one[:3] == group[:3] and re.fullmatch(pattern, one.error_pattern)
        )
        tests = [f"matches(s.pattern, {literal(f'^{pattern}$')})"]
        return [*tests, f"s.pattern not in [{', '.join(map(literal, apart))}]"] if apart else tests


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
