"""ClickHouse's functions. They give DuckDB's answers where the two engines would differ.

They rely on the settings in `collector.store.clickhouse.connection`. Ids are hex text, and every
whole number is an Int64 or an Int128, since mixing in an unsigned one would find no common type.
"""

import base64
import re
from collections.abc import Sequence

import pyarrow as pa

from collector.query.language.tree import ITEM, Call, Scalar, Type
from collector.query.sql.dialect import Dialect, Walk

_STEPS_PER_LANDMARK = 16
_POSITION = re.compile("0|[1-9][0-9]{0,8}")
_SQL_TYPES = {
    pa.string(): "String",
    pa.int64(): "Int64",
    pa.float64(): "Float64",
    pa.bool_(): "Bool",
}


def _let(value: str, body: str) -> str:
    """`body` reads the value as `v`. Repeating it would double the SQL at each level."""
    return f"arrayMap(v -> {body}, [{value}])[1]"


def _in_doubles(operator: str) -> str:
    return f"(toFloat64({{0}}) {operator} toFloat64({{1}}))"


def _lower(text: str) -> str:
    """Letter by letter: ClickHouse alone would make two letters of one, and mind a word's end."""
    return f"lowerUTF8(replaceAll(replaceAll({text}, 'İ', 'i'), 'Σ', 'σ'))"


def _folded(text: str) -> str:
    return f"replaceAll({_lower(text)}, 'ß', 'ss')"


def _lines(texts: str) -> str:
    present = f"arrayFilter(line -> line IS NOT NULL, {texts})"
    return _let(present, r"if(empty(v), NULL, arrayStringConcat(v, '\n'))")


def _strict_json(text: str) -> str:
    """Quotes NaN and Infinity, and drops half an emoji, or none of the JSON could be read."""
    halves = r"""'(?i)(\\\\\\\\|\\\\ud[89ab]..\\\\ud[c-f]..)|\\\\ud[89a-f]..'"""
    whole = rf"if(position(v, '\\ud') > 0, replaceRegexpAll(v, {halves}, '\\1'), v)"
    text = _let(f"ifNull({text}, '')", whole)
    marked = (
        r"""replaceRegexpAll(v, '("(?:[^"\\\\]|\\\\.)*")|(NaN|-?Infinity)', '\\1\x01\\2\x01')"""
    )
    quoted = rf"""replaceAll(replaceAll({marked}, '\x01\x01', ''), '\x01', '"')"""
    return _let(text, f"if(multiSearchAny(v, ['NaN', 'Infinity']), {quoted}, v)")


_PLACE = "indexOf({0}.attribute_keys, {1})"
_KEYS_BELOW = "arrayFilter(k -> startsWith(k, {1}), {0}.attribute_keys)"
# Of `v`, which is JSON or empty.
_IS_STRING = """startsWith(v, '"')"""
_JSON_TEXT = f"multiIf(v IN ('', 'null'), NULL, {_IS_STRING}, JSONExtractString(v), v)"

_EVENTS = """
    SELECT arrival, toInt64(place) AS position, event.name AS name, toInt128(event.time) AS time,
        event.attribute_keys AS attribute_keys, event.attribute_values AS attribute_values,
        event.attribute_types AS attribute_types,
        toInt64(event.dropped_attributes) AS dropped_attributes
    FROM (SELECT arrival, events FROM {0})
    ARRAY JOIN events AS event, arrayEnumerate(events) AS place"""
# Of the spans {0}, where the array's keys start with {1} and its own value {2} is missing. An item
# takes only its own attributes along, so that a long array is not copied for each.
_FLAT_ITEMS = f"""
    SELECT arrival, position,
        groupArray(concat('{ITEM}', substring(rest, length(digits) + 1))) AS attribute_keys,
        arrayMap(held -> held.1, groupArray(tuple(entry.2))) AS attribute_values,
        arrayStringConcat(groupArray(entry.3)) AS attribute_types
    FROM (
        SELECT arrival, entry, substring(entry.1, length({{1}}) + 1) AS rest,
            extract(rest, '^[0-9]+') AS digits, toInt64OrZero(digits) AS position
        FROM (
            SELECT arrival, arrayJoin(arrayFilter(each -> startsWith(each.1, {{1}}), arrayZip(
                CAST(attribute_keys AS Array(String)), attribute_values,
                ngrams(attribute_types, 1)))) AS entry
            FROM {{0}} WHERE {{2}} IS NULL))
    WHERE startsWith(concat(rest, '.'), concat(toString(position), '.'))
    GROUP BY arrival, position"""
# Of the spans {0}, where {1} is the text of a JSON array.
_JSON_ITEMS = f"""
    SELECT arrival, toInt64(place) AS position, ['{ITEM}'] AS attribute_keys,
        [{_JSON_TEXT}] AS attribute_values,
        multiIf({_IS_STRING}, 's', ascii(v) IN (91, 123), 'j', v = 'null', 'n', 'd')
            AS attribute_types
    FROM (SELECT arrival, JSONExtractArrayRaw({_strict_json("{1}")}) AS raws FROM {{0}})
    ARRAY JOIN raws AS v, arrayEnumerate(raws) AS place"""


