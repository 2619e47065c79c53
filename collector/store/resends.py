"""Leaves out of a batch the spans that are already stored, or that it holds twice."""

import pyarrow as pa
import pyarrow.compute as pc

from collector.model.schema import IDENTITY


def without_resends(spans: pa.Table, stored: set[tuple[object, ...]]) -> pa.Table:
    """`stored` holds tuples of `IDENTITY`."""
    if not stored and pc.count_distinct(spans["span_id"]).as_py() == spans.num_rows:
        return spans
    seen, fresh = set(stored), []
    for identity in zip(*(spans[column].to_pylist() for column in IDENTITY), strict=True):
        fresh.append(identity not in seen)
        seen.add(identity)
    return spans.filter(fresh)
