"""Groups a filter's spans by any values, and sums up each group."""

import math
from collections.abc import Sequence
from typing import Any

from collector.analysis.selection import Selection, bracketed, columns, iso_time, literal, moment
from collector.analysis.usage import UNPRICED_CALLS, usage_columns, usage_of
from collector.contract.reports import Stats, StatsRow
from collector.errors import InvalidInputError, not_found
from collector.model.durations import DAY_NS, HOUR_NS
from collector.query.language.coercion import NUMBERS
from collector.query.language.parse import expr
from collector.query.language.tree import Node, Type, row_reads
from collector.query.select import Order, Query
from collector.store.finder import SpanFinder

_PERIODS_NS = {"hour": HOUR_NS, "day": DAY_NS}
_Z_95 = 1.959964


def span_stats(
    finder: SpanFinder,
    selection: Selection,
    by: Sequence[str] = (),
    scores: Sequence[str] = (),
    limit: int = 100,
) -> Stats:
    """`by` has values of the filter language, `hour` or `day`. Days and hours are UTC's."""
    where, filter_warnings = selection.resolve(finder, reads_signals=True)
    warnings = list(filter_warnings)
    project, by = selection.project, [text.strip() for text in by]
    keys = {f"key{n}": _key(finder, project, text, warnings) for n, text in enumerate(by)}
    wanted = keys | _totals(finder, project) | usage_columns()
    for n, name in enumerate(scores):
        score = _score(finder, project, name, warnings)
        wanted[f"mean{n}"] = expr("mean(score)", score=score)
        wanted[f"scored{n}"] = expr("count(float(score))", score=score)
    # The newest periods are those that a limit keeps.
    periods = [name for name, text in zip(keys, by, strict=True) if text in _PERIODS_NS]
    order_by = [Order(wanted[name], descending=True) for name in (*periods, "spans")]
    order_by += map(Order, keys.values())
    query = Query(project, where, wanted, group_by=list(keys), order_by=order_by, limit=limit + 1)
    found = [row for row in finder.select(query).to_pylist() if row["spans"]]
    shown = sorted(found[:limit], key=lambda row: [row[name] for name in periods])
    named = dict(zip(keys, by, strict=True))
    return {
        "rows": [_row(row, selection, named, keys, scores) for row in shown],
        "truncated": len(found) > limit,
        "warnings": warnings,
    }


def wilson_interval(hits: int, total: int) -> tuple[float, float]:
    """The 95% confidence interval of a share. It also holds near 0 and 1, and for few cases."""
    centre = hits + _Z_95**2 / 2
    margin = _Z_95 * math.sqrt(hits * (total - hits) / total + _Z_95**2 / 4)
    low, high = ((centre + sign * margin) / (total + _Z_95**2) for sign in (-1, 1))
    return (low if hits else 0.0), (high if hits < total else 1.0)


def _key(finder: SpanFinder, project: str, text: str, warnings: list[str]) -> Node:
    if text in _PERIODS_NS:
        return expr("bucket(start_time, width)", width=_PERIODS_NS[text])
    node = finder.value(project, text, warnings)
    if not any(row_reads(node)):
        raise InvalidInputError(f"{text} is the same for every span. Write a field without quotes.")
    return node


def _score(finder: SpanFinder, project: str, name: str, warnings: list[str]) -> Node:
    names = finder.catalog(project).annotation_names
    if name in names:
        return finder.value(project, f"annotations[{name!r}].score")
    if not any(mark in name for mark in "[.(") and not name.endswith(("_ms", "_cost")):
        raise not_found("annotation", name, names)
    node = finder.value(project, name, warnings)
    if node.type not in (Type.DYNAMIC, *NUMBERS):
        raise InvalidInputError(f"{name} is {node.type.value}, so it has no mean.")
    return node


def _totals(finder: SpanFinder, project: str) -> dict[str, Node]:
    # Few spans have signals, so a list of them is cheaper than a join for every span.
    signalled = Query(project, None, columns("trace_id", "arrival"), each_signal=True)
    trace_ids, arrivals = (ids.unique().to_pylist() for ids in finder.select(signalled).columns)
    return {
        "failed_spans": expr("count(arrival in failed)", failed=arrivals),
        "failed_traces": expr("count_distinct(when(trace_id in ids, trace_id))", ids=trace_ids),
    } | columns(
        spans="count()",
        traces="count_distinct(trace_id)",
        p50_ms="quantile(latency_ms, 0.5)",
        p95_ms="quantile(latency_ms, 0.95)",
        p99_ms="quantile(latency_ms, 0.99)",
        unpriced_calls=UNPRICED_CALLS,
    )


def _row(
    row: dict[str, Any],
    selection: Selection,
    texts: dict[str, str],
    keys: dict[str, Node],
    scores: Sequence[str],
) -> StatsRow:
    is_time = {name: keys[name].type is Type.TIME and row[name] is not None for name in keys}
    tests = (_test(texts[name], row[name], is_time[name]) for name in keys)
    return {
        "key": [iso_time(row[name]) if is_time[name] else row[name] for name in keys],
        "spans": row["spans"],
        "traces": row["traces"],
        "failed_spans": row["failed_spans"],
        "failed_traces": row["failed_traces"],
        "failure_rate": row["failed_traces"] / row["traces"],
        "failure_interval": wilson_interval(row["failed_traces"], row["traces"]),
        "p50_ms": row["p50_ms"],
        "p95_ms": row["p95_ms"],
        "p99_ms": row["p99_ms"],
        **usage_of(row),
        "unpriced_calls": row["unpriced_calls"],
        "scores": {
            name: {"mean": row[f"mean{n}"], "count": row[f"scored{n}"]}
            for n, name in enumerate(scores)
        },
        "filter": selection.as_filter(*tests),
    }


def _test(text: str, value: Any, is_time: bool) -> str:
    """The filter for the spans that have this value."""
    if text in _PERIODS_NS:
        return Selection("", "", value, value + _PERIODS_NS[text]).as_filter()
    if text == "signals":
        names = value.split(",") if value else []
        return " and ".join(
            [*(f"{literal(n)} in signals" for n in names), f"len(signals) == {len(names)}"]
        )
    subject = text if text.replace(".", "_").isidentifier() else bracketed(text)
    if value is None or isinstance(value, bool):
        return f"{subject} is {value}"
    if is_time:
        return f"{subject} == '{moment(value):%Y-%m-%dT%H:%M:%S}.{value % 10**9:09}Z'"
    if isinstance(value, float) and not math.isfinite(value):
        return f"{subject} == float('{value}')"
    return f"{subject} == {literal(value) if isinstance(value, str) else value}"
