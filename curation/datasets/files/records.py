"""Reading JSON, JSONL and Parquet, whose values keep their types."""

import json
import re
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from collector.errors import InvalidInputError
from collector.json_size import check_json_values
from curation.datasets.files.table import (
    MAX_TEXT,
    MAX_UPLOAD_BYTES,
    MAX_VALUES,
    FileTable,
    HeaderMatcher,
    check_rows,
    check_size,
    check_values,
    text_too_long,
)

_NOT_SPACE = re.compile(r"\S")
_PARQUET_BATCH_ROWS = 256


def json_values(text: str) -> Iterator[tuple[int, Any]]:
    """The JSON values in a text, each with its line.

    The standard library's parser takes the NaN that Python and pandas write, and names the line
    of a fault.
    """
    check_json_values(text.encode(errors="replace"), MAX_VALUES, "The upload")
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
        if end - found.start() > MAX_TEXT:
            _check_texts(value)
        yield line, value


def _check_texts(whole: Any) -> None:
    unseen = [whole]
    while unseen:
        value = unseen.pop()
        if isinstance(value, dict | list):
            unseen += value.values() if isinstance(value, dict) else value
        elif isinstance(value, str) and len(value) > MAX_TEXT:
            raise text_too_long()


def read_json(text: str, one_per_line: bool, recognise: HeaderMatcher) -> FileTable:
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
            check_rows(len(whole))
            records = list(enumerate(whole, 1))
    for number, record in records:
        if not isinstance(record, dict):
            raise InvalidInputError(f"Row {number} is not a JSON object.")
    columns = list(dict.fromkeys(name for _, record in records for name in record))
    return FileTable(columns, records, typed=True)


def _unwrapped(whole: dict[str, Any], recognise: HeaderMatcher) -> Any:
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


def read_parquet(data: bytes) -> FileTable:
    import pyarrow.parquet as pq

    records: list[dict[str, Any]] = []
    try:
        file = pq.ParquetFile(pa.BufferReader(data), arrow_extensions_enabled=True)
        check_rows(file.metadata.num_rows)
        groups = list(map(file.metadata.row_group, range(file.num_row_groups)))
        chunks = [group.column(n) for group in groups for n in range(group.num_columns)]
        check_values(sum(chunk.num_values for chunk in chunks))
        check_size(sum(group.total_byte_size for group in groups), "Decompressed, the file")
        check_size(_text_bytes(data, file), "Decompressed, the file")
        for batch in file.iter_batches(_PARQUET_BATCH_ROWS):
            records += (read := batch.to_pylist(maps_as_pydicts="strict"))
            if batch.nbytes > MAX_TEXT:
                _check_texts(read)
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
    return FileTable(file.schema_arrow.names, enumerate(records, 1), typed=True)


def _text_bytes(data: bytes, file: Any) -> int:
    """Parquet stores a repeated text once. This measures them all, without spelling them out."""
    import pyarrow.parquet as pq

    texts = [leaf.path for leaf in file.schema if leaf.physical_type == "BYTE_ARRAY"]
    coded = pq.ParquetFile(pa.BufferReader(data), read_dictionary=texts)
    groups = map(coded.read_row_group, range(coded.num_row_groups))
    fixed = sum(max(leaf.length, 0) for leaf in file.schema) * file.metadata.num_rows
    if fixed > MAX_UPLOAD_BYTES:
        return int(fixed)
    return sum(_spelled_out(part) for group in groups for c in group.columns for part in c.chunks)


def _spelled_out(values: pa.Array) -> int:
    if pa.types.is_dictionary(values.type):
        return int(pc.sum(pc.binary_length(values.dictionary).take(values.indices)).as_py() or 0)
    if pa.types.is_struct(values.type):
        return sum(map(_spelled_out, values.flatten()))
    return _spelled_out(values.values) if pa.types.is_nested(values.type) else int(values.nbytes)
