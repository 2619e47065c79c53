"""DuckDB's dialect."""

from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from collector.query.language.catalog import Catalog
from collector.query.language.tree import ITEM, Scalar, Type
from collector.query.prices import Prices
from collector.query.select import Query
from collector.query.sql.dialect import Dialect, Walk
from collector.query.sql.signals import DisabledSignals
from collector.query.sql.statement import Generator

_SQL_TYPES = {
    Type.TEXT: "VARCHAR",
    Type.INTEGER: "BIGINT",
    Type.TIME: "BIGINT",
    Type.REAL: "DOUBLE",
    Type.BOOLEAN: "BOOLEAN",
    Type.SPAN_ID: "UBIGINT",
    Type.TRACE_ID: "UUID",
}
_KEYS_BELOW = "list_filter({0}.attribute_keys, lambda k: starts_with(k, {1}))"
# `try` is slow on each row that fails, so text that opens no object or array is skipped.
_JSON_STARTS = "(9, 10, 13, 32, 91, 123)"
# DuckDB cannot read JSON that holds half an emoji, so the half is dropped.
_WHOLE_CHARACTERS = r"""CASE WHEN contains({0}, '\ud') THEN regexp_replace({0},
    '(\\\\|\\ud[89ab]..\\ud[c-f]..)|\\ud[89a-f]..', '\1', 'gi') ELSE {0} END"""

_EVENTS = """
    SELECT arrival, position, event.* FROM (
        SELECT arrival, unnest(events) AS event, generate_subscripts(events, 1) AS position
        FROM {0} WHERE len(events) > 0)"""
# Of the spans {0}, where the array's keys start with {1} and its own value {2} is missing.
_FLAT_ITEMS = f"""
    SELECT arrival, position,
        list_transform(keys, lambda k: CASE WHEN starts_with(k || '.', own || '.')
            THEN '{ITEM}' || substr(k, length(own) + 1) ELSE '' END) AS attribute_keys,
        attribute_values, attribute_types
    FROM (
        SELECT arrival, attribute_keys AS keys, attribute_values, attribute_types,
            unnest(list_distinct(list_transform(attribute_keys, lambda k: CASE
                WHEN starts_with(k, {{1}})
                THEN TRY_CAST(regexp_extract(substr(k, length({{1}}) + 1), '^[0-9]+') AS BIGINT)
            END))) AS position,
            {{1}} || position AS own
        FROM {{0}} WHERE {{2}} IS NULL)"""
# Of the spans {0}, where {1} is the text of a JSON array.
_JSON_ITEMS = f"""
    SELECT arrival, generate_subscripts(texts, 1) AS position, ['{ITEM}'] AS attribute_keys,
        [unnest(texts)] AS attribute_values,
        CASE unnest(kinds) WHEN 'VARCHAR' THEN 's' WHEN 'ARRAY' THEN 'j' WHEN 'OBJECT' THEN 'j'
            WHEN 'NULL' THEN 'n' ELSE 'd' END AS attribute_types
    FROM (
        SELECT arrival, try(json_extract_string(document, '$[*]')) AS texts,
            try(json_type(document, '$[*]')) AS kinds
        FROM (SELECT arrival, coalesce({{1}}, '[]') AS document FROM {{0}}))"""


def _in_doubles(operator: str) -> str:
    return f"(CAST({{0}} AS DOUBLE) {operator} CAST({{1}} AS DOUBLE))"


@dataclass(frozen=True)
class DuckDbStatement:
    sql: str
    parameters: list[Any]
    tables: dict[str, pa.Table]
    """Long lists of values, which the SQL reads by these names."""


