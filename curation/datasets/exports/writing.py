"""Writes a version in each export format. JSONL, CSV and Parquet import again unchanged."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import IO, Any, NamedTuple

import msgspec
import pyarrow as pa

from curation.contract.dataset_files import ExportCounts, ExportFormat
from curation.datasets.examples import Examples, ExampleSelection
from curation.datasets.exports.eval_tools import deepeval_golden, inspect_sample, promptfoo_test
from curation.datasets.exports.finetuning import finetuning_line
from curation.datasets.exports.spreadsheet import write_csv
from curation.datasets.files.columns import EXPORTED_FROM, SECTIONS
from curation.datasets.model import Content, Example, Version

_JSON, _LINES = "application/json", "application/x-ndjson"
_encoder = msgspec.json.Encoder()


class FileKind(NamedTuple):
    suffix: str
    media_type: str
    convert: Callable[[Content, str], dict[str, Any] | None] | None = None
    """For another tool's format: makes its record of an example and that example's id."""


FILE_KINDS: dict[ExportFormat, FileKind] = {
    "jsonl": FileKind("jsonl", _LINES),
    "csv": FileKind("csv", "text/csv"),
    "parquet": FileKind("parquet", "application/vnd.apache.parquet"),
    "openai": FileKind("openai.jsonl", _LINES, finetuning_line),
    "promptfoo": FileKind("promptfoo.json", _JSON, promptfoo_test),
    "inspect": FileKind("inspect.jsonl", _LINES, inspect_sample),
    "deepeval": FileKind("deepeval.json", _JSON, deepeval_golden),
}


def export(
    examples: Examples,
    version: Version,
    selection: ExampleSelection,
    kind: ExportFormat,
    public_id: Callable[[int], str],
    out: IO[bytes],
) -> ExportCounts:
    """Memory stays flat. `public_id` names the examples that have no key."""
    counts: ExportCounts = {"written": 0, "unreviewed": 0, "incomplete": 0}

    def name(example: Example) -> str:
        return example.key or public_id(example.id)

    def records(embed: Callable[[str], Any]) -> Iterator[list[dict[str, Any]]]:
        for chunk in examples.stream(version, selection):
            yield [_record(example, name(example), embed, version.stamp) for example in chunk]

    def converted(convert: Callable[[Content, str], dict[str, Any] | None]) -> Iterator[bytes]:
        for example in chain.from_iterable(examples.stream(version, selection)):
            if example.review == "rejected":
                counts["rejected"] = counts.get("rejected", 0) + 1
            elif example.review == "needs_review":
                counts["unreviewed"] += 1
            elif record := convert(example, name(example)):
                counts["written"] += 1
                yield _encoder.encode(record)
            else:
                counts["incomplete"] += 1

    _, media_type, convert = FILE_KINDS[kind]
    if convert:
        (_write_array if media_type == _JSON else _write_lines)(converted(convert), out)
        return counts
    if kind == "parquet":
        _write_parquet(records(str), out)
    elif kind == "csv":
        write_csv(lambda: chain.from_iterable(records(msgspec.json.decode)), out)
    else:
        out.writelines(map(_encoder.encode_lines, records(msgspec.Raw)))
    counts["written"] = examples.count(version, selection)
    return counts


def _record(example: Example, name: str, embed: Callable[[str], Any], stamp: str) -> dict[str, Any]:
    return {
        "id": name,
        "input": embed(example.input_json),
        "output": embed(example.output_json),
        "metadata": embed(example.metadata_json),
        "splits": example.splits,
        "span_id": example.source.span_id if example.source else None,
        "review": example.review,
        EXPORTED_FROM: stamp,
    }


def _write_lines(records: Iterable[bytes], out: IO[bytes]) -> None:
    out.writelines(record + b"\n" for record in records)


def _write_array(records: Iterable[bytes], out: IO[bytes]) -> None:
    out.write(b"[")
    out.writelines((b",\n" if place else b"\n") + record for place, record in enumerate(records))
    out.write(b"\n]\n")


def _write_parquet(chunks: Iterable[list[dict[str, Any]]], out: IO[bytes]) -> None:
    """Examples share no schema, so each section is a column of Parquet's JSON type."""
    import pyarrow.parquet as pq

    def schema(section: pa.DataType) -> pa.Schema:
        text, sections = pa.string(), dict.fromkeys(SECTIONS, section)
        last = dict.fromkeys(("span_id", "review", EXPORTED_FROM), text)
        return pa.schema({"id": text, **sections, "splits": pa.list_(text), **last})

    with pq.ParquetWriter(out, schema(pa.json_()), compression="zstd") as writer:
        for chunk in chunks:
            writer.write_table(pa.Table.from_pylist(chunk, schema(pa.string())).cast(writer.schema))
