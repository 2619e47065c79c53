"""What every file format is read into, and finding the header in a grid of cells."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from collector.errors import TooLargeError

MAX_UPLOAD_BYTES = 128 * 2**20
"""As sent, and again after decompression."""
MAX_EXAMPLE_BYTES = 2 * MAX_UPLOAD_BYTES
MAX_TEXT = 32_000_000
"""Characters. Python may take four bytes for each, in each of several copies."""
MAX_ROWS = 500_000
MAX_VALUES = 5_000_000
"""Cells, or JSON values."""
HEADER_ROWS = 30
"""How far down a header is looked for."""

HeaderMatcher = Callable[[Sequence[str]], int]
"""How many columns the upload needs, if a row's cells name all of them. Otherwise 0."""


@dataclass(frozen=True)
class UnusableCell:
    """A cell that is an error only if its column is used."""

    why: str


@dataclass(frozen=True)
class FileTable:
    columns: list[str]
    records: Iterable[tuple[int, dict[str, Any]]]
    """Each with its number as the file's author counts: the row in a sheet, the line in JSONL."""
    typed: bool = False
    """False when every cell is text."""
    notes: list[str] = field(default_factory=list)
    sheets: list[str] = field(default_factory=list)
    """Of a workbook: the visible ones, starting with the one that was read."""


def check_size(size: int, what: str = "The upload", limit: int = MAX_UPLOAD_BYTES) -> None:
    if size > limit:
        raise TooLargeError(
            f"{what} is larger than the limit of {limit // 2**20} MiB. "
            "Split it, and append the parts."
        )


def check_rows(count: int) -> None:
    if count > MAX_ROWS:
        raise TooLargeError(
            f"The upload has more than {MAX_ROWS:,} rows. Split it, and append the parts."
        )


def check_values(count: int) -> None:
    if count > MAX_VALUES:
        raise TooLargeError(
            f"The upload has more than {MAX_VALUES:,} values. Split it, and append the parts."
        )


def text_too_long() -> TooLargeError:
    return TooLargeError(f"A text, cell or CSV line has more than {MAX_TEXT:,} characters.")


def filled(cells: Sequence[Any]) -> int:
    return sum(map(_has_value, cells))


def header_place(top: Sequence[Sequence[Any]], recognise: HeaderMatcher) -> int | None:
    """The first row that names the needed columns, which may stand under a title."""
    widest = 0
    for place, cells in enumerate(top):
        named = recognise([cell for cell in cells if isinstance(cell, str)])
        # One matching word under a row that is just as wide is more likely a value than a header.
        if named > 1 or (named and (widest < filled(cells) or widest == 1)):
            return place
        widest = max(widest, filled(cells))
    return None


def likely_header(top: Sequence[Sequence[Any]]) -> int:
    """The first of the fullest rows, for when no row names the needed columns."""

    def fullness(place: int) -> tuple[int, bool]:
        # The first cell is not counted, since pandas leaves its index column without a name.
        return filled(top[place][1:]), filled(top[place]) > 0

    return max(range(len(top)), key=fullness, default=0)


def grid_table(
    top: Sequence[Sequence[Any]], place: int, rows: Iterable[tuple[int, Sequence[Any]]]
) -> FileTable:
    """`rows` are those under the header. Empty ones, and columns without a name, are left out."""
    names = [cell if isinstance(cell, str) else "" for cell in (top[place] if top else ())]
    columns = [name for name in dict.fromkeys(names) if name.strip()]
    last = {name: i for i, name in enumerate(names)}
    repeated = [(i, name) for i, name in enumerate(names) if name.strip() and i != last[name]]

    def record(cells: Sequence[Any]) -> dict[str, Any]:
        values = dict(zip(names, cells, strict=False))
        for i, name in repeated:
            if cells[i] != values[name]:
                values[name] = UnusableCell("two columns have this name, and their values differ")
        return values

    notes = []
    if any(map(filled, top[:place])):
        notes.append(f"The header is in row {place + 1}. What stands above it was left out.")
    records = ((number, record(cells)) for number, cells in rows if any(map(_has_value, cells)))
    return FileTable(columns, records, notes=notes)


def _has_value(cell: Any) -> bool:
    return not isinstance(cell, str) or bool(cell.strip())
