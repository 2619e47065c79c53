"""The last stage: a typed query to SQL. A dialect supplies only the spellings.

Other rows are reached by joining a subquery that is grouped by the join's key, so no span is ever
multiplied. Only a loop whose body reads an outer row becomes a correlated subquery.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from typing import ClassVar

import pyarrow as pa
import pyarrow.compute as pc

from collector.errors import InvalidInputError
from collector.query.attribute_sql import AttributeSql
from collector.query.catalog import Catalog
from collector.query.coercion import IDS, as_text
from collector.query.fields import SPAN_COLUMNS
from collector.query.literals import ID_PATTERNS, valid_text
from collector.query.prices import Prices
from collector.query.select import Query
from collector.query.tree import (
    Attribute,
    Call,
    Column,
    Constant,
    Fold,
    Lookup,
    Member,
    Node,
    Rate,
    Relation,
    RepeatsUsage,
    RowNode,
    Scalar,
    SomeAnnotation,
    Type,
    conjuncts,
    is_correlated,
    walk,
)
from collector.query.usage_sql import ancestors_sql, rate_condition, repeats_sql
from collector.store.schema import STORED_SPANS

_LONGEST_INLINE_LIST = 32
_ARROW_TYPES = {Type.INTEGER: pa.int64(), Type.REAL: pa.float64()}
_LONG_COLUMNS = ("input_value", "output_value", "metadata")
_INFIX = {"and": " AND ", "or": " OR ", "join": " || "}

# Per relation: the related row's column, and the span's column that it equals.
_KEYS = {
    Relation.PARENT: {"span_id": "parent_id"},
    Relation.CHILDREN: {"parent_id": "span_id"},
    Relation.SIBLINGS: {"parent_id": "parent_id"},
    Relation.DESCENDANTS: {"parent_id": "span_id"},
    Relation.TRACE: {},
    Relation.EVENTS: {"arrival": "arrival"},
    Relation.SPAN_ANNOTATIONS: {"span_id": "span_id"},
    Relation.TRACE_ANNOTATIONS: {"trace_id": "trace_id"},
    Relation.SESSION_ANNOTATIONS: {"session_id": "session_id"},
}


@dataclass
class Scope:
    """One table of a FROM clause, with the joins that its expressions have asked for."""

    table: str
    alias: str
    holds_events: bool = False
    tries_each_annotation: bool = False
    joined: dict[Hashable, str] = field(default_factory=dict)
    joins: list[str] = field(default_factory=list)

    def sql(self) -> str:
        return " ".join([f"{self.table} AS {self.alias}", *self.joins])


Scopes = Mapping[int, Scope]


class Generator(ABC):
    """Writes one query."""

    FUNCTIONS: ClassVar[Mapping[str, str]] = {
        **{operator: f"({{0}} {operator} {{1}})" for operator in ("!=", "<", "<=", ">", ">=")},
        **{name: f"{name}({{all}})" for name in ("coalesce", "count", "sum", "min", "max")},
        "==": "({0} = {1})",
        "not": "(NOT {0})",
        "if": "(CASE WHEN {0} THEN {1} ELSE {2} END)",
        "is_null": "({0} IS NULL)",
        "exists": "({0} IS NOT NULL)",
        "present": "(CASE WHEN {0} IS NOT NULL THEN TRUE END)",
        "or_zero": "coalesce({0}, 0)",
        "milliseconds": "(({1} - {0}) / 1e6)",
        "bucket": "({0} - {0} % {1})",
        "greatest": "greatest({all})",
        "max_of": "greatest({all})",
        "min_of": "least({all})",
        "count_rows": "count(*)",
        "count_distinct": "count(DISTINCT {0})",
        "mean": "avg({0})",
    }
    """Templates of the arguments by position, or of `all` of them."""

    def __init__(self, query: Query, catalog: Catalog, prices: Prices) -> None:
        self.query, self._catalog, self._prices = query, catalog, prices
        self._numbers = count()
        self._shared: dict[str, str] = {}
        self._trace_key = ["trace_id"] if query.project is not None else ["project", "trace_id"]

    @abstractmethod
    def parameter(self, value: Scalar, type_: Type) -> str:
        """Bind a value. Equal values must give equal text, or GROUP BY would not know them."""

    @abstractmethod
    def table(self, rows: pa.Table) -> str:
        """Hand rows to the database, and return their name."""

    @abstractmethod
    def json_path(self, keys: tuple[str, ...]) -> str:
        """What the `json_` templates take as their second argument."""

    @abstractmethod
    def identifier(self, name: str) -> str: ...

    def spell(self, function: str, *arguments: str) -> str:
        if function in _INFIX:
            return f"({_INFIX[function].join(arguments)})"
        return self.FUNCTIONS[function].format(*arguments, all=", ".join(arguments))

    def text(self, value: str) -> str:
        return self.parameter(valid_text(value), Type.TEXT)

    def select(self) -> str:
        query, spans = self.query, self._scope("spans")
        scopes = {0: spans}
        outputs = [self._stored(name, spans) for name in STORED_SPANS.names if query.whole_rows]
        outputs += [self._output(name, node, scopes) for name, node in query.columns.items()]
        clauses = {
            "WHERE": self._where(spans, conjuncts(query.where)),
            "GROUP BY": ", ".join(self.sql(query.columns[name], scopes) for name in query.group_by),
            "HAVING": self.sql(query.having, scopes) if query.having else "",
            "ORDER BY": ", ".join(
                f"{self.sql(order.by, scopes)} {'DESC' if order.descending else 'ASC'} NULLS LAST"
                for order in query.order_by
                if not isinstance(order.by, Constant)
            ),
            "LIMIT": "" if query.limit is None else str(min(max(query.limit, 0), 2**62 - 1)),
        }
        tail = " ".join(f"{keyword} {clause}" for keyword, clause in clauses.items() if clause)
        shared = ", ".join(f"{name} AS ({sql})" for name, sql in self._shared.items())
        body = f"SELECT {', '.join(outputs)} FROM {spans.sql()} {tail}"
        return f"WITH {shared} {body}" if shared else body

    def _stored(self, name: str, spans: Scope) -> str:
        if SPAN_COLUMNS.get(name) in IDS:
            return self._output(name, Column(SPAN_COLUMNS[name], 0, name), {0: spans})
        return f"{spans.alias}.{name} AS {name}"

    def _output(self, name: str, node: Node, scopes: Scopes) -> str:
        if not name or "\0" in valid_text(name):
            raise InvalidInputError(f"{name!r} cannot be the name of a column.")
        sql = self.sql(node, scopes)
        if node.type in IDS:
            sql = self.spell(f"{node.type.name.lower()}_text", sql)
        elif node.type in (Type.INTEGER, Type.TIME):
            sql = self.spell("int64", sql)
        elif node.type is Type.REAL:
            sql = self.spell("real", sql)
        return f"{sql} AS {self.identifier(name)}"

    def _where(self, spans: Scope, conditions: Sequence[Node]) -> str:
        parts = [self.sql(condition, {0: spans}) for condition in conditions]
        if self.query.project is not None:
            parts.insert(0, f"{spans.alias}.project = {self.text(self.query.project)}")
        return " AND ".join(parts) or "TRUE"

    def sql(self, node: Node, scopes: Scopes) -> str:
        match node:
            case Constant():
                return "NULL" if node.value is None else self.parameter(node.value, node.type)
            case Column():
                return f"{scopes[node.row].alias}.{node.name}"
            case Attribute():
                owner = scopes[node.row]
                return AttributeSql(self, owner.alias, owner.holds_events, self._catalog).read(node)
            case Call(type=Type.DYNAMIC):
                return self.sql(as_text(node), scopes)
            case Call():
                return self.spell(node.function, *(self.sql(a, scopes) for a in node.arguments))
            case Member():
                return self._member(node, scopes)
            case Lookup():
                return self._lookup(node, scopes[node.row])
            case Fold():
                return self._fold(node, scopes)
            case SomeAnnotation():
                return self._some_annotation(node, scopes)
            case RepeatsUsage():
                return self._repeats_usage(scopes[node.row])
            case Rate():
                return self._rate(node, scopes[node.row])
        raise TypeError(node)

    def _member(self, node: Member, scopes: Scopes) -> str:
        item, type_ = self.sql(node.item, scopes), node.item.type
        values = pa.array(node.values, _ARROW_TYPES.get(type_, pa.string()))
        if type_ in IDS:
            values = values.filter(pc.match_substring_regex(values, f"^{ID_PATTERNS[type_]}$"))
        if not len(values):
            return self.spell("not", self.spell("present", item))
        if len(values) <= _LONGEST_INLINE_LIST:
            return (
                f"({item} IN ({', '.join(self.parameter(v, type_) for v in values.to_pylist())}))"
            )
        value = self.spell(f"parse_{type_.name.lower()}", "value") if type_ in IDS else "value"
        return f"({item} IN (SELECT {value} FROM {self.table(pa.table({'value': values}))}))"

    def _lookup(self, node: Lookup, owner: Scope) -> str:
        if owner.tries_each_annotation and node.relation.holds_annotations:
            alias = self._join(
                owner,
                (node.relation, node.name),
                lambda: self._related(node.relation, node.name).table,
                self._keys(node.relation),
            )
            return self.sql(node.value, {0: Scope("annotations", alias)})

        def latest() -> str:
            rows = self._related(node.relation, node.name)
            order = ("updated_at", "id") if node.relation.holds_annotations else ("start_time",)
            order = ("position",) if node.relation is Relation.EVENTS else order
            by = f"({', '.join(f'{rows.alias}.{column}' for column in order)})"
            value = self.spell("arg_max", self.sql(node.value, {0: rows}), by)
            return self._grouped(rows, node.relation, value, "TRUE")

        return f"{self._join(owner, node, latest, self._keys(node.relation))}.value"

    def _fold(self, node: Fold, scopes: Scopes) -> str:
        owner, keys = scopes[node.row], self._keys(node.relation)

        def body() -> tuple[Scope, str, str]:
            rows = self._related(node.relation)
            inner = {**scopes, node.variable: rows}
            return rows, self.sql(node.value, inner), self.sql(node.condition, inner)

        def grouped() -> str:
            rows, value, condition = body()
            if node.relation is Relation.DESCENDANTS:
                found = ancestors_sql(
                    rows.sql(), rows.alias, value, condition, self._nearby(), self._trace_key
                )
                rows = self._scope(found)
                value, condition = f"{rows.alias}.value", "TRUE"
            return self._grouped(rows, node.relation, self.spell(node.aggregate, value), condition)

        if not is_correlated(node):
            return f"{self._join(owner, node, grouped, keys)}.value"
        rows, value, condition = body()
        where = f"{_matching(rows.alias, owner, keys)} AND {condition}"
        # The inner SELECT keeps an aggregate of outer columns from moving to the outer query.
        values = f"SELECT {value} AS value FROM {rows.sql()} WHERE {where}"
        return f"(SELECT {self.spell(node.aggregate, 'value')} FROM ({values}))"

    def _some_annotation(self, node: SomeAnnotation, scopes: Scopes) -> str:
        spans = replace(self._scope(self._nearby()), tries_each_annotation=True)
        condition = self.sql(node.condition, {**scopes, node.row: spans})
        matches = f"SELECT {spans.alias}.arrival FROM {spans.sql()} WHERE {condition}"
        return f"({scopes[node.row].alias}.arrival IN ({matches}))"

    def _repeats_usage(self, owner: Scope) -> str:
        if "repeats" not in self._shared:
            self._shared["repeats"] = repeats_sql(self._nearby(), self._trace_key)
        alias = self._join(owner, "repeats", lambda: "repeats", {"arrival": "arrival"})
        return f"({alias}.arrival IS NOT NULL)"

    def _rate(self, node: Rate, owner: Scope) -> str:
        if "rates" not in owner.joined:
            alias = owner.joined["rates"] = self._alias()
            rates = self.table(self._prices.rates(self._catalog.models))
            owner.joins.append(
                f"LEFT JOIN {rates} AS {alias} ON {rate_condition(alias, owner.alias)}"
            )
        return f"{owner.joined['rates']}.{node.token_type}"

    def _keys(self, relation: Relation) -> dict[str, str]:
        same_trace = {key: key for key in self._trace_key if relation.holds_spans}
        return same_trace | _KEYS[relation]

    def _related(self, relation: Relation, name: str | None = None) -> Scope:
        if relation.holds_spans:
            return self._scope(self._nearby())
        named = "TRUE" if name is None else f"name = {self.text(name)}"
        if relation is Relation.EVENTS:
            events = self.spell("events", self._nearby())
            return Scope(
                f"(SELECT * FROM {events} WHERE {named})", self._alias(), holds_events=True
            )
        target = relation.name.removesuffix("_ANNOTATIONS").lower()
        return self._scope(f"(SELECT * FROM annotations WHERE target = '{target}' AND {named})")

    def _grouped(self, rows: Scope, relation: Relation, value: str, condition: str) -> str:
        keys = [f"{rows.alias}.{key}" for key in self._keys(relation)]
        return (
            f"(SELECT {', '.join(keys)}, {value} AS value FROM {rows.sql()}"
            f" WHERE {condition} GROUP BY {', '.join(keys)})"
        )

    def _join(
        self, owner: Scope, purpose: Hashable, table: Callable[[], str], keys: Mapping[str, str]
    ) -> str:
        if purpose not in owner.joined:
            alias = owner.joined[purpose] = self._alias()
            owner.joins.append(f"LEFT JOIN {table()} AS {alias} ON {_matching(alias, owner, keys)}")
        return owner.joined[purpose]

    def _nearby(self) -> str:
        """The spans of those traces that the query's cheap conditions leave."""
        cheap = [part for part in conjuncts(self.query.where) if _is_cheap(part)]
        on_trace = [part for part in cheap if _columns(part) <= {"trace_id"}]
        spans = self._scope("spans")
        where = self._where(spans, on_trace)
        if any(_columns(part) - {"trace_id", "parent_id"} for part in cheap):
            if "traces" not in self._shared:
                left = self._scope("spans")
                self._shared["traces"] = (
                    f"SELECT DISTINCT trace_id FROM {left.sql()} WHERE {self._where(left, cheap)}"
                )
            where += f" AND {spans.alias}.trace_id IN (SELECT trace_id FROM traces)"
        return f"(SELECT * FROM {spans.sql()} WHERE {where})"

    def _scope(self, table: str) -> Scope:
        return Scope(table, self._alias())

    def _alias(self) -> str:
        return f"t{next(self._numbers)}"


def _matching(alias: str, owner: Scope, keys: Mapping[str, str]) -> str:
    return " AND ".join(f"{alias}.{theirs} = {owner.alias}.{ours}" for theirs, ours in keys.items())


def _columns(node: Node) -> set[str]:
    return {part.name for part in walk(node) if isinstance(part, Column)}


def _is_cheap(condition: Node) -> bool:
    return all(
        isinstance(part, Column) and part.name not in _LONG_COLUMNS
        for part in walk(condition)
        if isinstance(part, RowNode)
    )
