"""Finds secrets in a pasted table, by their column's name: CSV, TSV, Markdown, psql or INSERT."""

import re
from collections.abc import Iterator

from curation.masking.names import Holds, held_by
from curation.masking.values import Range, is_secret

_HEADINGS = re.compile(r'^["\w -]{0,60}+([,;\t|])[,;\t|"\w -]{1,500}+\r?$', re.MULTILINE)
_INSERT = re.compile(r"(?i)\(([\w, \"`]{1,500}+)\)\s{0,40}+values")
_ROW = re.compile(r"[\s,]{0,40}+\(([^()\n]*+)\)")
_LINE = re.compile(r"\n[^\n]*+")


def tabled_secrets(text: str) -> Iterator[Range]:
    for insert in _INSERT.finditer(text):
        columns, offset = _secret_columns(insert[1].split(",")), insert.end()
        while columns and (row := _ROW.match(text, offset)):
            yield from _secret_cells(row[1].split(","), columns, row.start(1))
            offset = row.end()
    offset = 0
    while headings := _HEADINGS.search(text, offset):
        offset, separator = headings.end(), headings[1]
        names = headings[0].split(separator)
        columns = _secret_columns(names)
        while columns and (row := _LINE.match(text, offset)):
            cells = row[0][1:].split(separator)
            if len(cells) != len(names) and row[0].strip("\r\n-+| "):
                break
            yield from _secret_cells(cells, columns, offset + 1)
            offset = row.end()


def _secret_columns(names: list[str]) -> dict[int, Holds]:
    short = (name if len(name.split()) < 3 else "" for name in names)
    return {place: holds for place, name in enumerate(short) if (holds := held_by(name))}


def _secret_cells(cells: list[str], columns: dict[int, Holds], offset: int) -> Iterator[Range]:
    for place, cell in enumerate(cells):
        value = cell.strip(" \"'\r")
        # A plain word is left alone, since a list of arguments can look like a table.
        if place in columns and is_secret(value, columns[place], literal=False):
            start = offset + cell.index(value)
            yield start, start + len(value)
        offset += len(cell) + 1
