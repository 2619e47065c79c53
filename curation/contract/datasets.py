"""Datasets, their examples and their versions.

In a request, a dataset is its id or its name, an example is its `id` or its `node_id`, and a
version is its id, its number (`v3`) or a tag.
"""

from typing import Any, Literal, NotRequired

from pydantic import Field
from typing_extensions import TypedDict

from collector.contract.base import Request, Reviewer

ReviewState = Literal["needs_review", "accepted", "corrected", "rejected"]
SourceStatus = Literal["stored", "gone", "unknown"]
"""`gone`: the span was deleted. `unknown`: it was not stored when linked, and is not now."""


class DatasetWrite(Request):
    """What every request that makes a version may say."""

    base_version: str | None = Field(
        default=None,
        description="The version that you saw. If the examples have changed since, you get a 409.",
    )
    reviewer: Reviewer | None = Field(default=None, description="Your name, if you have no key.")


class NewDataset(Request):
    name: str
    description: str | None = None
    metadata: dict[str, Any] | None = None


class DatasetUpdate(Request):
    """A field that is left out stays as it is."""

    name: str | None = None
    description: str | None = None
    metadata: dict[str, Any] | None = None


class NewExample(DatasetWrite):
    input: dict[str, Any]
    output: dict[str, Any] | None = None
    metadata: dict[str, Any] | None = None
    splits: list[str] | None = None


class ExampleEdit(DatasetWrite):
    """Each part that is given replaces the old one."""

    input: dict[str, Any] | None = None
    output: dict[str, Any] | None = None
    metadata: dict[str, Any] | None = None
    splits: list[str] | None = None


class BulkEdit(ExampleEdit):
    examples: list[str]


class ExampleDeletion(DatasetWrite):
    examples: list[str]


class VersionChoice(Request):
    version: str | None = None
    """By default the latest."""


class VersionUndo(VersionChoice, DatasetWrite):
    pass


class VersionRestore(DatasetWrite):
    version: str
    examples: list[str] | None = None
    """By default all."""


class DatasetInfo(TypedDict):
    id: str
    name: str
    description: str | None
    metadata: dict[str, Any]
    created_at: str
    updated_at: str
    example_count: int
    version_id: str
    version_number: int


class DatasetVersion(TypedDict):
    version_id: str
    number: int
    description: str
    metadata: dict[str, Any]
    """Always empty. The Phoenix client expects it."""
    created_at: str
    example_count: int
    added: int
    updated: int
    removed: int
    linked: int
    """Spans newly linked to examples that were there already."""
    author: str | None
    tags: list[str]


class ExampleCounts(TypedDict):
    splits: dict[str, int]
    review: dict[ReviewState, int]
    """Examples that never needed review are in none of these counts."""


class DatasetSummary(DatasetVersion, ExampleCounts):
    pass


class DatasetChange(TypedDict):
    """The reply to every write. One that changes nothing makes no version, and names the latest."""

    dataset_id: str
    version_id: str
    version_number: int
    example_count: int
    num_created_examples: int
    num_updated_examples: int
    num_deleted_examples: int
    num_linked_spans: int
    num_skipped_rows: int
    """Uploaded rows that were left out because a person rejected their example."""


class ExampleSource(TypedDict):
    """A span that an example came from. An uploaded link may know only the span's id."""

    span_id: str
    span_node_id: str
    trace_id: str | None
    project: str | None
    status: NotRequired[SourceStatus]
    """Only where the span was looked up."""


class DatasetExample(TypedDict):
    id: str
    """The id that it was uploaded or promoted with, or else its `node_id`."""
    node_id: str
    input: dict[str, Any]
    output: dict[str, Any]
    metadata: dict[str, Any]
    updated_at: str
    source: ExampleSource | None
    """The first of its spans."""
    span_count: int
    splits: list[str]
    review: ReviewState | None
    """None if it never needed review."""
    reviewed_by: str | None


class ExampleListing(TypedDict):
    dataset_id: str
    version_id: str
    filtered_splits: list[str]
    total: int
    examples: list[DatasetExample]


class LinkedExample(TypedDict):
    """An example, in its dataset's latest version, that links to some span."""

    dataset_id: str
    dataset_name: str
    example_id: str
    example_node_id: str
    review: ReviewState | None


class ExampleDifference(TypedDict):
    change: Literal["added", "updated", "removed"]
    fields: list[str]
    """The parts of an updated example that differ."""
    before: DatasetExample | None
    after: DatasetExample | None


class VersionDiff(TypedDict):
    """The counts are of all differences, and `examples` may be one page of them."""

    old: DatasetVersion | None
    new: DatasetVersion
    added: int
    updated: int
    removed: int
    examples: list[ExampleDifference]
