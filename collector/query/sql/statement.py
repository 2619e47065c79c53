"""Writes a typed query as SQL. A `Dialect` supplies each database's functions."""

import re
from collections.abc import Sequence
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from collector.errors import InvalidInputError
from collector.model.schema import STORED_SPANS
from collector.query.language.catalog import Catalog, has_attribute
from collector.query.language.coercion import IDS, as_text
from collector.query.language.fields import SPAN_COLUMNS
from collector.query.language.literals import ID_PATTERNS, valid_text
from collector.query.language.tree import (
    Attribute,
    Call,
    Column,
    Constant,
    Fold,
    Lookup,
    Member,
    Node,
    Rate,
    RepeatsUsage,
    SomeAnnotation,
    TurnBeneath,
    Type,
    conjuncts,
    is_missing,
)
from collector.query.prices import Prices
from collector.query.select import Query
from collector.query.sql.dialect import Dialect
from collector.query.sql.joins import Joins
from collector.query.sql.signals import DisabledSignals
from collector.query.sql.tables import RowTables, SqlTable, Tables

_LONGEST_INLINE_LIST = 32
# Text that JSON writes as it is. A number is left out, since it can be written in several ways.
_PLAIN_WORD = re.compile(r"[A-Za-z][\w .:@-]*", re.ASCII)
_ARROW_TYPES = {Type.INTEGER: pa.int64(), Type.REAL: pa.float64()}


