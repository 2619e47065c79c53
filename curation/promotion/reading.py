"""Reads the targets' spans from the store, and maps each to an input, an output and facts."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from collector.model.chat.flat import Record
from collector.model.span import Span, spans_from
from collector.query.language.tree import Node
from collector.store.finder import SpanFinder
from curation.datasets.content import is_blank
from curation.promotion.mapping import default_example
from curation.promotion.outline import NarrowSpan
from curation.promotion.plan import Plan
from curation.promotion.targets import PromotionTarget

_BATCH_SPANS = 200
_CHUNK_BYTES = 8 * 2**20
"""Reading a chunk takes about ten times its size in memory."""


class Mapped(msgspec.Struct, gc=False):
    target: PromotionTarget
    span: Span
    computed: Mapping[str, Any]
    """The values that the store worked out for a custom mapping."""
    input: Record | None
    """None if the span has none."""
    output: Record
    """By the default mapping."""
    facts: Record


def mapped_batches(
    finder: SpanFinder, plan: Plan, targets: Sequence[PromotionTarget]
) -> Iterator[Iterator[Mapped]]:
    """In the targets' order. A span that was deleted in the meantime is left out."""
    by_arrival = {target.step.arrival: target for target in targets}
    steps = [target.step for target in targets]
    for chunk in fetch(finder, plan.recipe.project, steps, plan.columns):
        for offset in range(0, chunk.num_rows, _BATCH_SPANS):
            yield _mapped(plan, chunk.slice(offset, _BATCH_SPANS), by_arrival)


def fetch(
    finder: SpanFinder, project: str, steps: Sequence[NarrowSpan], columns: Mapping[str, Node]
) -> Iterator[pa.Table]:
    """The whole rows in chunks. The next chunk is read while the caller works on this one."""
    names = ("arrival", "size", "trace_id", "span_id", "start_time")
    located = pa.table({name: [getattr(step, name) for step in steps] for name in names})
    ends = np.flatnonzero(np.diff(np.cumsum([step.size for step in steps]) // _CHUNK_BYTES)) + 1
    parts = (located[start:end] for start, end in pairwise([0, *ends.tolist(), len(steps)]))
    chunks = (rows for part in parts for rows in finder.fetch(project, part, columns))
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(next, chunks, None)
        while (chunk := coming.result()) is not None:
            coming = reader.submit(next, chunks, None)
            yield chunk


def _mapped(
    plan: Plan, rows: pa.Table, by_arrival: Mapping[int, PromotionTarget]
) -> Iterator[Mapped]:
    """One at a time, so that each is freed before the garbage collector looks through it."""
    columns = list(plan.columns)
    extras = rows.select(columns).to_pylist() if columns else [{}] * rows.num_rows
    for span, computed in zip(spans_from(rows), extras, strict=True):
        given, observed, facts = default_example(span)
        if plan.input:
            mapped = plan.input.read(span, computed)
            given = None if is_blank(mapped) else mapped
        yield Mapped(by_arrival[span.arrival], span, computed, given, observed, facts)
