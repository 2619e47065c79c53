"""What an upload consists of, once its file or its JSON has been read."""

from collections.abc import Sequence
from typing import NamedTuple

from curation.datasets.model import Content

_LISTED_ROWS = 10


class UploadRow(NamedTuple):
    number: int
    """Where its author finds it, for messages."""
    content: Content
    span_id: str | None = None
    example_id: int | None = None
    """Set in place of the content's key when the row's id is one that the server made."""
    has_splits: bool = False
    """The upload has a column for splits, even if this row's cell is blank."""
    has_bad_span_id: bool = False
    exported_from: str | None = None
    """The `stamp` of the version that the row was exported from."""


class ParsedUpload(NamedTuple):
    rows: Sequence[UploadRow]
    notes: Sequence[str] = ()
    """What was left out or looks wrong, in sentences."""
    match_on: Sequence[tuple[str, ...]] = ()
    """The section, and the path in it, of each value that identifies a row."""


def rows_in_words(numbers: Sequence[int]) -> str:
    """Such as `2 rows (4, 9)`."""
    listed = ", ".join(map(str, numbers[:_LISTED_ROWS])) + ", …" * (len(numbers) > _LISTED_ROWS)
    return f"{len(numbers):,} {'row' if len(numbers) == 1 else 'rows'} ({listed})"
