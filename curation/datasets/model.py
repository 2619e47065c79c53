"""Datasets, versions and examples as the services hold them.

The types that are made by the hundred thousand are msgspec structs, which are cheap to build.
"""

from dataclasses import dataclass
from typing import Any, Literal

import msgspec

from curation.contract.datasets import ReviewState

REVIEWED = "reviewed"
"""The built-in split: it leaves out the examples that need review."""
OBSERVED_OUTPUT = "observed_output"
"""The metadata key for what a failed span really gave. Accepting makes it the expected output."""

Removal = Literal["deleted", "rejected", "replaced", "undone"]
"""`replaced`: a replacing upload had no row for it. `undone`: a restore went back to before it.
Only these two may a promotion add again."""
Role = Literal["span", "trajectory", "session", "cause"]
"""What a span is to its example: all of it, the root of its trajectory, a turn of its conversation,
or a span that failed beneath one of those."""

Ref = int | str
"""A row's id, or else a dataset's name, an example's key, or a version's tag or number (`v3`)."""


@dataclass(frozen=True)
class Version:
    id: int
    dataset_id: int
    number: int
    """Counts from 1 in each dataset."""
    description: str
    created_at: int
    example_count: int
    added: int
    updated: int
    removed: int
    linked: int
    """Spans newly linked to examples that were there already."""
    author: str | None = None
    tags: tuple[str, ...] = ()

    @property
    def stamp(self) -> str:
        """Names it in an export. Unlike its id, this fits no version on another server."""
        return f"v{self.number}-{self.created_at:x}"


@dataclass(frozen=True)
class WriteContext:
    author: str | None = None
    base: Version | None = None
    """The version that the author saw. If their examples have changed since, the write fails."""


ANONYMOUS = WriteContext()


@dataclass(frozen=True)
class Dataset:
    id: int
    name: str
    description: str | None
    metadata: dict[str, Any]
    created_at: int
    latest: Version


class Link(msgspec.Struct, frozen=True, gc=False):
    """A span that an example came from. An uploaded link may know only the span's id."""

    span_id: str
    trace_id: str | None = None
    project: str | None = None
    start_time: int | None = None
    """Part of a span's identity, since an app with a seeded generator sends the same ids again."""
    role: Role = "span"
    marks: str | None = None
    """A word for each signal and annotation that the example has taken from the span, so that a
    new one can be told from those. None if no promotion has looked."""


class Content(msgspec.Struct, frozen=True, gc=False):
    """What a version records about an example. Make one with `content.new_content`."""

    key: str | None
    """The id that the caller gave it."""
    input_hash: str
    review: ReviewState | None
    """None when it never needed review."""
    splits: tuple[str, ...]
    input_json: str
    output_json: str
    metadata_json: str
    reviewed_by: str | None = None
    """Who accepted, corrected or rejected it."""

    def whole(self) -> "Content":
        """With all of its texts. A large promotion's contents have the long ones in a file."""
        return self

    @property
    def texts(self) -> tuple[str, str, str]:
        return self.input_json, self.output_json, self.metadata_json

    @property
    def input(self) -> dict[str, Any]:
        return _decode_object(self.input_json)

    @property
    def output(self) -> dict[str, Any]:
        return _decode_object(self.output_json)

    @property
    def metadata(self) -> dict[str, Any]:
        return _decode_object(self.metadata_json)


class Example(Content, frozen=True, gc=False, kw_only=True):
    """An example as one version holds it."""

    id: int
    updated_at: int
    source: Link | None
    """Its first link."""
    span_count: int


@dataclass(frozen=True)
class Change:
    """The result of a write. One that changes nothing makes no version, and gives the latest."""

    version: Version
    added: int = 0
    updated: int = 0
    removed: int = 0
    linked: int = 0
    skipped: int = 0
    """Uploaded rows that were left out because a person rejected their example."""
    notes: tuple[str, ...] = ()
    """What else the author of an upload should know."""


_decode_object = msgspec.json.Decoder(dict[str, Any]).decode
