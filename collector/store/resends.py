"""Sorts a batch into new spans and new versions of stored ones, and leaves out resends.

Of the copies of a span, the one with the most log records wins, and of equals the first.
"""

from collections.abc import Mapping
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from collector.model.schema import IDENTITY


class StoredCopy(NamedTuple):
    log_records: int
    arrival: int


StoredCopies = Mapping[tuple[object, ...], StoredCopy]
"""By `IDENTITY`."""


def stored_copies(rows: pa.Table) -> StoredCopies:
    """`rows` has the columns of `IDENTITY`, then those of `StoredCopy`."""
    values = zip(*(column.to_pylist() for column in rows.columns), strict=True)
    return {row[: len(IDENTITY)]: StoredCopy(*row[len(IDENTITY) :]) for row in values}


def new_and_revised(spans: pa.Table, stored: StoredCopies) -> tuple[pa.Table, pa.Table | None]:
    """The revised spans have the `arrival` of the copy that they replace."""
    if not stored and pc.count_distinct(spans["span_id"]).as_py() == spans.num_rows:
        return spans, None
    logs = spans["log_records"].to_pylist()
    best: dict[tuple[object, ...], int] = {}
    for row, identity in enumerate(zip(*(spans[c].to_pylist() for c in IDENTITY), strict=True)):
        if logs[row] > logs[best.setdefault(identity, row)]:
            best[identity] = row
    new = [row for identity, row in best.items() if identity not in stored]
    arrivals = {
        row: stored[identity].arrival
        for identity, row in best.items()
        if identity in stored and logs[row] > stored[identity].log_records
    }
    revised = None
    if arrivals:
        revised = spans.take(list(arrivals)).append_column("arrival", [list(arrivals.values())])
    return spans if len(new) == len(spans) else spans.take(pa.array(new, pa.int64())), revised
