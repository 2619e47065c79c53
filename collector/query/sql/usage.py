"""The SQL behind tokens and costs, which are derived when read so that arrival order cannot matter.

`spans` is a table expression, and `trace_key` the columns that spans of one trace share.
"""

from collections.abc import Sequence

from collector.model.durations import DAY_NS
from collector.query.sql.dialect import Dialect, Walk

_HAS_TOKENS = "coalesce(prompt_tokens, completion_tokens, total_tokens) IS NOT NULL"
_COUNTS = (
    "coalesce(prompt_tokens, total_tokens, 0) AS prompt,"
    " coalesce(completion_tokens, 0) AS completion"
)


def repeats_sql(dialect: Dialect, spans: str, trace_key: Sequence[str]) -> str:
    """The `arrival` of each span that only repeats the usage of the nearest calls beneath it.

    It does when its counts equal those of one such call or the sum of all, and also when it is not
    a model call itself. The walk starts from the few spans that have both tokens and children.
    They are found by span id alone, which is quicker; the walk then keeps to the trace.
    """
    trace = ", ".join(trace_key)
    beneath = Walk(
        f"SELECT arrival AS wrapper, {trace}, span_id, arrival, FALSE AS is_call FROM wrappers",
        "family",
        f"{_same('s', 'r', trace_key)} AND s.parent_id = r.span_id AND NOT r.is_call",
        {
            "wrapper": "r.wrapper",
            **_of("s", [*trace_key, "span_id", "arrival"]),
            "is_call": "s.has_tokens",
        },
    )
    return f"""
        WITH RECURSIVE
        wrappers AS (
            SELECT {trace}, span_id, arrival, span_kind,
                {_COUNTS}
            FROM {spans} WHERE {_HAS_TOKENS}
                AND span_id IN (SELECT parent_id FROM {spans}
                    WHERE parent_id IS NOT NULL GROUP BY parent_id)),
        family AS (
            SELECT {trace}, span_id, parent_id, arrival, span_kind, {_HAS_TOKENS} AS has_tokens,
                {_COUNTS}
            FROM {spans} WHERE trace_id IN (SELECT trace_id FROM wrappers)),
        {dialect.walk("beneath", beneath)}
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
    dialect: Dialect, name: str, matches: str, spans: str, trace_key: Sequence[str]
) -> str:
    """Each of `matches` once per ancestor, whose id is `parent_id`.

    It selects `trace_key`, `arrival`, `span_id`, `parent_id` and `value`. The walk needs a `name`
    of its own, since ClickHouse confuses nested ones that share a name.
    """
    above = Walk(
        matches,
        f"(SELECT {', '.join(trace_key)}, span_id, parent_id, arrival FROM {spans}"
        " WHERE parent_id IS NOT NULL)",
        f"{_same('s', 'r', trace_key)} AND s.span_id = r.parent_id",
        _of("r", [*trace_key, "arrival", "span_id"])
        | {"parent_id": "s.parent_id", "value": "r.value"},
    )
    walk = dialect.walk(name, above)
    return f"(WITH RECURSIVE {walk} SELECT * FROM {name} WHERE parent_id != span_id)"


def rate_condition(rates: str, span: str) -> str:
    """Picks at most one row of `Prices.rates` for a span."""
    measures = {
        "time": f"{span}.start_time",
        "time_of_day": f"{span}.start_time % {DAY_NS}",
        "prompt": f"coalesce({span}.prompt_tokens, 0)",
    }
    ranges = (
        f"{sql} BETWEEN {rates}.first_{n} AND {rates}.last_{n}" for n, sql in measures.items()
    )
    return " AND ".join([f"{rates}.model = {span}.price_key", *ranges])


def _of(row: str, columns: Sequence[str]) -> dict[str, str]:
    return {column: f"{row}.{column}" for column in columns}


def _same(left: str, right: str, columns: Sequence[str]) -> str:
    return " AND ".join(f"{left}.{column} = {right}.{column}" for column in columns)