class Generator:
    """Writes one typed query as SQL."""

    def __init__(
        self,
        query: Query,
        dialect: Dialect,
        catalog: Catalog,
        prices: Prices,
        disabled: DisabledSignals,
    ) -> None:
        self._query, self._dialect = query, dialect
        self._tables = Tables(query, dialect, catalog, disabled, self._where)
        self._joins = Joins(self._tables, dialect, self._sql, lambda: prices.rates(catalog.models))

    def select(self) -> str:
        spans = self._tables.main()
        outputs = self._outputs(spans)
        where, tail = self._where(spans, conjuncts(self._query.where)), self._tail({0: spans})
        return self._with_shared(f"SELECT {outputs} FROM {spans.sql()} WHERE {where} {tail}")

    def _outputs(self, spans: SqlTable) -> str:
        query = self._query
        outputs = [self._stored(name, spans) for name in STORED_SPANS.names if query.whole_rows]
        outputs += [self._output(name, node, {0: spans}) for name, node in query.columns.items()]
        return ", ".join(outputs)

    def _tail(self, rows: RowTables) -> str:
        query = self._query
        clauses = {
            "GROUP BY": ", ".join(self._sql(query.columns[name], rows) for name in query.group_by),
            "HAVING": self._sql(query.having, rows) if query.having else "",
            "ORDER BY": ", ".join(
                f"{self._sql(order.by, rows)} {'DESC' if order.descending else 'ASC'} NULLS LAST"
                for order in query.order_by
                if not isinstance(order.by, Constant)
            ),
            "LIMIT": "" if query.limit is None else str(min(max(query.limit, 0), 2**62 - 1)),
        }
        return " ".join(f"{keyword} {clause}" for keyword, clause in clauses.items() if clause)

    def _with_shared(self, body: str) -> str:
        shared = ", ".join(f"{name} AS ({sql})" for name, sql in self._tables.shared.items())
        return f"WITH {shared} {body}" if shared else body

    def _stored(self, name: str, spans: SqlTable) -> str:
        column = Column(SPAN_COLUMNS[name], 0, name)
        if column.type in IDS:
            return self._output(name, column, {0: spans})
        return f"{self._sql(column, {0: spans})} AS {self._dialect.identifier(name)}"

    def _output(self, name: str, node: Node, rows: RowTables) -> str:
        if not name or "\0" in valid_text(name):
            raise InvalidInputError(f"{name!r} cannot be the name of a column.")
        sql = self._sql(node, rows)
        if node.type in IDS:
            sql = self._dialect.render(f"{node.type.name.lower()}_text", sql)
        elif node.type in (Type.INTEGER, Type.TIME):
            sql = self._dialect.render("int64", sql)
        elif node.type is Type.REAL:
            sql = self._dialect.render("real", sql)
        elif node.type is Type.BOOLEAN:
            sql = self._dialect.render("boolean", sql)
        return f"{sql} AS {self._dialect.identifier(name)}"

    def _where(self, spans: SqlTable, conditions: Sequence[Node]) -> str:
        parts = [self._condition(condition, spans) for condition in conditions]
        if self._query.project is not None:
            parts.insert(0, f"{spans.alias}.project = {self._dialect.text(self._query.project)}")
        return " AND ".join(parts) or "TRUE"

    def _condition(self, node: Node, spans: SqlTable) -> str:
        """One of the conditions that must all hold. Here, false and missing are the same."""
        sql = self._sql(node, {0: spans})
        match node:
            case Call(
                function="==",
                arguments=(Attribute(reading="text") as read, Constant(value=str(word))),
            ):
                attributes = spans.attributes(self._dialect)
                if _PLAIN_WORD.fullmatch(word) and (quick := attributes.may_equal(read, word)):
                    return self._dialect.render("if", quick, sql, "FALSE")
        return sql

    def _sql(self, node: Node, rows: RowTables) -> str:
        match node:
            case Constant():
                return (
                    "NULL" if node.value is None else self._dialect.parameter(node.value, node.type)
                )
            case Column():
                return f"{rows[node.row].alias}.{node.name}"
            case Attribute():
                return rows[node.row].attributes(self._dialect).read(node)
            case Call(type=Type.DYNAMIC):
                return self._sql(as_text(node), rows)
            case Call():
                if node.function == "coalesce":
                    node = _without_missing(node, rows)
                return self._dialect.call(node, [self._sql(part, rows) for part in node.arguments])
            case Member():
                return self._member(node, rows)
            case Lookup():
                return self._joins.lookup(node, rows[node.row])
            case Fold():
                return self._joins.fold(node, rows)
            case SomeAnnotation():
                return self._joins.some_annotation(node, rows)
            case RepeatsUsage():
                return self._joins.repeats_usage(rows[node.row])
            case TurnBeneath():
                return self._joins.turn_beneath(node, rows[node.row])
            case Rate():
                return self._joins.rate(node, rows[node.row])
        raise TypeError(node)

    def _member(self, node: Member, rows: RowTables) -> str:
        item, type_ = self._sql(node.item, rows), node.item.type
        values = pa.array(node.values, _ARROW_TYPES.get(type_, pa.string()))
        if type_ in IDS:
            values = values.filter(pc.match_substring_regex(values, f"^{ID_PATTERNS[type_]}$"))
        if not len(values):
            return self._dialect.render("not", self._dialect.render("present", item))
        if len(values) <= _LONGEST_INLINE_LIST:
            listed = ", ".join(self._dialect.parameter(each, type_) for each in values.to_pylist())
        else:
            value = f"parse_{type_.name.lower()}"
            value = self._dialect.render(value, "value") if type_ in IDS else "value"
            listed = f"SELECT {value} FROM {self._dialect.table(pa.table({'value': values}))}"
        if isinstance(node.item, Column) and node.item.name == "arrival":
            # Spans are stored in this order, so the range lets a store skip most of them.
            ends = (
                self._dialect.parameter(end.as_py(), type_) for end in pc.min_max(values).values()
            )
            return f"({item} BETWEEN {' AND '.join(ends)} AND {item} IN ({listed}))"
        return f"({item} IN ({listed}))"


def _without_missing(choices: Call, rows: RowTables) -> Call:
    """A cost names many attributes that most projects lack, and long SQL plans slowly."""

    def may_exist(read: Attribute) -> bool:
        return has_attribute(rows[read.row].attribute_keys, read)

    kept = tuple(part for part in choices.arguments if not is_missing(part, may_exist))
    return replace(choices, arguments=kept or choices.arguments)
