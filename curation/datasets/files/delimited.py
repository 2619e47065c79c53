"""Reading CSV and TSV. Every cell stays the text that it is."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice

from collector.errors import InvalidInputError
from curation.datasets.files.table import (
    HEADER_ROWS,
    MAX_TEXT,
    FileTable,
    HeaderMatcher,
    check_values,
    filled,
    grid_table,
    header_place,
    likely_header,
    text_too_long,
)

_SEPARATORS = ",;\t|"
_LINE = re.compile(r"[^\r\n]*+(?:\r\n?|\n)|[^\r\n]+")

csv.field_size_limit(MAX_TEXT)


def read_delimited(text: str, usual_separator: str, recognise: HeaderMatcher) -> FileTable:
    """The separator is the one that splits a row into the needed columns."""
    separators = dict.fromkeys(usual_separator + _SEPARATORS)
    tops = {separator: _top(text, separator) for separator in separators}
    places = {separator: header_place(top, recognise) for separator, top in tops.items()}
    headers = {separator: place for separator, place in places.items() if place is not None}
    if not tops[usual_separator]:
        return FileTable([], [])
    if not headers:
        fitting = [separator for separator, top in tops.items() if _splits_evenly(top)]
        headers = {s: likely_header(tops[s]) for s in fitting or [usual_separator]}
    separator = max(headers, key=lambda s: filled(tops[s][headers[s]]))
    top, place = tops[separator], headers[separator]

    # A header that is typed as `a, b, c` shows that such spaces are no part of the values.
    others = top[place][1:]
    spaced = bool(others) and all(name.startswith(" ") for name in others)
    rows = _numbered(text, separator, spaced)
    top = [cells for _, cells in islice(rows, place + 1)]
    return grid_table(top, place, _of_width(rows, top[place], separator))


def _splits_evenly(top: list[list[str]]) -> bool:
    """Whether most rows have the same number of cells, and more than one."""
    widths = Counter(len(cells) for cells in top if filled(cells))
    return any(width > 1 and 2 * count > widths.total() for width, count in widths.items())


def _lines(text: str, separator: str) -> Iterator[str]:
    """`io.StringIO` would hold the text again, at four bytes a character."""
    for found in _LINE.finditer(text):
        if found.end() - found.start() > MAX_TEXT:
            raise text_too_long()
        check_values(found[0].count(separator))
        yield found[0]


def _top(text: str, separator: str) -> list[list[str]]:
    return list(
        _counted(islice(csv.reader(_lines(text, separator), delimiter=separator), HEADER_ROWS))
    )


def _counted(rows: Iterator[list[str]]) -> Iterator[list[str]]:
    cells = 0
    try:
        for row in rows:
            check_values(cells := cells + max(len(row), 1))
            yield row
    except csv.Error as error:
        if "field limit" in str(error):
            raise text_too_long() from error
        raise


def _numbered(text: str, separator: str, spaced: bool) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(
        _lines(text, separator), delimiter=separator, skipinitialspace=spaced, strict=True
    )
    number = 0
    try:
        for number, cells in enumerate(_counted(reader), 1):
            yield number, cells
    except csv.Error as error:
        raise InvalidInputError(
            f"Row {number + 1} has a quote that is not closed where its cell ends ({error}). "
            'Inside a quoted cell, a quote is written twice ("").'
        ) from error


def _of_width(
    rows: Iterator[tuple[int, list[str]]], header: list[str], separator: str
) -> Iterator[tuple[int, list[str]]]:
    """A row of another width than the rest may have its values under the wrong names."""
    named = max((i + 1 for i, name in enumerate(header) if name.strip()), default=0)
    first_width = 0
    for number, cells in rows:
        width = len(cells)
        if width != named and filled(cells):
            usual = width in (len(header), first_width or width)
            if width < named or filled(cells[named:]) or not usual:
                raise InvalidInputError(
                    f"Row {number} has {width} {'cell' if width == 1 else 'cells'}, but the header "
                    f"names {named}. Each row needs a cell for every column, and a value that "
                    f"holds {separator!r} or a line break needs quotes around it."
                )
        if not first_width and filled(cells):
            first_width = width
        yield number, cells