class DuckDbDialect(Dialect):
    FUNCTIONS = {  # noqa: RUF012
        **Dialect.FUNCTIONS,
        "add": _in_doubles("+"),
        "subtract": _in_doubles("-"),
        "multiply": _in_doubles("*"),
        "divide": _in_doubles("/"),
        "remainder": _in_doubles("%"),
        # The list names the value, where CASE would repeat it and double the SQL at each level.
        "finite": "list_filter([{0}], lambda v: isfinite(v))[1]",
        "add_exactly": "(CAST({0} AS HUGEINT) + {1})",
        "subtract_exactly": "(CAST({0} AS HUGEINT) - {1})",
        "abs": "abs(CAST({0} AS DOUBLE))",
        "sum_of": "list_sum([{all}])",
        # Conversions
        "real": "CAST({0} AS DOUBLE)",
        "boolean": "{0}",
        "int64": "TRY_CAST({0} AS BIGINT)",
        "number_text": r"regexp_replace(CAST({0} AS VARCHAR), '\.0$', '')",
        "span_id_text": "printf('%016x', {0})",
        "trace_id_text": "replace(CAST({0} AS VARCHAR), '-', '')",
        "parse_span_id": "CAST('0x' || {0} AS UBIGINT)",
        "parse_trace_id": "CAST({0} AS UUID)",
        # The cast trims spaces, so only a whole `true` or `false` becomes a number.
        "parse_number": "TRY_CAST(replace(replace(replace(replace(lower({0}),"
        " 'true', ' 1 '), 'false', ' 0 '), 'nan', '?'), '_', '?') AS DOUBLE)",
        "parse_integer": "TRY_CAST(regexp_extract({0}, '^-?[0-9]+$') AS HUGEINT)",
        "parse_boolean": "(list_position(['false', '0', 'true', '1'], lower({0})) > 2)",
        # Text
        "length": "length({0})",
        "lower": "lower({0})",
        "upper": "upper({0})",
        "left": "left({0}, {1})",
        "startswith": "starts_with({0}, {1})",
        "endswith": "ends_with({0}, {1})",
        "contains": "contains(replace(lower({0}), 'ß', 'ss'), replace(lower({1}), 'ß', 'ss'))",
        "matches": "regexp_matches({0}, {1})",
        "lines": "list_aggregate([{all}], 'string_agg', chr(10))",
        # Aggregates
        "count_if": "count(CASE WHEN {0} THEN 1 END)",
        "listed": "string_agg({0}, ',' ORDER BY {0})",
        "quantile": "quantile_cont({0}, {1})",
        "arg_min": "arg_min_null({0}, {1})",
        "arg_max": "arg_max_null({0}, {1})",
        # Attributes
        "no_text": "CAST(NULL AS VARCHAR)",
        "no_is_text": "CAST(NULL AS BOOLEAN)",
        "no_length": "CAST(NULL AS BIGINT)",
        "attribute_text": "{0}.attribute_values[list_position({0}.attribute_keys, {1})]",
        "attribute_letter": "lower({0}.attribute_types[list_position({0}.attribute_keys, {1})])",
        "attribute_is_text": "(nullif({1}, 'n') = 's')",
        "attribute_length": "(CASE WHEN {1} = 's' THEN length({0}) WHEN {1} IN ('j', 't')"
        " THEN try(greatest(json_array_length({0}), len(json_keys({0})))::BIGINT) END)",
        "json_document": f"(CASE WHEN ascii({{0}}) IN {_JSON_STARTS} THEN {_WHOLE_CHARACTERS} END)",
        "json_member": "list_filter([try(json_extract_string({0}, {1}))],"
        f" lambda v: ascii(v) IN {_JSON_STARTS})[1]",
        "json_text": "try(json_extract_string({0}, {1}))",
        "json_is_text": "(nullif(try(json_type({0}, {1})), 'NULL') = 'VARCHAR')",
        "json_length": "try(CASE json_type({0}, {1})"
        " WHEN 'VARCHAR' THEN length(json_extract_string({0}, {1}))"
        " WHEN 'ARRAY' THEN json_array_length({0}, {1})::BIGINT"
        " WHEN 'OBJECT' THEN len(json_keys({0}, {1})) END)",
        "subtree_text": "list_aggregate(list_transform({0}.attribute_keys, lambda k, i:"
        " CASE WHEN starts_with(k, {1}) THEN"
        " concat(substr(k, length({1}) + 1), ': ', {0}.attribute_values[i]) END),"
        " 'string_agg', chr(10))",
        "subtree_is_text": f"(nullif(len({_KEYS_BELOW}), 0) < 0)",
        "subtree_length": f"nullif(list_unique(list_transform({_KEYS_BELOW},"
        " lambda k: split_part(substr(k, length({1}) + 1), '.', 1)))::BIGINT, 0)",
        # Tables
        "events": _EVENTS,
        "flat_items": _FLAT_ITEMS,
        "json_items": _JSON_ITEMS,
    }

    def __init__(self) -> None:
        self.parameters: dict[tuple[Scalar, str], int] = {}
        self.tables: dict[str, pa.Table] = {}

    def parameter(self, value: Scalar, type_: Type) -> str:
        sql_type = _SQL_TYPES[type_]
        if type_ is Type.SPAN_ID:
            value = int(str(value), 16)
        elif isinstance(value, int) and not -(2**63) <= value < 2**63:
            sql_type = "HUGEINT"
        number = self.parameters.setdefault((value, sql_type), len(self.parameters) + 1)
        return f"CAST(${number} AS {sql_type})"

    def table(self, rows: pa.Table) -> str:
        name = f"given_{len(self.tables)}"
        self.tables[name] = rows
        return name

    def in_json(self, reading: str, document: str, keys: tuple[str, ...]) -> str:
        pointers = [self.text("/" + key.replace("~", "~0").replace("/", "~1")) for key in keys]
        # One key at a time, since any member can be a string that holds more JSON.
        for pointer in pointers[:-1]:
            document = self.render("json_member", document, pointer)
        return self.render(f"json_{reading}", document, pointers[-1] if keys else self.text("$"))

    def walk(self, name: str, walk: Walk) -> str:
        return f"""{name} AS (
            {walk.start} UNION SELECT {", ".join(walk.columns.values())}
            FROM {name} AS r JOIN {walk.spans} AS s ON {walk.link})"""

    def identifier(self, name: str) -> str:
        return '"' + name.replace('"', '""') + '"'


def duckdb_statement(
    query: Query,
    catalog: Catalog,
    prices: Prices,
    disabled: DisabledSignals,
    spans: str = "spans",
) -> DuckDbStatement:
    """`spans` is the table, or a subquery, in which it looks for spans."""
    dialect = DuckDbDialect()
    dialect.spans = spans
    sql = Generator(query, dialect, catalog, prices, disabled).select()
    return DuckDbStatement(sql, [value for value, _ in dialect.parameters], dialect.tables)
