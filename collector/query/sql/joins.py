"""The SQL that reaches from a span to other rows.

It joins a subquery that is grouped by the join's key, so no span is ever multiplied. Only a loop
whose body reads an outer row becomes a correlated subquery.
"""

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, replace

import pyarrow as pa

from collector.model.schema import IDENTITY
from collector.query.language.operators import combine
from collector.query.language.tree import (
    NONE,
    Call,
    Fold,
    Lookup,
    Node,
    Rate,
    Relation,
    SomeAnnotation,
    TurnBeneath,
    conjuncts,
    is_correlated,
    row_reads,
)
from collector.query.sql.dialect import Dialect
from collector.query.sql.tables import RowTables, SqlTable, Tables
from collector.query.sql.turns import turn_beneath_sql
from collector.query.sql.usage import ancestors_sql, rate_condition, repeats_sql

# Per relation: the related row's column, and the span's column that it equals.
_KEYS = {
    Relation.PARENT: {"span_id": "parent_id"},
    Relation.CHILDREN: {"parent_id": "span_id"},
    Relation.SIBLINGS: {"parent_id": "parent_id"},
    Relation.DESCENDANTS: {"parent_id": "span_id"},
    Relation.TRACE: {},
    Relation.EVENTS: {"arrival": "arrival"},
    Relation.ITEMS: {"arrival": "arrival"},
    Relation.SIGNALS: {name: name for name in IDENTITY},
    Relation.SPAN_ANNOTATIONS: {"span_id": "span_id"},
    Relation.TRACE_ANNOTATIONS: {"trace_id": "trace_id"},
    Relation.SESSION_ANNOTATIONS: {"session_id": "session_id"},
}


