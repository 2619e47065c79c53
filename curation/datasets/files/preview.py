"""A first look at a file, so that a person can choose its columns."""

from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Any

from curation.contract.dataset_files import ColumnRole, FilePreview
from curation.datasets.content import json_text
from curation.datasets.files.columns import ColumnChoice, folded
from curation.datasets.files.reading import UploadedFile, read_table
from curation.datasets.files.rows import review_state
from curation.datasets.files.table import UnusableCell

_SHOWN_ROWS = 5
_SHOWN_COLUMNS = 200
_SHOWN_CHARACTERS = 200
_USUAL_NAMES: dict[ColumnRole, tuple[str, ...]] = {
    "input": ("question", "prompt", "query", "messages"),
    "output": ("answer", "expected", "expected output", "reference", "response", "label"),
}


def preview_file(file: UploadedFile, dataset_keys: Mapping[str, Sequence[str]]) -> FilePreview:
    """`dataset_keys` are the keys, by section, of the dataset that the file is meant for."""
    table = read_table(file, lambda _: 0)
    names = table.columns[:_SHOWN_COLUMNS]
    roles = _suggested_roles(names, dataset_keys)
    records = [record for _, record in islice(table.records, _SHOWN_ROWS)]
    for name in names:
        cells = (_shown(record.get(name)) for record in records)
        if roles.get(name.strip()) == "review" and any(c and not review_state(c) for c in cells):
            roles[name.strip()] = "metadata"
    return {
        "columns": [{"name": name, "role": roles.get(name.strip())} for name in names],
        "rows": [[_shown(record.get(name)) for name in names] for record in records],
        "sheets": table.sheets,
    }


def _suggested_roles(
    names: Sequence[str], dataset_keys: Mapping[str, Sequence[str]]
) -> dict[str, ColumnRole]:
    """By the column's own name, as in an export, or else by the dataset's keys or usual words."""
    found = ColumnChoice().completed(names)
    described: dict[ColumnRole, Sequence[str | None]] = {
        "input": found.inputs,
        "output": found.outputs,
        "metadata": found.metadata,
        "split": found.splits,
        "span_id": [found.span_id],
        "review": [found.review],
        "id": [found.example_id],
    }
    roles = {name: role for role, listed in described.items() for name in listed if name}
    for role, listed in described.items():
        known = set(map(folded, [*dataset_keys.get(role, ()), *_USUAL_NAMES.get(role, ())]))
        for name in () if listed else names:
            if folded(name) in known:
                roles.setdefault(name.strip(), role)
    return roles


def _shown(cell: Any) -> str:
    if isinstance(cell, UnusableCell):
        return f"({cell.why})"
    text = cell if isinstance(cell, str) else "" if cell is None else json_text(cell)
    return text[:_SHOWN_CHARACTERS].encode(errors="replace").decode()
