"""From an uploaded file to rows. Every import goes through `read_file`."""

import gzip
import io
import json
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePath

from collector.errors import InvalidInputError, UnsupportedMediaError
from curation.datasets.files.columns import ColumnChoice, ColumnLayout
from curation.datasets.files.delimited import read_delimited
from curation.datasets.files.records import read_json, read_parquet
from curation.datasets.files.rows import rows_from
from curation.datasets.files.table import MAX_UPLOAD_BYTES, FileTable, HeaderMatcher, check_size
from curation.datasets.model import Ref
from curation.datasets.upload.rows import ParsedUpload

FORMATS = ("csv", "tsv", "json", "jsonl", "parquet", "xlsx")

_OTHER_NAMES = {"txt": "csv", "tab": "tsv", "ndjson": "jsonl", "pq": "parquet", "xlsm": "xlsx"}
_MEDIA_TYPES = {
    "text/csv": "csv",
    "text/tab-separated-values": "tsv",
    "application/json": "json",
    "application/jsonl": "jsonl",
    "application/x-ndjson": "jsonl",
}


@dataclass(frozen=True)
class UploadedFile:
    data: bytes
    """It may be gzipped."""
    name: str = ""
    media_type: str = ""
    format: str | None = None
    """By default it follows from the name, or else from the media type."""
    encoding: str | None = None
    sheet: str | None = None


def read_file(
    file: UploadedFile,
    columns: ColumnChoice,
    example_ref: Callable[[str], Ref],
    dataset_keys: Mapping[str, Sequence[str]] | None = None,
) -> ParsedUpload:
    """`example_ref` recognises the server's own ids.

    `dataset_keys` are the keys, by section, of the dataset that the file is meant for.
    """
    table = read_table(file, columns.recognise)
    return rows_from(
        table, ColumnLayout.of(columns, table.columns, dataset_keys or {}), example_ref
    )


def decoded(data: bytes, encoding: str | None = None) -> str:
    """By default UTF-8, or what a byte-order mark says."""
    try:
        return data.decode(encoding or json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InvalidInputError(
            f"Line {line} is not {error.encoding.upper()} text. Save the file as UTF-8, or name "
            "its encoding (Excel on Windows often writes cp1252)."
        ) from error
    except (LookupError, ValueError) as error:
        raise InvalidInputError(
            f"{encoding!r} is not a text encoding that can read this."
        ) from error


def read_table(file: UploadedFile, recognise: HeaderMatcher) -> FileTable:
    table = _parse(file, recognise)
    if not table.columns:
        raise InvalidInputError("The file is empty.")
    return table


def _parse(file: UploadedFile, recognise: HeaderMatcher) -> FileTable:
    data, kind = _decompressed(file.data), _format(file)
    if kind == "parquet":
        return read_parquet(data)
    if kind == "xlsx":
        from curation.datasets.files.workbook import read_workbook

        return read_workbook(data, file.sheet, recognise)
    text = decoded(data, file.encoding).removeprefix("\ufeff")
    if kind in ("json", "jsonl"):
        return read_json(text, kind == "jsonl", recognise)
    return read_delimited(text, "\t" if kind == "tsv" else ",", recognise)


def _format(file: UploadedFile) -> str:
    suffix = PurePath(file.name.lower().removesuffix(".gz")).suffix[1:]
    by_media_type = _MEDIA_TYPES.get(file.media_type.partition(";")[0].strip(), "")
    for kind in [file.format.lower()] if file.format else [suffix, by_media_type]:
        if (known := _OTHER_NAMES.get(kind, kind)) in FORMATS:
            return known
    raise UnsupportedMediaError(
        f"{file.format or file.name!r} is not a known kind of file. Save it as one of "
        f"{', '.join(FORMATS)}, or name one of these as its format."
    )


def _decompressed(data: bytes) -> bytes:
    check_size(len(data))
    if not data.startswith(b"\x1f\x8b"):
        return data
    try:
        with gzip.open(io.BytesIO(data)) as stream:
            inflated = stream.read(MAX_UPLOAD_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise InvalidInputError(f"The gzipped file is damaged: {error}.") from error
    check_size(len(inflated), "Decompressed, the file")
    return inflated
