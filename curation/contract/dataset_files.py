"""Uploading examples, and exporting them."""

from typing import Annotated, Any, Literal, NotRequired, TypeVar

from pydantic import Field
from typing_extensions import TypedDict

from collector.contract.base import Request
from curation.contract.datasets import DatasetChange, DatasetWrite

T = TypeVar("T")

UploadAction = Literal["create", "append", "update"]
"""`create` refuses a name that is in use. `update` also deletes examples that no row matches."""
ExportFormat = Literal["jsonl", "csv", "parquet", "openai", "promptfoo", "inspect", "deepeval"]
ColumnRole = Literal["input", "output", "metadata", "id", "split", "span_id", "review"]

# A length constraint also makes pydantic refuse lone surrogates, which no store can hold.
_Text = Annotated[str, Field(max_length=1_000_000)]
# A report on each of a million wrong items would take more memory than the upload.
_Each = Annotated[list[T], Field(fail_fast=True)]


class Upload(DatasetWrite, extra="ignore"):
    """Unknown fields are ignored, since the Phoenix clients send some that mean nothing here."""

    name: _Text
    action: UploadAction = "create"
    description: _Text | None = None
    message: _Text | None = Field(None, description="Describes the new version.")


class JsonUpload(Upload):
    """Parallel lists, with one item for each example."""

    inputs: _Each[dict[str, Any]]
    outputs: _Each[dict[str, Any] | None] | None = None
    metadata: _Each[dict[str, Any] | None] | None = None
    splits: _Each[str | _Each[str] | None] | None = None
    span_ids: _Each[str | None] | None = None
    example_ids: _Each[str | int | None] | None = None


class FileOptions(Request, extra="ignore"):
    format: str | None = Field(None, description="By default it follows from the file's name.")
    encoding: str | None = None
    sheet: str | None = None


class FileInspection(FileOptions):
    name: str | None = Field(None, description="The dataset that the file is meant for.")


class FileUpload(Upload, FileOptions):
    """With no input keys, the file's own column names say what is what, as in an export."""

    input_keys: list[str] = Field([], alias="input_keys[]")
    output_keys: list[str] = Field([], alias="output_keys[]")
    metadata_keys: list[str] = Field([], alias="metadata_keys[]")
    split_keys: list[str] = Field([], alias="split_keys[]")
    split_key: str | None = None
    span_id_key: str | None = None
    example_id_key: str | None = None
    review_key: str | None = None
    match_keys: list[str] = Field(
        [],
        alias="match_keys[]",
        description="Input or metadata columns whose values say which example a row updates.",
    )


class PreviewColumn(TypedDict):
    name: str
    role: ColumnRole | None
    """What its name suggests."""


class FilePreview(TypedDict):
    columns: list[PreviewColumn]
    rows: list[list[str]]
    """The first few, with long cells cut short."""
    sheets: list[str]
    """Of a workbook, starting with the one that is shown."""


class PlannedChange(TypedDict):
    """What an upload would do to one example. Each text is cut to one line."""

    change: Literal["added", "updated", "removed"]
    fields: list[str]
    input: str
    old_output: str
    new_output: str


class UploadPlan(TypedDict):
    num_created_examples: int
    num_updated_examples: int
    num_deleted_examples: int
    num_skipped_rows: int
    notes: list[str]
    examples: list[PlannedChange]
    """The first few of each kind."""


class UploadPreview(UploadPlan):
    num_rows: int
    base_version: str | None
    """Upload with it, and nothing happens to an example that has changed since this preview."""


class UploadResult(DatasetChange):
    num_rows: int
    num_bad_span_ids: int
    """Rows that were taken without their link."""
    notes: list[str]
    """What was left out or looks wrong, in sentences."""


class ExportCounts(TypedDict):
    written: int
    unreviewed: int
    """Left out because they need review."""
    incomplete: int
    """Left out because they lack an input or an expected output."""
    rejected: NotRequired[int]
    """Left out because they were rejected, if the selection had any."""
