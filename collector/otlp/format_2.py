"""Brings the spans of data format 1 up to format 2, for either store."""

import numpy as np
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
from collector.model.schema import STORE_TIMES, STORED_SPANS
from collector.otlp.revision import decoded_again

_KEYS_OF_NEW_CONVENTIONS = r"^(langsmith\.|mlflow\.|span\.type$)"


def upgrade_spans(rows: pa.Table) -> pa.Table:
    """Return `STORED_SPANS` rows. A new column is null unless it is computed here."""
    stored = {name: rows[name].combine_chunks() for name in rows.column_names}
    columns = (
        {column.name: pa.nulls(len(rows), column.type) for column in STORED_SPANS}
        | {"log_records": pa.repeat(0, len(rows)), "updated_at": stored["arrival"]}
        | stored
    )
    columns |= _prices_and_patterns(pa.record_batch(columns)) | turn_columns(columns)
    return _with_new_conventions(pa.table(columns))


def _prices_and_patterns(spans: pa.RecordBatch) -> dict[str, pa.Array]:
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


def _with_new_conventions(rows: pa.Table) -> pa.Table:
    """Decode again the spans of the conventions that format 1 did not read."""
    keys = rows["attribute_keys"].combine_chunks()
    is_new = pc.match_substring_regex(keys.flatten(), _KEYS_OF_NEW_CONVENTIONS)
    translated = np.unique(pa.array(owners_of(keys)).filter(is_new))
    if not len(translated):
        return rows
    old = rows.take(translated)
    new = decoded_again(old)
    for name in STORE_TIMES:
        new = new.append_column(name, old[name])
    order = np.arange(len(rows))
    order[translated] = len(rows) + np.arange(len(translated))
    return pa.concat_tables([rows, new.cast(rows.schema)]).take(order)
