"""What a promotion or a rule is asked to do, and what a promotion answers.

An option is declared here alone. The client's keywords, the flags of `promote` and `rules`, the MCP
tools, the configuration's rules and the web app's dialog are all made from these fields.
"""

import math
from typing import Annotated, Any, Literal, Self

from pydantic import Field, StringConstraints, field_validator, model_validator
from typing_extensions import TypedDict

from collector.contract.base import Expression, Name, Request, SpanId
from collector.contract.options import Shown
from curation.contract.datasets import ExampleSource, ReviewState

Redaction = Literal["secrets", "pii", "none"]

Paths = Annotated[dict[Name, Expression], Field(max_length=100)]
Patterns = Annotated[
    dict[Annotated[str, StringConstraints(pattern="^[A-Za-z][A-Za-z0-9_]{0,39}$")], Name],
    Field(max_length=50),
]
Shares = Annotated[dict[Name, Annotated[float, Field(gt=0, le=1)]], Field(max_length=100)]


class Recipe(Request):
    """Which spans to take, and what examples to make of them."""

    project: Annotated[Name, Shown(flags="-p --project")] = Field(
        default="default", description="Whose spans to take."
    )
    where: Annotated[Expression, Shown(flags="-w --where", form="FILTER")] = Field(
        default="", description="Which spans to take, as a filter. Blank selects every span."
    )
    root: Annotated[bool, Shown("Take the root span of each trace")] = Field(
        default=False, description="Take the root of each matching span's trace."
    )
    unit: Annotated[
        Literal["span", "trajectory", "session"],
        Shown(
            "One example for each",
            choices={
                "span": "Span",
                "trajectory": "Turn, with its tool calls",
                "session": "Session",
            },
        ),
    ] = Field(
        default="span",
        description="What becomes an example: the span, its turn with the tool calls in order "
        "(`trajectory`), or its conversation up to the first failed turn (`session`).",
    )
    input: Annotated[Paths, Shown("Input", form="KEY=PATH", example="ticket=input.value")] = Field(
        default={}, description="Keys and their paths, in place of the default input."
    )
    output: Annotated[
        Paths, Shown("Expected output", form="KEY=PATH", example="queue=annotations['fix'].label")
    ] = Field(default={}, description="Keys and their paths, in place of the default output.")
    metadata: Annotated[Paths, Shown("Metadata", form="KEY=PATH", example="user=user.id")] = Field(
        default={}, description="Keys and their paths, added to the metadata."
    )
    dedupe: Annotated[
        bool | Literal["exact", "near"],
        Shown("Merge spans with equal inputs", choices={"near": "Merge near-duplicates too"}),
    ] = Field(
        default=True,
        description="Make one example of spans with equal inputs. `near` also merges inputs that "
        "differ only in ids, numbers, case and punctuation, unless they failed differently.",
    )
    splits: Annotated[
        Shares, Shown("Splits", "--split", "NAME=SHARE,...", "train=0.8, test=0.2")
    ] = Field(default={}, description="Split names and their shares, which add up to 1.")
    redact: Annotated[
        Redaction | None,
        Shown(
            "Mask",
            example="As the server is configured",
            choices={"secrets": "Secrets", "pii": "Secrets and personal data", "none": "Nothing"},
        ),
    ] = Field(
        default=None,
        description="What to mask: `secrets` unless configured otherwise. `pii` adds emails, phone "
        "numbers and IP addresses.",
    )
    patterns: Annotated[
        Patterns, Shown("Also hide", "--pattern", "NAME=REGEX", r"order=ORD-\d+")
    ] = Field(default={}, description="Names and RE2 patterns of further things to mask.")
    review: Annotated[
        Literal["auto", "all", "none"],
        Shown("Send to review", choices={"auto": "Doubtful outputs", "all": "All", "none": "None"}),
    ] = Field(
        default="auto",
        description="Which examples need review. `auto`: those whose output cannot be trusted.",
    )
    seed: int = Field(default=0, ge=0, lt=2**63, description="Picks the sample.")

    @field_validator("splits")
    @classmethod
    def _shares_add_up(cls, splits: dict[str, float]) -> dict[str, float]:
        total = sum(splits.values())
        if splits and not math.isclose(total, 1, abs_tol=0.011):
            raise ValueError(f"the shares add up to {total:g}, and must add up to 1")
        return splits


