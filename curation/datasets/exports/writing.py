"""Writing a version as a file. Each format but OpenAI's imports again as the same examples."""

import csv
import io
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import IO, Any

import msgspec
import pyarrow as pa

from collector.analysis.spreadsheet import escape
from curation.contract.dataset_files import ExportFormat
from curation.datasets.content import json_text
from curation.datasets.examples import Examples, Selection
from curation.datasets.exports.finetuning import conversation
from curation.datasets.files.columns import EXPORTED_FROM, JSON_MARK, SECTIONS
from curation.datasets.files.rows import parsed_cell
from curation.datasets.model import Example, Version

MEDIA_TYPES: dict[ExportFormat, str] = {
    "jsonl": "application/x-ndjson",
    "csv": "text/csv",
    "parquet": "application/vnd.apache.parquet",
    "openai": "application/x-ndjson",
}

_MAX_COLUMNS_PER_SECTION = 100
_encode_lines = msgspec.json.Encoder().encode_lines


@dataclass
class Exported:
    written: int = 0
    unreviewed: int = 0
    """Left out of a fine-tuning file because they need review."""
    incomplete: int = 0
    """Left out of a fine-tuning file because they lack an input or an expected output."""


def export(
    examples: Examples,
    version: Version,
    selection: Selection,
    kind: ExportFormat,
    public_id: Callable[[int], str],
    out: IO[bytes],
) -> Exported:
    """Memory stays flat. `public_id` names the examples that have no key."""

    stamp = {EXPORTED_FROM: version.stamp}

    def chunks() -> Iterator[list[Example]]:
        return examples.stream(version, selection)

    def records(embed: Callable[[str], Any]) -> Iterator[list[dict[str, Any]]]:
        return (
            [_record(example, public_id, embed) | stamp for example in chunk] for chunk in chunks()
        )

    match kind:
        case "openai":
            return _write_conversations(chunks(), out)
        case "jsonl":
            out.writelines(map(_encode_lines, records(msgspec.Raw)))
        case "parquet":
            _write_parquet(records(str), out)
        case "csv":
            _write_csv(lambda: (r for chunk in records(msgspec.json.decode) for r in chunk), out)
    return Exported(examples.count(version, selection))


def _record(
    example: Example, public_id: Callable[[int], str], embed: Callable[[str], Any]
) -> dict[str, Any]:
    return {
        "id": example.key or public_id(example.id),
        "input": embed(example.input_json),
        "output": embed(example.output_json),
        "metadata": embed(example.metadata_json),
        "splits": example.splits,
        "span_id": example.source.span_id if example.source else None,
        "review": example.review,
    }


def _write_conversations(chunks: Iterable[list[Example]], out: IO[bytes]) -> Exported:
    exported = Exported()
    for chunk in chunks:
        reviewed = [example for example in chunk if example.review != "needs_review"]
        complete = list(filter(None, (conversation(e.input, e.output) for e in reviewed)))
        out.write(_encode_lines(complete))
        exported.written += len(complete)
        exported.unreviewed += len(chunk) - len(reviewed)
        exported.incomplete += len(reviewed) - len(complete)
    return exported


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


@dataclass(frozen=True)
class _CsvColumn:
    section: str
    key: str | None = None
    """None holds the whole section."""
    is_text: bool = False

    @property
    def name(self) -> str:
        path = self.section if self.key is None else f"{self.section}.{self.key}"
        return path if self.is_text else path + JSON_MARK

    def cell(self, section: dict[str, Any]) -> str:
        if self.key is None:
            return json_text(section) if section else ""
        if self.key not in section:
            return ""
        value = section[self.key]
        if self.is_text or (_is_plain(value) and value.strip() and parsed_cell(value) is value):
            return str(value)
        return json_text(value)


def _write_csv(records: Callable[[], Iterator[dict[str, Any]]], out: IO[bytes]) -> None:
    columns = _csv_columns(records())
    # Without the byte-order mark, Excel reads UTF-8 as the local code page.
    text = io.TextIOWrapper(out, "utf-8-sig", newline="")
    writer = csv.writer(text)
    writer.writerow(
        ["id", *(column.name for column in columns), "splits", "span_id", "review", EXPORTED_FROM]
    )
    for record in records():
        cells = [
            record["id"],
            *(column.cell(record[column.section]) for column in columns),
            _splits_cell(record["splits"]),
            _span_cell(record["span_id"] or ""),
            record["review"] or "",
            record[EXPORTED_FROM],
        ]
        writer.writerow(map(escape, cells))
    text.detach()


def _csv_columns(records: Iterable[dict[str, Any]]) -> list[_CsvColumn]:
    """A column for each key, so that people can label in a spreadsheet."""
    texts: dict[str, Counter[str]] = {section: Counter() for section in SECTIONS}
    total, has_odd_messages = 0, set()
    for record in records:
        total += 1
        for section, counts in texts.items():
            if len(counts) <= _MAX_COLUMNS_PER_SECTION:
                for key, value in record[section].items():
                    counts[key] += _is_plain(value)
            # An import would read these as the text of a message.
            if not isinstance(record[section].get("messages", []), list):
                has_odd_messages.add(section)
    columns = []
    for section, counts in texts.items():
        fits = 0 < len(counts) <= _MAX_COLUMNS_PER_SECTION and section not in has_odd_messages
        if fits and all(map(_suits_a_header, counts)):
            columns += [_CsvColumn(section, key, count == total) for key, count in counts.items()]
        else:
            columns.append(_CsvColumn(section))
    return columns


def _is_plain(value: Any) -> bool:
    return isinstance(value, str) and not value.lstrip().startswith(("{", "["))


def _suits_a_header(key: str) -> bool:
    """A dot in a header would nest the key, and spaces around it would be dropped."""
    return key == key.strip() and key.translate(str.maketrans("_- ", "aaa")).isalnum()


def _splits_cell(splits: tuple[str, ...]) -> str:
    if len(splits) == 1 and _is_plain(splits[0]) and splits[0] == splits[0].strip():
        return splits[0]
    return json_text(splits) if splits else ""


def _span_cell(span_id: str) -> str:
    """A spreadsheet would round an id that happens to read as a number."""
    return f"0x{span_id}" if span_id.replace("e", "", 1).isdigit() else span_id
