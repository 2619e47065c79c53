"""Brings the spans of data format 1 up to format 2, for either store."""

from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc

from collector.model.arrays import owners_of
from collector.model.chat.turn_columns import turn_columns
from collector.model.derived import (
    HTTP_STATUS_ATTRIBUTES,
    PRICE_ATTRIBUTES,
    error_patterns,
    price_keys,
)
from collector.model.schema import STORED_SPANS


def _prices_and_patterns(rows: pa.Table) -> dict[str, pa.Array]:
    spans = rows.combine_chunks().to_batches()[0]
    failures = (spans[name] for name in ("status_code", "status_message", "exception_message"))
    http_statuses = (_attribute(spans, key) for key in HTTP_STATUS_ATTRIBUTES)
    named = (_attribute(spans, key) for key in PRICE_ATTRIBUTES)
    return {
        "price_key": price_keys(spans["model_name"], *named),
        "error_pattern": error_patterns(*failures, *http_statuses),
    }


def _attribute(spans: pa.RecordBatch, key: str) -> pa.Array:
    is_wanted = pc.equal(spans["attribute_keys"].flatten(), key)
    owners = pa.array(owners_of(spans["attribute_keys"])).filter(is_wanted)
    places = pc.index_in(pa.array(range(len(spans)), owners.type), owners)
    return spans["attribute_values"].flatten().filter(is_wanted).take(places)


def _turns(rows: pa.Table) -> dict[str, pa.Array]:
    return turn_columns({name: rows[name].combine_chunks() for name in rows.column_names})


_RECOMPUTED: tuple[Callable[[pa.Table], dict[str, pa.Array]], ...] = (_prices_and_patterns, _turns)
"""Each takes whole stored rows, and returns new values for some of their columns."""


def upgrade_spans(rows: pa.Table) -> pa.Table:
    """Return `STORED_SPANS` rows. A new column is null unless a step fills it."""
    columns = (
        {column.name: pa.nulls(len(rows), column.type) for column in STORED_SPANS}
        | {"log_records": pa.repeat(0, len(rows)), "updated_at": rows["arrival"]}
        | dict(zip(rows.column_names, rows.columns, strict=True))
    )
    for step in _RECOMPUTED:
        columns |= step(pa.table(columns))
    return pa.table(columns)