class DatasetRecipe(Recipe):
    dataset: Annotated[Name, Shown(flags="-d --dataset")] = Field(
        description="The dataset's name. It is created if need be."
    )


class PromotionOptions(Recipe):
    span_ids: Annotated[list[SpanId] | None, Shown(flags="--span", form="ID")] = Field(
        default=None, max_length=100_000, description="Only these spans. Each must exist."
    )
    sample: Annotated[int | None, Shown("At most", example="All examples")] = Field(
        default=None, ge=1, lt=2**31, description="At most this many varied examples."
    )
    cover: Annotated[
        Literal["failures", "topics"],
        Shown(
            "Spread them over",
            choices={"failures": "Kinds of failure", "topics": "Kinds of failure, and topics"},
        ),
    ] = Field(
        default="failures",
        description="What a sample is spread over: failure groups, or also meaning within them.",
    )
    sample_by: Annotated[Expression | None, Shown("Spread the sample by", form="PATH")] = Field(
        default=None, description="A value to spread the sample over, in place of failure groups."
    )
    description: Annotated[str | None, Shown("Version note", "-m --description")] = Field(
        default=None, max_length=10_000, description="What the new version is about."
    )
    examine: int | None = Field(
        default=None, ge=1, lt=2**31, description="In a dry run, look at only this many matches."
    )
    preview: int = Field(default=5, ge=0, le=100, description="How many examples to send back.")


class Promotion(PromotionOptions, DatasetRecipe):
    dry_run: Annotated[bool, Shown(flags="-n --dry-run")] = Field(
        default=False, description="Count and preview, and change nothing."
    )

    @model_validator(mode="after")
    def _options_fit(self) -> Self:
        if self.sample_by and self.sample is None:
            raise ValueError("`sample_by` needs `sample`")
        if self.cover == "topics" and self.sample is None:
            raise ValueError("`cover` needs `sample`")
        if self.examine and not self.dry_run:
            raise ValueError("`examine` needs `dry_run`")
        return self


class RuleOptions(Recipe):
    backfill: Annotated[bool, Shown("Also add the spans stored so far")] = Field(
        default=False, description="Also take the spans stored already."
    )
    rate: float = Field(default=1, gt=0, le=1, description="The share of matching spans to take.")
    cap: Annotated[int | None, Shown("Stop after", example="No cap")] = Field(
        default=None, ge=1, lt=2**63, description="Stop after this many examples."
    )


class RuleDefinition(RuleOptions, DatasetRecipe):
    name: Name = Field(description="The rule's name.")


class PromotionCounts(TypedDict):
    """`matched` is the sum of the others."""

    matched: int
    added: int
    already_present: int
    """An example links to the span already."""
    duplicate: int
    """It has the same example as another span."""
    removed: int
    """A person deleted or rejected its example."""
    empty: int
    """It has no input."""
    no_root: int
    sampled_out: int
    """By the sample's size, or by a rule's rate or cap."""
    unexamined: int
    """A quick preview did not get to it."""


class PromotedExample(TypedDict):
    id: str | None
    input: dict[str, Any]
    output: dict[str, Any]
    metadata: dict[str, Any]
    splits: list[str]
    review: ReviewState | None
    source: ExampleSource


class SampledGroup(TypedDict):
    name: str
    available: int
    """How many distinct examples the group could give."""
    sampled: int


class PromotionResult(PromotionCounts):
    dataset: str
    dataset_id: str | None
    """None if the dataset does not exist, since this was a dry run or found nothing to add."""
    version_id: str | None
    version_number: int | None
    example_count: int
    dry_run: bool
    needs_review: int
    """Of the added examples."""
    unreviewed: int
    """Added examples whose span's output was taken as expected, with nobody looking."""
    updated: int
    """Examples that were there already, and took a span's failure, feedback or later turns."""
    sent_to_review: int
    """Those of the updated examples that now need review."""
    masked: int
    masked_by_kind: dict[str, int]
    truncated: int
    """Spans that the SDK cut short."""
    truncated_span_ids: list[str]
    groups: list[SampledGroup]
    """What a sample was spread over: the 100 largest groups."""
    warnings: list[str]
    examples: list[PromotedExample]
