"""Reading JSON, JSONL and Parquet, whose values keep their types."""

import json
import re
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from collector.errors import InvalidInputError
from curation.datasets.files.table import Recogniser, Table, check_rows, check_size

_NOT_SPACE = re.compile(r"\S")
_PARQUET_BATCH_ROWS = 256


def json_values(text: str) -> Iterator[tuple[int, Any]]:
    """The JSON values in a text, each with its line.

    The standard library's parser takes the NaN that Python and pandas write, and names the line
    of a fault.
    """
    decode, end, line, counted = json.JSONDecoder().raw_decode, 0, 1, 0
    while found := _NOT_SPACE.search(text, end):
        line, counted = line + text.count("\n", counted, found.start()), found.start()
        try:
            value, end = decode(text, found.start())
        except json.JSONDecodeError as error:
            raise InvalidInputError(
                f"The JSON that starts on line {line} is not valid: {error}."
            ) from error
        except (ValueError, RecursionError) as error:
            raise InvalidInputError(
                f"The JSON on line {line} is nested too deeply, or has an overlong number."
            ) from error
        yield line, value


def read_json(text: str, one_per_line: bool, recognise: Recogniser) -> Table:
    """Objects in an array, in an array under one key, or one after another."""
    records = []
    for record in json_values(text):
        records.append(record)
        check_rows(len(records))
    if len(records) == 1:
        whole = records[0][1]
        if isinstance(whole, dict) and not one_per_line:
            whole = _unwrapped(whole, recognise)
        if isinstance(whole, list):
            records = list(enumerate(whole, 1))
    for number, record in records:
        if not isinstance(record, dict):
            raise InvalidInputError(f"Row {number} is not a JSON object.")
    columns = list(dict.fromkeys(name for _, record in records for name in record))
    return Table(columns, records, typed=True)


def _unwrapped(whole: dict[str, Any], recognise: Recogniser) -> Any:
    values = list(whole.values())
    if not recognise(list(whole)):
        arrays = [v for v in values if v and isinstance(v, list) and isinstance(v[0], dict)]
        return arrays[0] if len(arrays) == 1 else whole
    if all(isinstance(v, list) or (v and isinstance(v, dict) and "0" in v) for v in values):
        raise InvalidInputError(
            "The file could be one row, or a table saved column by column. Save it as an array "
            'with an object for each row (in pandas: `to_json(orient="records")`).'
        )
    return whole


def read_parquet(data: bytes) -> Table:
    import pyarrow.parquet as pq

    records: list[dict[str, Any]] = []
    try:
        file = pq.ParquetFile(pa.BufferReader(data), arrow_extensions_enabled=True)
        check_rows(file.metadata.num_rows)
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        check_size(sum(group.total_byte_size for group in groups), "Decompressed, the file")
        size = 0
        for batch in file.iter_batches(_PARQUET_BATCH_ROWS):
            size += batch.nbytes
            check_size(size, "Decompressed, the file")
            records += batch.to_pylist(maps_as_pydicts="strict")
        for column in file.schema_arrow:
            if isinstance(column.type, pa.JsonType):
                for record in records:
                    record[column.name] = json.loads(record[column.name] or "null")
    except (
        pa.ArrowException,
        OSError,
        ValueError,
        KeyError,
        OverflowError,
        RecursionError,
    ) as error:
        raise InvalidInputError(f"The file cannot be read as Parquet: {error}") from error
    return Table(file.schema_arrow.names, enumerate(records, 1), typed=True)
