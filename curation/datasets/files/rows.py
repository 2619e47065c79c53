"""Turning a table's records into rows to upload, and naming the row of each fault."""

import ast
import re
from collections.abc import Callable, Sequence
from typing import Any, get_args

import msgspec

from collector.analysis.spreadsheet import unescape
from collector.errors import InvalidInputError
from collector.json_size import check_json_values
from curation.datasets.content import is_blank, new_content
from curation.datasets.files.columns import SECTIONS, Columns, Field, Layout
from curation.datasets.files.table import (
    MAX_EXAMPLE_BYTES,
    MAX_VALUES,
    Table,
    Unusable,
    check_rows,
    check_size,
)
from curation.datasets.model import Ref, Review
from curation.datasets.upload import Row

_SPAN_ID = re.compile(r"(?:0x)?([0-9a-f]{16})")
_TOTAL = re.compile(r"\s*(?:grand )?totals?:?\s*", re.IGNORECASE)
_ABSENT = object()


def rows_from(table: Table, layout: Layout, example_ref: Callable[[str], Ref]) -> list[Row]:
    rows, size = [], 0
    unused = set(layout.unused)
    used = [name for name in table.columns if name not in unused]
    for number, record in table.records:
        try:
            if not (table.typed or _prepare_cells(record, used, layout.exported)):
                continue
            rows.append(_row(number, record, layout, table.typed, example_ref))
        except InvalidInputError as error:
            raise InvalidInputError(f"Row {number}: {error}") from error
        check_rows(len(rows))
        # Column names and merged cells are written once in a file, and here once for each row.
        content = rows[-1].content
        size += len(content.input_json) + len(content.output_json) + len(content.metadata_json)
        check_size(size, "As examples, the upload", MAX_EXAMPLE_BYTES)
    if not rows:
        raise InvalidInputError("The upload has no rows.")
    if not (table.typed or layout.exported):
        _check_sheet(rows)
    return rows


def rows_from_lists(
    lists: dict[str, Sequence[Any]], example_ref: Callable[[str], Ref]
) -> list[Row]:
    """From parallel lists, each named like a column of a JSONL export. An empty one is left out."""
    given = {name: values for name, values in lists.items() if values or name == "input"}
    for name, values in given.items():
        if len(values) != len(given["input"]):
            raise InvalidInputError(
                f"There are {len(given['input'])} inputs, but {len(values)} values for `{name}`."
            )
    records = (dict(zip(given, cells, strict=True)) for cells in zip(*given.values(), strict=True))
    table = Table(list(given), enumerate(records, 1), typed=True)
    return rows_from(table, Layout.of(Columns(), table.columns), example_ref)


def parsed_cell(cell: str) -> Any:
    """The value of a cell that is JSON, and otherwise its text."""
    if len(cell) > MAX_VALUES:
        check_json_values(cell.encode(errors="replace"), MAX_VALUES, "A cell")
    try:
        return msgspec.json.decode(cell)
    except (ValueError, RecursionError):
        return cell


def _prepare_cells(record: dict[str, Any], used: Sequence[str], escaped: bool) -> bool:
    """Returns whether any of the used cells is filled in."""
    filled = False
    for name in used:
        cell = record[name]
        if isinstance(cell, Unusable):
            raise InvalidInputError(f"In the column {name!r}, {cell.why}.")
        if escaped:
            record[name] = unescape(cell)
        filled = filled or bool(cell.strip())
    return filled


def _check_sheet(rows: list[Row]) -> None:
    """Refuses what is in a spreadsheet by mistake or for its readers, and is no example."""
    if all(is_blank(row.content.input) for row in rows):
        raise InvalidInputError("The input is blank in every row. Is it the right column?")
    last = rows[-1]
    texts = [str(value) for value in last.content.input.values() if not is_blank(value)]
    if len(rows) > 1 and texts and _TOTAL.fullmatch(texts[0]) and is_blank(last.content.output):
        raise InvalidInputError(
            f"Row {last.number} looks like a total under the table. Delete it, or, "
            "if it is an example, move it up."
        )


def _row(
    number: int,
    record: dict[str, Any],
    layout: Layout,
    typed: bool,
    example_ref: Callable[[str], Ref],
) -> Row:
    if typed and not any(field.column in record for field in layout.sections["input"]):
        raise InvalidInputError(f"It has no {layout.sections['input'][0].column!r}.")
    input, output, metadata = (_section(s, layout.sections[s], record, typed) for s in SECTIONS)
    name = _name(record.get(layout.example_id)) if layout.example_id else None
    ref = example_ref(name) if name else None
    content = new_content(
        input,
        output,
        metadata,
        key=ref if isinstance(ref, str) else None,
        splits=[split for column in layout.splits for split in _splits(record.get(column))],
        review=_review(record.get(layout.review)) if layout.review else None,
    )
    span_id = _span_id(record.get(layout.span_id)) if layout.span_id else None
    return Row(number, content, span_id, ref if isinstance(ref, int) else None, bool(layout.splits))


def _section(
    name: str, fields: Sequence[Field], record: dict[str, Any], typed: bool
) -> dict[str, Any]:
    whole: dict[str, Any] = {}
    section: dict[str, Any] = {}
    for field in fields:
        value = record.get(field.column, _ABSENT)
        if not typed and field.cells != "text":
            value = _cell_value(value, field)
        if value is _ABSENT:
            continue
        if not field.path:
            whole = value if isinstance(value, dict) else {} if value is None else {name: value}
            continue
        place = section
        for key in field.path[:-1]:
            place = place.setdefault(key, {})
        place[field.path[-1]] = value
    return whole | section


def _cell_value(cell: str, field: Field) -> Any:
    is_structure = cell.lstrip().startswith(("{", "["))
    if field.cells != "json":
        return parsed_cell(cell) if is_structure else cell
    value = parsed_cell(cell)
    if is_structure and value is cell:
        raise InvalidInputError(f"The JSON in the column {field.column!r} is not valid.")
    return value if cell.strip() else _ABSENT


def _name(value: Any) -> str | None:
    """An id or a split's name. pandas stores whole numbers as floats in a column with gaps."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if is_blank(value) or value != value:
        return None
    if isinstance(value, dict | list):
        raise InvalidInputError("An id or a split's name must be text or a number.")
    return str(value)


def _splits(value: Any) -> list[str]:
    """One name or a list of them, also as JSON or as pandas writes a list into a CSV file."""
    if isinstance(value, str):
        value = value.strip()
        if value.startswith("[") and isinstance(value := parsed_cell(value), str):
            try:
                value = ast.literal_eval(value[:10_000])
            except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
                raise InvalidInputError(f"{value[:60]!r} is not a list of split names.") from None
    return list(filter(None, map(_name, value if isinstance(value, list) else [value])))


def _span_id(value: Any) -> str | None:
    if (text := _name(value)) is None:
        return None
    if matched := _SPAN_ID.fullmatch(text.strip().lower()):
        return matched[1]
    raise InvalidInputError(f"{text[:60]!r} is not a span id, which has 16 hexadecimal digits.")


def _review(value: Any) -> Review | None:
    if (text := _name(value)) is None:
        return None
    states: tuple[Review, ...] = get_args(Review)
    for state in states:
        if state == "_".join(text.lower().split()):
            return state
    raise InvalidInputError(f"The review state {text[:60]!r} is none of {', '.join(states)}.")