@dataclass(frozen=True)
class Joins:
    tables: Tables
    dialect: Dialect
    sql: Callable[[Node, RowTables], str]
    rates: Callable[[], pa.Table]

    def lookup(self, node: Lookup, owner: SqlTable) -> str:
        relation, keys = node.relation, self._keys(node.relation)
        if owner.tries_each_annotation and relation.holds_annotations:
            each = self.tables.related(relation, node.which)
            alias = self._join(owner, (relation, node.which), lambda: each.source, keys)
            return self.sql(node.value, {0: replace(each, alias=alias)})

        def latest() -> str:
            related = self.tables.related(relation, node.which)
            by = f"{related.alias}.{'start_time' if relation.holds_spans else 'position'}"
            if relation.holds_annotations:
                # A person's counts as later than any other, so that no judge hides it.
                is_human = f"{related.alias}.annotator_kind = 'HUMAN'"
                lead = self.dialect.render("if", is_human, str(2**61), "0")
                by = f"{related.alias}.updated_at + {lead}"
            value = self.dialect.render("arg_max", self.sql(node.value, {0: related}), by)
            return _grouped(related, keys, value, "TRUE")

        return f"{self._join(owner, node, latest, keys)}.value"

    def fold(self, node: Fold, rows: RowTables) -> str:
        owner, keys = rows[node.row], self._keys(node.relation)

        def body(value: Node, condition: Node) -> tuple[SqlTable, str, str]:
            related = self.tables.related(node.relation, node.which)
            inner = {**rows, node.variable: related}
            return related, self.sql(value, inner), self.sql(condition, inner)

        def grouped() -> str:
            related, value, condition = body(node.value, node.condition)
            if node.relation is Relation.DESCENDANTS:
                spans, trace_key = self.tables.nearby(), self.tables.trace_key
                kept = _named(related, [*trace_key, "arrival", "span_id", "parent_id"])
                matches = f"SELECT {kept}, {value} AS value FROM {related.sql()} WHERE {condition}"
                above = ancestors_sql(self.dialect, self.tables.alias(), matches, spans, trace_key)
                related = SqlTable(above, self.tables.alias())
                value, condition = f"{related.alias}.value", "TRUE"
            total = self.dialect.aggregate(node.aggregate, node.type, value)
            return _grouped(related, keys, total, condition)

        if not is_correlated(node):
            return f"{self._join(owner, node, grouped, keys)}.value"
        related, value, condition = body(*_with_pairwise_tests_in_value(node))
        where = f"{_matching(related.alias, owner, keys)} AND {condition}"
        # The inner SELECT keeps an aggregate of outer columns from moving to the outer query.
        values = f"SELECT {value} AS value FROM {related.sql()} WHERE {where}"
        return f"(SELECT {self.dialect.render(node.aggregate, 'value')} FROM ({values}))"

    def some_annotation(self, node: SomeAnnotation, rows: RowTables) -> str:
        spans = replace(self.tables.of_spans(self.tables.nearby()), tries_each_annotation=True)
        condition = self.sql(node.condition, {**rows, node.row: spans})
        matches = f"SELECT {spans.alias}.arrival FROM {spans.sql()} WHERE {condition}"
        return f"({rows[node.row].alias}.arrival IN ({matches}))"

    def repeats_usage(self, owner: SqlTable) -> str:
        if "repeats" not in self.tables.shared:
            spans, trace_key = self.tables.nearby(), self.tables.trace_key
            self.tables.shared["repeats"] = repeats_sql(self.dialect, spans, trace_key)
        alias = self._join(owner, "repeats", lambda: "repeats", {"arrival": "arrival"})
        return f"({alias}.arrival IS NOT NULL)"

    def turn_beneath(self, node: TurnBeneath, owner: SqlTable) -> str:
        def found() -> str:
            spans, trace_key = self.tables.nearby(), self.tables.trace_key
            return turn_beneath_sql(self.dialect, node.part, spans, trace_key)

        return f"{self._join(owner, node.part, found, self._keys(Relation.TRACE))}.value"

    def rate(self, node: Rate, owner: SqlTable) -> str:
        if "rates" not in owner.joined:
            alias = owner.joined["rates"] = self.tables.alias()
            rates = self.dialect.table(self.rates())
            owner.joins.append(
                f"LEFT JOIN {rates} AS {alias} ON {rate_condition(alias, owner.alias)}"
            )
        return f"{owner.joined['rates']}.{node.token_type}"

    def join_aggregate(
        self, owner: SqlTable, relation: Relation | None, related: SqlTable, aggregate: str
    ) -> str:
        """Over the related rows, or without a relation, over those that repeat the span itself."""
        keys = self._keys(relation) if relation else {"arrival": "arrival"}
        grouped = _grouped(related, keys, aggregate, "TRUE")
        return f"{self._join(owner, related.alias, lambda: grouped, keys)}.value"

    def _keys(self, relation: Relation) -> dict[str, str]:
        same_trace = {key: key for key in self.tables.trace_key if relation.holds_spans}
        same_project = {"project": "project"} if relation.holds_annotations else {}
        return same_trace | same_project | _KEYS[relation]

    def _join(
        self, owner: SqlTable, purpose: Hashable, source: Callable[[], str], keys: Mapping[str, str]
    ) -> str:
        if purpose not in owner.joined:
            alias = owner.joined[purpose] = self.tables.alias()
            owner.joins.append(
                f"LEFT JOIN {source()} AS {alias} ON {_matching(alias, owner, keys)}"
            )
        return owner.joined[purpose]


def _with_pairwise_tests_in_value(fold: Fold) -> tuple[Node, Node]:
    """The loop's value and condition, arranged so that a long loop can be stopped.

    DuckDB notices a time limit only between the chunks that a join gives out. A join that tested
    millions of pairs and kept none would run on. So the join keeps the tests that it can do by
    hashing, and the value makes the others.
    """

    def is_one_sided(node: Node) -> bool:
        return len({read.row == fold.variable for read in row_reads(node)}) < 2

    joined, pairwise = [], []
    for test in conjuncts(fold.condition):
        is_equality = isinstance(test, Call) and test.function == "=="
        if all(map(is_one_sided, test.operands if is_equality else [test])):
            joined.append(test)
        else:
            pairwise.append(test)
    value = Call(fold.type, "if", (combine("and", pairwise), fold.value, NONE))
    return value, combine("and", joined)


def _grouped(related: SqlTable, keys: Mapping[str, str], value: str, condition: str) -> str:
    by = ", ".join(f"{related.alias}.{key}" for key in keys)
    outputs = f"{_named(related, keys)}, {value} AS value"
    return f"(SELECT {outputs} FROM {related.sql()} WHERE {condition} GROUP BY {by})"


def _named(table: SqlTable, columns: Iterable[str]) -> str:
    return ", ".join(f"{table.alias}.{column} AS {column}" for column in columns)


def _matching(alias: str, owner: SqlTable, keys: Mapping[str, str]) -> str:
    return " AND ".join(f"{alias}.{theirs} = {owner.alias}.{ours}" for theirs, ours in keys.items())
