"""What a promotion or a rule is asked to do. REST bodies and the configuration share these."""

import math
from typing import Annotated, Literal, Self

from pydantic import Field, StringConstraints, field_validator, model_validator

from collector.contract.base import Expression, Name, Request, SpanId

Redaction = Literal["secrets", "pii", "none"]

Fields = Annotated[dict[Name, Expression], Field(max_length=100)]
Patterns = Annotated[
    dict[Annotated[str, StringConstraints(pattern="^[A-Za-z][A-Za-z0-9_]{0,39}$")], Name],
    Field(max_length=50),
]


class Recipe(Request):
    """Which spans go to which dataset, and in what form."""

    project: Name = "default"
    where: Expression = Field("", description="A filter. Blank selects every span.")
    dataset: Name = Field(description="Its name. It is created if it does not exist.")
    root: bool = Field(False, description="Promote the root of each matching span's trace.")
    input: Fields = Field({}, description="Keys and their paths, in place of the default input.")
    output: Fields = Field({}, description="Keys and their paths, in place of the default output.")
    metadata: Fields = Field({}, description="Keys and their paths, added to the metadata.")
    dedupe: bool = Field(True, description="Make one example of spans with equal inputs.")
    splits: dict[Name, Annotated[float, Field(gt=0, le=1)]] = Field(
        {}, max_length=100, description="Split names and their shares, which add up to 1."
    )
    redact: Redaction | None = Field(None, description="Unless configured otherwise, `secrets`.")
    patterns: Patterns = Field({}, description="Names and RE2 patterns of further things to mask.")
    review: Literal["auto", "all", "none"] = Field(
        "auto", description="Which examples need review. `auto`: of spans failed or marked bad."
    )
    seed: int = Field(0, ge=0, lt=2**63, description="Picks the sample.")

    @field_validator("splits")
    @classmethod
    def _shares_add_up(cls, splits: dict[str, float]) -> dict[str, float]:
        total = sum(splits.values())
        if splits and not math.isclose(total, 1, abs_tol=0.011):
            raise ValueError(f"the shares add up to {total:g}, and must add up to 1")
        return splits


class Promotion(Recipe):
    span_ids: list[SpanId] | None = Field(
        None, max_length=100_000, description="Only these spans. Each must exist."
    )
    sample: int | None = Field(None, ge=1, lt=2**31, description="At most this many examples.")
    sample_by: Expression | None = Field(
        None, description="The path to spread the sample over, in place of the failure signature."
    )
    description: str | None = Field(None, max_length=10_000, description="Of the new version.")
    dry_run: bool = Field(False, description="Count and preview, and change nothing.")
    examine: int | None = Field(
        None, ge=1, lt=2**31, description="In a dry run, look at only this many matches."
    )
    preview: int = Field(5, ge=0, le=100, description="How many of the examples to send back.")

    @model_validator(mode="after")
    def _options_fit(self) -> Self:
        if self.sample_by and self.sample is None:
            raise ValueError("`sample_by` needs `sample`")
        if self.examine and not self.dry_run:
            raise ValueError("`examine` needs `dry_run`")
        return self


class RuleDefinition(Recipe):
    name: Name
    backfill: bool = Field(False, description="Also promote the spans that are stored already.")
    rate: float = Field(1, gt=0, le=1, description="The share of matching spans to take.")
    cap: int | None = Field(None, ge=1, lt=2**63, description="Stop after this many examples.")
