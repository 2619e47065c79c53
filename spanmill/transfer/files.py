"""Imports a file of spans, whether it is OTLP or another tool's download."""

import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO, Any, Protocol, cast

from collector.errors import SpanmillError
from collector.model.json_text import read_json
from spanmill.client import Client, RequestError
from spanmill.client.otlp_import import (
    REQUEST_BYTES,
    Imported,
    add_to,
    file_contents,
    import_contents,
    line_of,
    refused,
)
from spanmill.client.otlp_layout import Data, MalformedError, json_records
from spanmill.transfer.destination import send_annotations, send_spans
from spanmill.transfer.formats import jaeger, langfuse, phoenix, tempo
from spanmill.transfer.formats.base import Converted, Record


class _Format(Protocol):
    NAME: str

    def recognises(self, record: Record, /) -> bool: ...

    def read(self, record: Record, /) -> Converted: ...


_FORMATS: tuple[_Format, ...] = (tempo, jaeger, phoenix, langfuse)
_STARTS_AS_OTLP = re.compile(rb'\W*(?:"\w+"\W*)?"resource(?:S|_s)pans"')
_PARQUET_ROWS = 500

_Located = tuple[Any, float, Callable[[], str]]
"""A record, the share of the file that has been read, and what names its place in a message."""


def import_file(
    client: Client, source: Path | IO[bytes], project: str | None, progress: Callable[[float], None]
) -> Imported:
    """`progress` gets 0 to 1. A file that cannot be read raises `RequestError` with status 400."""
    name = str(source) if isinstance(source, Path) else "Standard input"
    with ExitStack() as stack:
        data = file_contents(source, name, stack)
        is_parquet = data[:4] == b"PAR1"
        records = _parquet_rows(name, data) if is_parquet else _json_records(name, data)
        try:
            first = None if _STARTS_AS_OTLP.match(data) else next(records, None)
        except RequestError:
            if is_parquet:
                raise
            first = None  # It may be protobuf. If not, the reader of OTLP says what is wrong.
        if first and _format_of(first[0]):
            return _convert_and_send(client, name, chain([first], records), project, progress)
        if is_parquet:
            raise refused(f"{name} lacks the columns of Phoenix's span dataframe.")
        return import_contents(client.connection, name, data, project, progress)


def _format_of(record: Any) -> _Format | None:
    return next((f for f in _FORMATS if isinstance(record, dict) and f.recognises(record)), None)


def _convert_and_send(
    client: Client,
    name: str,
    records: Iterator[_Located],
    project: str | None,
    progress: Callable[[float], None],
) -> Imported:
    done, waiting, size = Imported(spans=0, rejected=0, reasons=[], skipped=0), Converted(), 0

    def send() -> None:
        add_to(done, send_spans(client, waiting.resources, project))
        for target in ("span", "trace"):
            scores = [each for each in waiting.annotations if f"{target}_id" in each]
            refusals = send_annotations(client, project, target, scores)
            done["reasons"] += [f"A score was left out: {why}" for why in refusals]

    for record, share, place in records:
        if not (format := _format_of(record)):
            done["skipped"] += 1
            continue
        try:
            converted = format.read(record)
        except (LookupError, TypeError, ValueError, AttributeError, SpanmillError) as error:
            why = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
            done["rejected"] += 1
            done["reasons"].append(f"The {format.NAME} record at {place()} was left out: {why}")
            continue
        waiting.resources += converted.resources
        waiting.annotations += converted.annotations
        if (size := size + sum(each.ByteSize() for each in converted.resources)) > REQUEST_BYTES:
            send()
            waiting, size = Converted(), 0
            progress(share)
    send()
    if not done["spans"] + done["rejected"]:
        raise refused(f"{name} holds no spans.")
    return done


def _json_records(name: str, data: Data) -> Iterator[_Located]:
    try:
        for start, end in json_records(data):
            try:
                record = read_json(data[start:end].decode())
            except ValueError as error:
                raise MalformedError(
                    f"the JSON that starts here is not valid: {error}", start
                ) from None
            yield record, end / len(data), partial(line_of, data, start)
    except MalformedError as error:
        raise refused(f"{name}, {line_of(data, error.offset)}: {error}.") from None


def _parquet_rows(name: str, data: Data) -> Iterator[_Located]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        file = pq.ParquetFile(cast(IO[bytes], data))
        rows = (row for batch in file.iter_batches(_PARQUET_ROWS) for row in batch.to_pylist())
        for number, row in enumerate(rows, 1):
            yield row, number / file.metadata.num_rows, partial("row {:,}".format, number)
    except (pa.ArrowException, OSError) as error:
        raise refused(f"{name} is a damaged Parquet file: {error}") from None
