"""Writes the result of a span query in each format, a batch at a time."""

import csv
import io
from collections.abc import Callable, Iterator
from typing import IO, Any

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from collector.analysis.spreadsheet import escape
from spanmill.client.span_stream import SpanStream


def rows(stream: SpanStream, read_json: Callable[[str], Any]) -> Iterator[tuple[Any, ...]]:
    """With times as ISO 8601 text."""
    for batch in stream:
        yield from zip(*(_cells(column, read_json) for column in batch.columns), strict=True)


def _cells(column: pa.Array, read_json: Callable[[str], Any]) -> list[Any]:
    if pa.types.is_timestamp(column.type):
        column = pc.strftime(column.cast(pa.timestamp("ns")), "%Y-%m-%dT%H:%M:%SZ")
    cells: list[Any] = column.to_pylist()
    if column.type == pa.json_():
        return [None if cell is None else read_json(cell) for cell in cells]
    return cells


def _objects(stream: SpanStream) -> Iterator[bytes]:
    names = stream.schema.names
    for row in rows(stream, msgspec.Raw):
        yield msgspec.json.encode(dict(zip(names, row, strict=True)))


def write_jsonl(stream: SpanStream, file: IO[bytes]) -> None:
    file.writelines(line + b"\n" for line in _objects(stream))


def write_json(stream: SpanStream, file: IO[bytes]) -> None:
    file.write(b"[")
    file.writelines((b",\n" if n else b"\n") + line for n, line in enumerate(_objects(stream)))
    file.write(b"\n]\n")


def write_csv(stream: SpanStream, file: IO[bytes]) -> None:
    text = io.TextIOWrapper(file, "utf-8", newline="")
    writer = csv.writer(text)
    writer.writerow(map(escape, stream.schema.names))
    for row in rows(stream, _bare):
        writer.writerow(escape(cell) if isinstance(cell, str) else cell for cell in row)
    text.detach()


def _bare(json_text: str) -> str:
    """Text in a column of mixed types reads as it does in any other."""
    return msgspec.json.decode(json_text, type=str) if json_text.startswith('"') else json_text


def write_parquet(stream: SpanStream, file: IO[bytes]) -> None:
    from pyarrow import parquet

    with parquet.ParquetWriter(file, stream.schema, compression="zstd") as writer:
        for batch in stream:
            writer.write_batch(batch)


WRITERS = {"jsonl": write_jsonl, "json": write_json, "csv": write_csv, "parquet": write_parquet}
