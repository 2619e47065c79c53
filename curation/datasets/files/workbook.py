"""Reading xlsx. Cells become text, so that a sheet gives the same examples as its CSV."""

import datetime
import io
import posixpath
import re
import zipfile
import zlib
from typing import Any
from xml.etree import ElementTree

import numpy as np
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from collector.errors import InvalidInputError, TooLargeError
from curation.datasets.files.table import (
    HEADER_ROWS,
    FileTable,
    HeaderMatcher,
    UnusableCell,
    check_size,
    filled,
    grid_table,
    header_place,
    likely_header,
)
from curation.datasets.upload.rows import rows_in_words

MAX_CELLS = 10_000_000

_CELL_ADDRESS = re.compile(rb"""\sr\s*=\s*["']([A-Za-z]*)([0-9]{1,18})["']""")
_HIDDEN_ROW = re.compile(rb"""<(?:\w{1,20}:)?row\s[^<>]*?\bhidden=["'](?:1|true)["'][^<>]*>""")
_SHARED_TEXT = re.compile(rb"<(?:\w{1,20}:)?si[\s/>]")
_SHARED_USE = re.compile(rb"""\st=["']s["'][^<]{0,500}<[\w:]{0,20}v>([0-9]{1,18})<""")
_BROKEN = (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError)


def read_workbook(data: bytes, sheet_name: str | None, recognise: HeaderMatcher) -> FileTable:
    """Without a name, the one visible sheet that has the needed columns."""
    try:
        _check_extent(data)
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        if sheet_name is not None and sheet_name not in book.sheet_names:
            raise InvalidInputError(
                f"The workbook has no sheet {sheet_name!r}. Its sheets are {book.sheet_names}."
            )
        visible = [
            about.name
            for about in book.sheets_metadata
            if about.typ == SheetTypeEnum.WorkSheet and about.visible == SheetVisibleEnum.Visible
        ]
        names = visible if sheet_name is None else [sheet_name]
        grids = {
            name: _grid(book.get_sheet_by_name(name, load_merged_cells=True)) for name in names
        }
    except _BROKEN as error:
        raise InvalidInputError(f"The file cannot be read as an xlsx workbook: {error}") from error

    places = {name: header_place(grid[:HEADER_ROWS], recognise) for name, grid in grids.items()}
    fitting = {name: place for name, place in places.items() if place is not None}
    if len(fitting) > 1:
        raise InvalidInputError(
            f"The sheets {list(fitting)} all have these columns. Name the sheet to read."
        )
    if fitting:
        [(name, place)] = fitting.items()
    elif grids:
        name = max(grids, key=lambda name: len(grids[name]))
        place = likely_header(grids[name][:HEADER_ROWS])
    else:
        return FileTable([], [])
    grid = grids[name]
    table = grid_table(grid[: place + 1], place, enumerate(grid[place + 1 :], place + 2))
    table.sheets.extend(dict.fromkeys([name, *visible]))
    under_header = (n for n in _hidden_rows(data, name) if place + 1 < n <= len(grid))
    if hidden := [number for number in under_header if filled(grid[number - 1])]:
        table.notes.append(
            f"Hidden or filtered out in the sheet, but read: {rows_in_words(hidden)}."
        )
    return table


def _hidden_rows(data: bytes, sheet_name: str) -> list[int]:
    """Their numbers, which the reader does not give (ECMA-376, part 1, 18.3.1.73)."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
            sheet = next(one for one in sheets if one.get("name") == sheet_name)
            link = next(value for name, value in sheet.items() if name.endswith("}id"))
            parts = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
            target = next(part.attrib["Target"] for part in parts if part.get("Id") == link)
            cells = archive.read(posixpath.join("xl", target).lstrip("/"))
    except (*_BROKEN, ElementTree.ParseError, LookupError, StopIteration) as error:
        raise InvalidInputError(f"The file cannot be read as an xlsx workbook: {error}") from error
    addresses = (_CELL_ADDRESS.search(row) for row in _HIDDEN_ROW.findall(cells))
    return [int(address[2]) for address in addresses if address]


def _check_extent(data: bytes) -> None:
    """The reader allocates a sheet's whole rectangle, so one far-off cell could use up memory."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        check_size(sum(part.file_size for part in archive.infolist()), "Decompressed, the file")
        if "xl/workbook.xml" not in archive.namelist():
            raise InvalidInputError("The file is a zip archive, but not an xlsx workbook.")
        check_size(_shared_text_bytes(archive), "With its repeated texts spelled out, the file")
        cells = 0
        for part in archive.infolist():
            height = width = 0
            for address in _CELL_ADDRESS.finditer(archive.read(part)):
                height = max(height, int(address[2]))
                width = max(width, _column_number(address[1][:8]))
            cells += height * width
    if cells > MAX_CELLS:
        raise TooLargeError(
            f"The workbook's sheets span more than {MAX_CELLS:,} cells. "
            "Delete the cells far outside the table, or save the sheet as CSV."
        )


def _shared_text_bytes(archive: zipfile.ZipFile) -> int:
    """A workbook stores a text once, and the reader copies it into every cell that has it."""
    parts = archive.namelist()
    shared = b"".join(archive.read(n) for n in parts if n.lower().endswith("sharedstrings.xml"))
    starts = np.fromiter((found.start() for found in _SHARED_TEXT.finditer(shared)), np.int64)
    sizes = np.diff(starts, append=len(shared))
    uses = (int(use[1]) for name in parts for use in _SHARED_USE.finditer(archive.read(name)))
    used = np.fromiter(uses, np.int64)
    return int(sizes[used[used < len(sizes)]].sum())


def _column_number(letters: bytes) -> int:
    number = 0
    for letter in letters.upper():
        number = number * 26 + letter - ord("A") + 1
    return number


def _grid(sheet: CalamineSheet) -> list[list[Any]]:
    rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    grid = [[_text(cell) for cell in row] for row in rows]
    # A cell that is merged over several rows is the value of each of them.
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
        for row in grid[top + 1 : bottom + 1]:
            if left < len(row):
                row[left] = grid[top][left]
    return grid


def _text(cell: Any) -> str | UnusableCell:
    match cell:
        case str():
            return cell
        case bool():
            return str(cell).upper()
        case float():
            # Whole numbers in full, and others to the 15 digits that a spreadsheet shows.
            return f"{cell:.0f}" if cell.is_integer() and abs(cell) < 2**53 else f"{cell:.15g}"
        case datetime.date() | datetime.time():
            return cell.isoformat()
        case CellError():
            return UnusableCell(f"the cell holds the spreadsheet error {cell.value}")
    return str(cell)
