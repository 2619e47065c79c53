"""Writes the result of a span query in each format, a batch at a time."""

import csv
import io
from collections.abc import Iterator
from typing import IO

import msgspec

from collector.analysis.spreadsheet import escape
from spanmill.client.span_stream import SpanStream


def _objects(stream: SpanStream) -> Iterator[bytes]:
    names = stream.schema.names
    for row in stream.rows(msgspec.Raw):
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
    for row in stream.rows(_bare):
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
