"""What the server says about a rule. `RuleDefinition`, in `promotions`, is what it is told."""

from typing import Literal

from typing_extensions import TypedDict

from curation.contract.promotions import PromotionCounts

RuleStatus = Literal["active", "failing", "paused", "full", "retired"]


class RuleInfo(TypedDict):
    """It also has every other field of `RuleDefinition`."""

    name: str
    project: str
    where: str
    dataset: str
    dataset_id: str
    status: RuleStatus
    error: str | None
    warnings: list[str]
    from_config: bool
    added: int
    missed: int
    """How many matching spans retention removed while the rule was not active."""
    lag_seconds: float
    created_at: str
    last_added_at: str | None


class RuleRun(PromotionCounts):
    """A round in which a rule changed its dataset."""

    at: str
    version_id: str
    version_number: int
    needs_review: int
    masked: int
    truncated: int
    example_ids: list[str]
    """The first hundred that it added. The version's diff has them all."""
