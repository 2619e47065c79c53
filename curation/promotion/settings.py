"""The `[promotion]` part of the configuration."""

from typing import Annotated

from pydantic import AfterValidator, BaseModel, Field, StringConstraints

from collector.signals.built_in.bad_feedback import FeedbackRules, plain_label
from curation.contract.promotions import Patterns, Redaction, RuleDefinition

_BAD = (
    "bad wrong incorrect fail failed failure error negative thumbs_down downvote dislike unhelpful "
    "poor hallucinated hallucination unfaithful irrelevant unrelated toxic unsafe rejected 👎"
)
_GOOD = (
    "good right correct pass passed success ok positive thumbs_up upvote like helpful "
    "factual faithful relevant non_toxic safe accepted 👍"
)


Labels = frozenset[Annotated[str, AfterValidator(plain_label)]]


class PromotionSettings(BaseModel, extra="forbid"):
    redact: Redaction = "secrets"
    """For a promotion or a rule that does not say."""
    patterns: Patterns = {}
    """Masked in addition, unless `redact` is `none`."""
    phone_regions: tuple[Annotated[str, StringConstraints(pattern="^[A-Z]{2}$")], ...] = ("US",)
    """The countries whose numbers are recognised without a `+` and a country code."""
    bad_labels: Labels = frozenset(_BAD.split())
    """The annotation labels that give the signal `bad_feedback`."""
    good_labels: Labels = frozenset(_GOOD.split())
    bad_below_score: float = 0.5
    """An annotation with a lower score marks its span bad, unless its label is a good one."""
    max_mib: int = Field(default=1024, ge=1)
    """Of examples in one promotion, which holds them in memory until it writes its version."""
    rule_interval_seconds: float = Field(default=1, ge=0.05, le=3600)
    rules: list[RuleDefinition] = []

    @property
    def feedback(self) -> FeedbackRules:
        return FeedbackRules(self.bad_labels, self.good_labels, self.bad_below_score)
