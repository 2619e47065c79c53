"""Tells apart the requests of an app that sends the same trace and span ids more than once.

OpenTelemetry's Python SDK draws ids from `random`, so a call of `random.seed(42)` makes them
repeat. The spans of several requests, and of several users, then look like one trace.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence

from collector.query.language.parse import expr
from collector.query.select import Order, Query
from collector.store.interface import SpanStore
from spanmill.server.operations.traces import SpanIds

_RECENT_SPANS = 50_000


def split_into_requests(trace: Sequence[SpanIds]) -> list[list[SpanIds]]:
    """Group one trace id's spans by the copy of the root span that they belong to.

    A span goes to the root of its own user or session. Failing that, the n-th copy of a span goes
    to the n-th root if their numbers agree, and otherwise to the last root that started before it.
    """
    by_id: dict[str, list[SpanIds]] = defaultdict(list)
    for span in sorted(trace, key=lambda span: span.start_time):
        by_id[span.span_id].append(span)
    tops = [copies for copies in by_id.values() if copies[0].parent_id not in by_id]
    roots = max(tops, key=lambda copies: len({span.start_time for span in copies}), default=[])
    starts = sorted({root.start_time for root in roots})
    if len(starts) < 2:
        return [list(trace)]

    starts_by_owner: dict[tuple[str, str], list[int]] = defaultdict(list)
    for root in roots:
        for owner in _owners(root):
            starts_by_owner[owner].append(root.start_time)
    requests: dict[int, list[SpanIds]] = defaultdict(list)
    for copies in by_id.values():
        for place, span in enumerate(copies):
            owned = next(filter(None, map(starts_by_owner.get, _owners(span))), None)
            if not owned and len(copies) == len(starts):
                start = starts[place]
            else:
                choices = owned or starts
                start = choices[max(0, bisect_right(choices, span.start_time) - 1)]
            requests[start].append(span)
    return list(requests.values())


def _owners(span: SpanIds) -> Iterator[tuple[str, str]]:
    if span.user:
        yield "user", span.user
    if span.session:
        yield "session", span.session


def reuse_warnings(store: SpanStore) -> list[str]:
    """Name each project whose latest spans share their ids with others."""
    columns = {name: expr(name) for name in ("project", "span_id")}
    newest = [Order(expr("arrival"), descending=True)]
    recent = store.select(Query(None, None, columns, order_by=newest, limit=_RECENT_SPANS))
    counts = recent.group_by("project").aggregate(
        [("span_id", "count"), ("span_id", "count_distinct")]
    )
    return [
        f"In project {row['project']!r}, {reused:,} of the latest spans have the id of another "
        "span, so separate requests show as one trace. The usual cause is an app that calls "
        "random.seed(), since OpenTelemetry draws its ids from `random`. Seed a "
        "random.Random() of the app's own instead."
        for row in counts.to_pylist()
        if (reused := row["span_id_count"] - row["span_id_count_distinct"])
    ]
