"""A typed query as ClickHouse runs it.

The statement has two levels. The inner one finds spans and reads their values, and never looks
beyond a trace, so each shard runs it alone. The outer one groups and sorts what they all found.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from collector.query.language.catalog import Catalog
from collector.query.language.tree import (
    AGGREGATES,
    NONE,
    Call,
    Fold,
    Node,
    Relation,
    SomeAnnotation,
    conjuncts,
    is_correlated,
    row_reads,
    walk,
)
from collector.query.prices import Prices
from collector.query.select import Query
from collector.query.sql.clickhouse_dialect import ClickHouseDialect
from collector.query.sql.signals import DisabledSignals
from collector.query.sql.statement import Generator
from collector.query.sql.tables import RowTables, SqlTable

OnShards = Callable[[str], str]
"""Turns a SELECT into a table of what it gives on every shard."""


@dataclass(frozen=True)
class ClickHouseStatement:
    sql: str
    labels: list[str]


@dataclass
class _Carried(SqlTable):
    """A row that is read away from its table, through the values that were carried out of it."""

    table: SqlTable | None = None
    template: str = ""
    """The SQL that reads the value with a given number."""
    numbers: dict[str, int] = field(default_factory=dict)
    """By the SQL that reads the value on `table`."""

    def carry(self, sql: str) -> str:
        return self.template.format(self.numbers.setdefault(sql, len(self.numbers) + 1))


class _ClickHouseGenerator(Generator):
    """ClickHouse runs few correlated subqueries. So a loop that reads an outer row joins its rows
    as one array, and goes over that.
    """

    _dialect: ClickHouseDialect

    def select_on(self, on_shards: OnShards) -> str:
        spans = self._tables.main()
        found = _Carried("", "", table=spans, template="c{}")
        outputs, tail = self._outputs(found), self._tail({0: found})
        where = self._where(spans, conjuncts(self._query.where))
        values = ", ".join(f"{sql} AS c{number}" for sql, number in found.numbers.items())
        self._tables.shared = self._dialect.tables | self._tables.shared
        inner = self._with_shared(f"SELECT {values or '1 AS c0'} FROM {spans.sql()} WHERE {where}")
        return f"SELECT {outputs} FROM {on_shards(inner)} {tail}"

    def _sql(self, node: Node, rows: RowTables) -> str:
        read = {part.row for part in row_reads(node)}
        if len(read) == 1:
            [number] = read
            row = rows[number]
            if isinstance(row, _Carried) and row.table and not self._needs_groups(node):
                return row.carry(self._sql(node, {number: row.table}))
        if isinstance(node, Fold) and is_correlated(node):
            related = self._tables.related(node.relation, node.which)
            kept = Call(node.type, "if", (node.condition, node.value, NONE))
            return self._loop(node.aggregate, kept, rows, node, node.variable, related)
        if isinstance(node, SomeAnnotation) and len(read) > 1:
            spans = self._tables.of_spans(self._tables.nearby())
            choices = replace(spans, tries_each_annotation=True)
            holds = self._loop("max", node.condition, rows, node, node.row, choices)
            return f"ifNull({holds}, FALSE)"
        return super()._sql(node, rows)

    def _needs_groups(self, node: Node) -> bool:
        """An aggregate, or a call on a group's key, which the outer level knows only as itself."""
        keys = [self._query.columns[name] for name in self._query.group_by]
        if isinstance(node, Call) and node not in keys and any(part in keys for part in walk(node)):
            return True
        return _has_aggregate(node)

    def _loop(
        self,
        aggregate: str,
        value: Node,
        rows: RowTables,
        node: Fold | SomeAnnotation,
        variable: int,
        related: SqlTable,
    ) -> str:
        name = f"row_{related.alias}"
        item = _Carried("", "", table=related, template=f"tupleElement({name}, {{}})")
        body = self._sql(value, {**rows, variable: item})
        gathered = f"groupArray(tuple({', '.join(item.numbers) or 1}))"
        relation: Relation | None = node.relation if isinstance(node, Fold) else None
        owner = rows[node.row]
        if isinstance(owner, _Carried) and owner.table:
            items = owner.carry(
                self._joins.join_aggregate(owner.table, relation, related, gathered)
            )
        else:
            items = self._joins.join_aggregate(owner, relation, related, gathered)
        return self._dialect.over_array(aggregate, value.type, name, body, items)


def clickhouse_statement(
    query: Query,
    catalog: Catalog,
    prices: Prices,
    disabled: DisabledSignals,
    database: str,
    on_shards: OnShards,
) -> ClickHouseStatement:
    dialect = ClickHouseDialect(database)
    sql = _ClickHouseGenerator(query, dialect, catalog, prices, disabled).select_on(on_shards)
    return ClickHouseStatement(sql, dialect.labels)


def _has_aggregate(node: Node) -> bool:
    return any(isinstance(part, Call) and part.function in AGGREGATES for part in walk(node))
