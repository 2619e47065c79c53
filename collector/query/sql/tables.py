"""The tables that a statement reads: spans, and the rows that belong to them."""

import re
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count

from collector.model.paths import Path, dotted
from collector.model.schema import TEXT_COLUMNS
from collector.query.language.catalog import Catalog
from collector.query.language.fields import SPAN_COLUMNS
from collector.query.language.tree import (
    ITEM,
    Column,
    Node,
    Relation,
    RowNode,
    conjuncts,
    walk,
)
from collector.query.select import Query
from collector.query.sql.attributes import AttributeSql
from collector.query.sql.dialect import Dialect
from collector.query.sql.signals import DisabledSignals, signals_sql, with_each_signal

_LONG_COLUMNS = ("input_value", "output_value", "metadata")


@dataclass
class SqlTable:
    """One table of a FROM clause, with the joins that its expressions have asked for."""

    source: str
    alias: str
    attribute_keys: frozenset[str] = frozenset()
    attribute_columns: Mapping[str, str] = field(default_factory=dict)
    tries_each_annotation: bool = False
    joined: dict[Hashable, str] = field(default_factory=dict)
    """The alias of each join, by its purpose."""
    joins: list[str] = field(default_factory=list)

    def sql(self) -> str:
        return " ".join([f"{self.source} AS {self.alias}", *self.joins])

    def attributes(self, dialect: Dialect) -> AttributeSql:
        return AttributeSql(dialect, self.alias, self.attribute_keys, self.attribute_columns)


RowTables = Mapping[int, SqlTable]
"""The table behind each row number of the tree."""


class Tables:
    def __init__(
        self,
        query: Query,
        dialect: Dialect,
        catalog: Catalog,
        disabled: DisabledSignals,
        where: Callable[[SqlTable, Sequence[Node]], str],
    ) -> None:
        self._query, self._dialect, self._catalog, self._where = query, dialect, catalog, where
        self._disabled, self._numbers = disabled, count()
        self.shared: dict[str, str] = {}
        """The statement's WITH clause."""
        self.trace_key = ["trace_id"] if query.project is not None else ["project", "trace_id"]

    def alias(self) -> str:
        return f"t{next(self._numbers)}"

    def of_spans(self, source: str) -> SqlTable:
        return SqlTable(source, self.alias(), self._catalog.attribute_keys, TEXT_COLUMNS)

    def main(self) -> SqlTable:
        """The rows that the query is about."""
        if self._query.each_signal:
            return self.of_spans(with_each_signal(self._dialect.spans, self._signals()))
        return self.of_spans(self._dialect.spans)

    def related(self, relation: Relation, which: Path) -> SqlTable:
        if relation.holds_spans:
            return self.of_spans(self.nearby())
        if relation is Relation.SIGNALS:
            return SqlTable(self._signals(), self.alias())
        if relation is Relation.ITEMS:
            return self._items(which)
        named = f"name = {self._dialect.text(dotted(which))}" if which else "TRUE"
        if relation is Relation.EVENTS:
            events = (
                f"(SELECT * FROM ({self._dialect.render('events', self.nearby())}) WHERE {named})"
            )
            return SqlTable(events, self.alias(), self._catalog.event_keys)
        target = relation.name.removesuffix("_ANNOTATIONS").lower()
        chosen = f"target = '{target}' AND {named}"
        return SqlTable(f"(SELECT * FROM {self._dialect.annotations} WHERE {chosen})", self.alias())

    def _signals(self) -> str:
        if "span_signals" not in self.shared:
            signals = signals_sql(self._dialect, self.nearby(), self._query.project, self._disabled)
            self.shared["span_signals"] = signals
        return "span_signals"

    def _items(self, path: Path) -> SqlTable:
        """An array is one value, or else flat keys that are numbered."""
        dialect, spans, prefix = self._dialect, self.of_spans(self.nearby()), f"{dotted(path)}."
        own = spans.attributes(dialect).own_text(path)
        numbered = re.compile(rf"{re.escape(prefix)}[0-9]+(\..*|)", re.DOTALL)
        keys = {ITEM + found[1] for found in map(numbered.fullmatch, spans.attribute_keys) if found}
        parts = [dialect.render("json_items", spans.sql(), dialect.render("json_document", own))]
        if keys:
            parts.append(dialect.render("flat_items", spans.sql(), dialect.text(prefix), own))
        return SqlTable(f"({' UNION ALL '.join(parts)})", self.alias(), frozenset({ITEM, *keys}))

    def nearby(self) -> str:
        """The spans of those traces that the query's cheap conditions leave."""
        cheap = [part for part in conjuncts(self._query.where) if _is_cheap(part)]
        spans = self.of_spans(self._dialect.spans)
        where = self._where(spans, [part for part in cheap if _columns(part) <= {"trace_id"}])
        # Every trace has a root, so a condition on `parent_id` alone narrows nothing.
        if any(_columns(part) - {"trace_id", "parent_id"} for part in cheap):
            if "traces" not in self.shared:
                left = self.of_spans(self._dialect.spans)
                self.shared["traces"] = (
                    f"SELECT DISTINCT trace_id FROM {left.sql()} WHERE {self._where(left, cheap)}"
                )
            where += f" AND {spans.alias}.trace_id IN (SELECT trace_id FROM traces)"
        return f"(SELECT * FROM {spans.sql()} WHERE {where})"


def _columns(node: Node) -> set[str]:
    return {part.name for part in walk(node) if isinstance(part, Column)}


def _is_cheap(condition: Node) -> bool:
    return all(
        isinstance(part, Column) and part.name in SPAN_COLUMNS and part.name not in _LONG_COLUMNS
        for part in walk(condition)
        if isinstance(part, RowNode)
    )