class ClickHouseDialect(Dialect):
    FUNCTIONS = {  # noqa: RUF012
        **Dialect.FUNCTIONS,
        "if": "if({0}, {1}, {2})",
        "present": "if({0} IS NULL, NULL, TRUE)",
        "add": _in_doubles("+"),
        "subtract": _in_doubles("-"),
        "multiply": _in_doubles("*"),
        "divide": _in_doubles("/"),
        "remainder": _in_doubles("%"),
        "finite": _let("{0}", "if(isFinite(v), v, NULL)"),
        "add_exactly": "(toInt128({0}) + {1})",
        "subtract_exactly": "(toInt128({0}) - {1})",
        "abs": "abs(toFloat64({0}))",
        "sum_of": "arrayReduce('sumOrNull', [{all}])",
        # Conversions
        "real": "toFloat64({0})",
        "boolean": "CAST({0} AS Nullable(Bool))",
        "int64": "accurateCastOrNull({0}, 'Int64')",
        "number_text": "toString({0})",
        "span_id_text": "{0}",
        "trace_id_text": "{0}",
        "parse_span_id": "{0}",
        "parse_trace_id": "{0}",
        "parse_number": _let(
            r"lower(trimBoth({0}, ' \t\n\r\v\f'))",
            "multiIf(v = 'true', 1., v = 'false', 0., position(v, 'nan') > 0, NULL,"
            " toFloat64OrNull(v))",
        ),
        "parse_integer": "toInt128OrNull(extract({0}, '^-?0*[0-9]{{1,38}}$'))",
        "parse_boolean": "(nullIf(indexOf(['false', '0', 'true', '1'], lower(ifNull({0}, ''))), 0)"
        " > 2)",
        # Text
        "length": "toInt64(lengthUTF8({0}))",
        "lower": _lower("{0}"),
        "upper": "upperUTF8(replaceAll({0}, 'ß', 'ẞ'))",
        "left": "leftUTF8({0}, {1})",
        "holds": "(position({0}, {1}) > 0)",
        "startswith": "startsWith({0}, {1})",
        "endswith": "endsWith({0}, {1})",
        "contains": f"(position({_folded('{0}')}, {_folded('{1}')}) > 0)",
        "matches": "match({0}, concat('(?-s)', {1}))",
        "lines": _lines("[{all}]"),
        # Aggregates
        "count": "toInt64(count({0}))",
        "count_rows": "toInt64(count())",
        "count_if": "toInt64(countIf(ifNull({0}, FALSE)))",
        "count_distinct": "toInt64(ifNull(uniqExact({0}), 0))",
        "sum": "sumOrNull({0})",
        "min": "minOrNull({0})",
        "max": "maxOrNull({0})",
        "mean": "avgOrNull(toFloat64({0}))",
        "listed": "nullIf(arrayStringConcat(arraySort(groupArray({0})), ','), '')",
        "quantile": "quantileExactInclusiveOrNull({1})(toFloat64({0}))",
        # The tuple keeps a row whose value is missing from being passed over.
        "arg_min": "argMin(tuple(toNullable({0})), {1}).1",
        "arg_max": "argMax(tuple(toNullable({0})), {1}).1",
        # Attributes
        "no_text": "CAST(NULL AS Nullable(String))",
        "no_is_text": "CAST(NULL AS Nullable(Bool))",
        "no_length": "CAST(NULL AS Nullable(Int64))",
        "attribute_text": f"{{0}}.attribute_values[{_PLACE}]",
        "attribute_letter": f"lower(substring({{0}}.attribute_types, nullIf({_PLACE}, 0), 1))",
        "attribute_is_text": "(nullIf({1}, 'n') = 's')",
        "attribute_length": "toInt64(multiIf({1} = 's', lengthUTF8({0}),"
        " {1} IN ('j', 't'), JSONLength({0}), NULL))",
        "json_document": "{0}",
        "json_text": _let("{0}", _JSON_TEXT),
        "json_is_text": _let("{0}", f"if(v IN ('', 'null'), NULL, {_IS_STRING})"),
        "json_length": _let(
            "{0}",
            f"toInt64(multiIf({_IS_STRING}, lengthUTF8(JSONExtractString(v)),"
            " ascii(v) IN (91, 123), JSONLength(v), NULL))",
        ),
        "subtree_text": _lines(
            "arrayMap((k, held) -> if(startsWith(k, {1}),"
            " concat(substring(k, length({1}) + 1), ': ', ifNull(held, '')), NULL),"
            " {0}.attribute_keys, {0}.attribute_values)"
        ),
        "subtree_is_text": f"if(empty({_KEYS_BELOW}), NULL, FALSE)",
        "subtree_length": "nullIf(toInt64(arrayUniq(arrayMap("
        f"k -> splitByChar('.', substring(k, length({{1}}) + 1))[1], {_KEYS_BELOW}))), 0)",
        # Tables
        "events": _EVENTS,
        "flat_items": _FLAT_ITEMS,
        "json_items": _JSON_ITEMS,
    }

    def __init__(self, database: str) -> None:
        self.spans = f"{database}.spans"
        self.signals = f"{database}.signals"
        self.annotations = (
            "(SELECT *, target_id AS span_id, target_id AS trace_id, target_id AS session_id"
            f" FROM {database}.project_annotations)"
        )
        self.tables: dict[str, str] = {}
        """Entries for the statement's WITH clause."""
        self.labels: list[str] = []
        """The names of the result's columns, which never reach the SQL."""

    def parameter(self, value: Scalar, type_: Type) -> str:
        if type_ is Type.BOOLEAN:
            return "TRUE" if value else "FALSE"
        if isinstance(value, str):
            # Not a parameter, which would travel in the URL, and ClickHouse logs those.
            return f"x'{value.encode().hex()}'"
        assert value is not None
        if type_ is Type.REAL:
            return f"toFloat64('{float(value)!r}')"
        return f"toInt{64 if -(2**63) <= value < 2**63 else 128}('{int(value)}')"

    def table(self, rows: pa.Table) -> str:
        name = f"given_{len(self.tables)}"
        self.tables[name] = rows_sql(rows)
        return name

    def in_json(self, reading: str, document: str, keys: tuple[str, ...]) -> str:
        value = _strict_json(document) if keys else f"JSONExtractRaw({_strict_json(document)})"
        for place, key in enumerate(keys):
            member = self.text(key)
            if place:  # A member can be a string that holds more JSON.
                value = _let(value, f"if({_IS_STRING}, {_strict_json('JSONExtractString(v)')}, v)")
            if _POSITION.fullmatch(key):
                by_place = f"JSONExtractRaw(v, {int(key) + 1})"
                by_key = f"JSONExtractRaw(v, {member})"
                value = _let(value, f"if(JSONType(v) = 'Array', {by_place}, {by_key})")
            else:
                value = f"JSONExtractRaw({value}, {member})"
        return self.render(f"json_{reading}", value)

    def walk(self, name: str, walk: Walk) -> str:
        """ClickHouse does not drop repeats, so a cycle is caught by noting every few rows seen."""
        return f"""
            {name}_steps AS (
                SELECT *, toUInt64(0) AS steps, emptyArrayInt64() AS landmarks FROM ({walk.start})
                UNION ALL
                SELECT DISTINCT {", ".join(walk.columns.values())}, r.steps + 1,
                    if(r.steps % {_STEPS_PER_LANDMARK} = 0,
                        arrayPushBack(r.landmarks, s.arrival), r.landmarks)
                FROM {name}_steps AS r JOIN {walk.spans} AS s ON {walk.link}
                WHERE NOT has(r.landmarks, s.arrival)),
            {name} AS (SELECT DISTINCT {", ".join(walk.columns)} FROM {name}_steps)"""

    def identifier(self, name: str) -> str:
        self.labels.append(name)
        return f"output_{len(self.labels)}"

    def call(self, node: Call, arguments: Sequence[str]) -> str:
        if node.function == "sum":
            return self.aggregate("sum", node.type, arguments[0])
        types = [argument.type for argument in node.arguments]
        # No type holds both kinds of number, so ClickHouse would refuse to mix them.
        if Type.REAL in types and node.function not in ("arg_min", "arg_max", "quantile"):
            arguments = [
                self.render("real", sql) if type_ is Type.INTEGER else sql
                for sql, type_ in zip(arguments, types, strict=True)
            ]
        return super().call(node, arguments)

    def aggregate(self, function: str, type_: Type, value: str) -> str:
        return self.render(function, _widened(function, type_, value))

    def over_array(self, function: str, type_: Type, row: str, value: str, rows: str) -> str:
        """Aggregate `value`, which reads an item of the array `rows` as `row`."""
        values = f"arrayMap({row} -> {_widened(function, type_, value)}, {rows})"
        return f"arrayReduce('{function}OrNull', {values})"


def rows_sql(rows: pa.Table) -> str:
    """A SELECT of the rows. They travel as base64, since parameters are limited in size."""
    if not rows.num_rows:  # Older versions cannot read a stream without a batch.
        typed = (f"defaultValueOfTypeName('{_SQL_TYPES[f.type]}') AS {f.name}" for f in rows.schema)
        return f"SELECT {', '.join(typed)} LIMIT 0"
    columns = ", ".join(f"{field.name} {_SQL_TYPES[field.type]}" for field in rows.schema)
    encoded = base64.b64encode(arrow_bytes(rows)).decode()
    return f"SELECT * FROM format(ArrowStream, '{columns}', base64Decode('{encoded}'))"


def arrow_bytes(rows: pa.Table, compression: str | None = None) -> bytes:
    sink, options = pa.BufferOutputStream(), pa.ipc.IpcWriteOptions(compression=compression)
    with pa.ipc.new_stream(sink, rows.schema, options=options) as writer:
        writer.write_table(rows)
    return bytes(sink.getvalue())


def _widened(function: str, type_: Type, value: str) -> str:
    """A sum of Int64 would wrap around."""
    return f"toInt128({value})" if function == "sum" and type_ is not Type.REAL else value
