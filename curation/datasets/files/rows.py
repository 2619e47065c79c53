"""Turning a table's records into rows to upload, and naming the row of each fault."""

import ast
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, get_args

import msgspec
from msgspec.structs import replace

from collector.analysis.spreadsheet import unescape
from collector.errors import InvalidInputError
from collector.json_size import check_json_values
from collector.model.json_text import parsed_object
from curation.contract.datasets import ReviewState
from curation.datasets.content import is_blank, new_content
from curation.datasets.files.columns import SECTIONS, ColumnChoice, ColumnLayout, ColumnTarget
from curation.datasets.files.message_cells import messages_in_cell, one_message
from curation.datasets.files.table import (
    MAX_EXAMPLE_BYTES,
    MAX_VALUES,
    FileTable,
    UnusableCell,
    check_rows,
    check_size,
)
from curation.datasets.model import Ref
from curation.datasets.upload.rows import ParsedUpload, UploadRow, rows_in_words

_SPAN_ID = re.compile(r"(?:0x)?([0-9a-f]{16})")
_TOTAL = re.compile(r"\s*(?:grand )?totals?:?\s*", re.IGNORECASE)
_BRACKETED_WORD = re.compile(r"\s*\[\w")
_LONGEST_BLANK_INPUT = 2_000
_ABSENT = object()
_REVIEW_STATES: dict[str, ReviewState] = {state: state for state in get_args(ReviewState)}


def rows_from(
    table: FileTable, layout: ColumnLayout, example_ref: Callable[[str], Ref]
) -> ParsedUpload:
    rows, reviews, size = [], [], 0
    unused = set(layout.unused)
    used = [name for name in table.columns if name not in unused]
    for number, record in table.records:
        try:
            if not (table.typed or _prepare_cells(record, used, layout.exported)):
                continue
            rows.append(_row(number, record, layout, table.typed, example_ref))
        except InvalidInputError as error:
            raise InvalidInputError(f"Row {number}: {error}") from error
        reviews.append(record.get(layout.review) if layout.review else None)
        check_rows(len(rows))
        # Column names and merged cells are written once in a file, and here once for each row.
        content = rows[-1].content
        size += len(content.input_json) + len(content.output_json) + len(content.metadata_json)
        check_size(size, "As examples, the upload", MAX_EXAMPLE_BYTES)
    if not rows:
        raise InvalidInputError("The upload has no rows.")
    if not (table.typed or layout.exported):
        _check_sheet(rows)
    left_out = layout.unused
    if layout.review and not _set_review_states(rows, reviews, bool(layout.exported_from)):
        left_out = [*left_out, layout.review]
    return ParsedUpload(rows, [*table.notes, *_notes(rows, left_out)], layout.match)


def rows_from_lists(
    lists: dict[str, Sequence[Any]], example_ref: Callable[[str], Ref]
) -> ParsedUpload:
    """From parallel lists, each named like a column of a JSONL export. An empty one is left out."""
    given = {name: values for name, values in lists.items() if values or name == "input"}
    for name, values in given.items():
        if len(values) != len(given["input"]):
            raise InvalidInputError(
                f"There are {len(given['input'])} inputs, but {len(values)} values for `{name}`."
            )
    records = (dict(zip(given, cells, strict=True)) for cells in zip(*given.values(), strict=True))
    table = FileTable(list(given), enumerate(records, 1), typed=True)
    return rows_from(table, ColumnLayout.of(ColumnChoice(), table.columns, {}), example_ref)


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
        if isinstance(cell, UnusableCell):
            raise InvalidInputError(f"In the column {name!r}, {cell.why}.")
        if escaped:
            record[name] = unescape(cell)
        filled = filled or bool(cell.strip())
    return filled


def _check_sheet(rows: list[UploadRow]) -> None:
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
    layout: ColumnLayout,
    typed: bool,
    example_ref: Callable[[str], Ref],
) -> UploadRow:
    if typed and not any(field.column in record for field in layout.sections["input"]):
        raise InvalidInputError(f"It has no {layout.sections['input'][0].column!r}.")
    input, output, metadata = (_section(s, layout.sections[s], record, typed) for s in SECTIONS)
    is_chat = isinstance(input.get("messages"), list)
    if is_chat and not typed and (answer := _typed_answer(layout, record)):
        output = {"messages": one_message("output", answer)}
    name = _name(record.get(layout.example_id)) if layout.example_id else None
    ref = example_ref(name) if name else None
    content = new_content(
        input,
        output,
        metadata,
        key=ref if isinstance(ref, str) else None,
        splits=[split for column in layout.splits for split in _splits(record.get(column))],
    )
    span = record.get(layout.span_id) if layout.span_id else None
    span_id = _span_id(span)
    return UploadRow(
        number,
        content,
        span_id,
        ref if isinstance(ref, int) else None,
        has_splits=bool(layout.splits),
        has_bad_span_id=span_id is None and not _is_missing(span),
        exported_from=_name(record.get(layout.exported_from)) if layout.exported_from else None,
    )


