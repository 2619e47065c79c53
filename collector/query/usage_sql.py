"""The SQL behind tokens and costs, which are derived when read so that arrival order cannot matter.

`spans` is a table expression, and `trace_key` the columns that spans of one trace share. The
recursions use UNION, which adds no row twice, so a cycle of parents ends them.
"""

from collections.abc import Sequence

_HAS_TOKENS = "coalesce(prompt_tokens, completion_tokens, total_tokens) IS NOT NULL"
_COUNTS = (
    "coalesce(prompt_tokens, total_tokens, 0) AS prompt,"
    " coalesce(completion_tokens, 0) AS completion"
)
_DAY_NS = 86_400 * 10**9


def repeats_sql(spans: str, trace_key: Sequence[str]) -> str:
    """The `arrival` of each span that only repeats the usage of the nearest calls beneath it.

    It does when its counts equal those of one such call or the sum of all, and also when it is not
    a model call itself. The walk starts from the few spans that have both tokens and children.
    """
    trace = ", ".join(trace_key)
    return f"""
        WITH RECURSIVE
        wrappers AS (
            SELECT {trace}, span_id, arrival, span_kind,
                {_COUNTS}
            FROM {spans} WHERE {_HAS_TOKENS}
                AND ({trace}, span_id) IN (
                    SELECT {trace}, parent_id FROM {spans} WHERE parent_id IS NOT NULL)),
        family AS (
            SELECT {trace}, span_id, parent_id, arrival, span_kind, {_HAS_TOKENS} AS has_tokens,
                {_COUNTS}
            FROM {spans} WHERE trace_id IN (SELECT trace_id FROM wrappers)),
        beneath AS (
            SELECT arrival AS wrapper, {trace}, span_id, arrival, FALSE AS is_call FROM wrappers
            UNION
            SELECT b.wrapper, {_of("f", trace_key)}, f.span_id, f.arrival, f.has_tokens
            FROM beneath AS b JOIN family AS f
                ON {_same("f", "b", trace_key)} AND f.parent_id = b.span_id
            WHERE NOT b.is_call)
        SELECT w.arrival AS arrival
        FROM beneath AS b
            JOIN wrappers AS w ON w.arrival = b.wrapper
            JOIN family AS c ON c.arrival = b.arrival
        WHERE b.is_call AND b.arrival != b.wrapper
        GROUP BY w.arrival, w.span_kind, w.prompt, w.completion
        HAVING max(c.prompt = w.prompt AND c.completion = w.completion)
            OR (sum(c.prompt) = w.prompt AND sum(c.completion) = w.completion)
            OR (w.span_kind NOT IN ('LLM', 'EMBEDDING') AND max(c.span_kind != 'EMBEDDING'))
    """


def ancestors_sql(
    source: str, row: str, value: str, condition: str, spans: str, trace_key: Sequence[str]
) -> str:
    """The `value` of each matching row of `source`, once per ancestor, whose id is `parent_id`."""
    return f"""(
        WITH RECURSIVE
        links AS (
            SELECT {", ".join(trace_key)}, span_id, parent_id FROM {spans}
            WHERE parent_id IS NOT NULL),
        above AS (
            SELECT {_of(row, [*trace_key, "arrival", "span_id", "parent_id"])}, {value} AS value
            FROM {source} WHERE {condition}
            UNION
            SELECT {_of("a", [*trace_key, "arrival", "span_id"])}, l.parent_id, a.value
            FROM above AS a JOIN links AS l
                ON {_same("l", "a", trace_key)} AND l.span_id = a.parent_id)
        SELECT * FROM above WHERE parent_id != span_id)"""


def rate_condition(rates: str, span: str) -> str:
    """Picks at most one row of `Prices.rates` for a span."""
    measures = {
        "time": f"{span}.start_time",
        "time_of_day": f"{span}.start_time % {_DAY_NS}",
        "prompt": f"coalesce({span}.prompt_tokens, 0)",
    }
    ranges = (
        f"{sql} BETWEEN {rates}.first_{n} AND {rates}.last_{n}" for n, sql in measures.items()
    )
    return " AND ".join([f"{rates}.model = {span}.model_name", *ranges])


def _of(row: str, columns: Sequence[str]) -> str:
    return ", ".join(f"{row}.{column}" for column in columns)


def _same(left: str, right: str, columns: Sequence[str]) -> str:
    return " AND ".join(f"{left}.{column} = {right}.{column}" for column in columns)
