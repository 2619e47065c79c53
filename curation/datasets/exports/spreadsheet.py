"""Writes examples as a CSV file that people can label in a spreadsheet and upload again."""

import csv
import io
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import IO, Any

from collector.analysis.spreadsheet import escape
from curation.datasets.content import json_text
from curation.datasets.files.columns import EXPORTED_FROM, JSON_MARK, SECTIONS
from curation.datasets.files.rows import parsed_cell

_MAX_COLUMNS_PER_SECTION = 100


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


def write_csv(records: Callable[[], Iterator[dict[str, Any]]], out: IO[bytes]) -> None:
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