def _typed_answer(layout: ColumnLayout, record: dict[str, Any]) -> str | None:
    """Plain text under `output:json`, an export's column until some example has a label."""
    match layout.sections["output"]:
        case [ColumnTarget(column, (), "json")] if not isinstance(
            parsed_cell(record[column]), dict
        ):
            return str(record[column]) if record[column].strip() else None
    return None


def _section(
    name: str, fields: Sequence[ColumnTarget], record: dict[str, Any], typed: bool
) -> dict[str, Any]:
    whole: dict[str, Any] = {}
    section: dict[str, Any] = {}
    for field in fields:
        value, path = record.get(field.column, _ABSENT), field.path
        if value is _ABSENT:
            continue
        if not typed and field.cells != "text":
            value = _cell_value(name, value, field)
        elif not (typed and path) and (messages := messages_in_cell(name, value)):
            value, path = messages, _messages_path(field, fields, section)
        elif not (typed or path) and name == "metadata":
            value = parsed_object(value) or value
        if value is _ABSENT:
            continue
        if not path:
            whole = value if isinstance(value, dict) else {} if value is None else {name: value}
            continue
        place = section
        for key in path[:-1]:
            place = place.setdefault(key, {})
        place[path[-1]] = value
    return whole | section


def _messages_path(
    field: ColumnTarget, fields: Sequence[ColumnTarget], section: dict[str, Any]
) -> tuple[str, ...]:
    """Pages, replay and exports look under `messages`, so they go there unless it is taken."""
    is_taken = "messages" in section or any(other.path[:1] == ("messages",) for other in fields)
    return field.path if is_taken else ("messages",)


def _cell_value(section: str, cell: str, field: ColumnTarget) -> Any:
    is_structure = cell.lstrip().startswith(("{", "["))
    value = parsed_cell(cell) if is_structure or field.cells == "json" else cell
    if field.cells == "json" and not cell.strip():
        return _ABSENT
    # Where people type a question or an answer, it may well start like `[1] See the policy`.
    takes_prose = section != "metadata" and field.path in ((), ("messages",))
    is_prose = takes_prose and _BRACKETED_WORD.match(cell)
    if field.cells == "json" and is_structure and value is cell and not is_prose:
        raise InvalidInputError(f"The JSON in the column {field.column!r} is not valid.")
    if field.path == ("messages",) and section != "metadata" and not isinstance(value, list):
        typed = value if isinstance(value, str) else cell
        return messages_in_cell(section, cell) or (one_message(section, typed) if typed else "")
    return value


def _is_missing(value: Any) -> bool:
    """pandas marks a gap with NaN."""
    return is_blank(value) or value != value


def _name(value: Any) -> str | None:
    """An id or a split's name. pandas stores whole numbers as floats in a column with gaps."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if _is_missing(value):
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
    """None for a blank, and for another tool's id, such as a UUID."""
    matched = _SPAN_ID.fullmatch(str(value).strip().lower())
    return matched[1] if matched else None


def review_state(text: str) -> ReviewState | None:
    return _REVIEW_STATES.get("_".join(text.lower().split()))


def _set_review_states(rows: list[UploadRow], cells: Sequence[Any], is_export: bool) -> bool:
    """Returns False, and sets none, if the column is free text that is only named like ours."""
    given = {place: str(cell) for place, cell in enumerate(cells) if not _is_missing(cell)}
    states = {place: review_state(text) for place, text in given.items()}
    unknown = [place for place, state in states.items() if state is None]
    if 2 * len(unknown) > len(states) and not is_export:
        return False
    for place in unknown:
        raise InvalidInputError(
            f"Row {rows[place].number}: The review state {given[place][:60]!r} is none of "
            f"{', '.join(_REVIEW_STATES)}."
        )
    for place, state in states.items():
        rows[place] = rows[place]._replace(content=replace(rows[place].content, review=state))
    return True


def _notes(rows: Sequence[UploadRow], left_out: Sequence[str]) -> Iterator[str]:
    if left_out:
        yield f"These columns were left out: {', '.join(map(repr, left_out))}."
    short = (row for row in rows if len(row.content.input_json) < _LONGEST_BLANK_INPUT)
    if blank := [row.number for row in short if is_blank(row.content.input)]:
        yield f"The input is blank in {rows_in_words(blank)}."
    if unlinked := [row.number for row in rows if row.has_bad_span_id]:
        yield f"Not linked, since a span id has 16 hexadecimal digits: {rows_in_words(unlinked)}."
