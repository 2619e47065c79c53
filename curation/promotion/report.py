"""What a promotion did, or would do."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Literal, cast

from curation.contract.promotions import PromotionCounts, SampledGroup
from curation.datasets.admission import Admission, Disposition
from curation.promotion.plan import Plan

_Count = Literal["duplicate", "already_present", "removed", "sampled_out"]
_COUNTS: dict[Disposition, _Count] = {
    "added": "duplicate",
    "joined": "duplicate",
    "present": "already_present",
    "deleted": "removed",
    "rejected": "removed",
    "over_limit": "sampled_out",
}


def _no_counts() -> PromotionCounts:
    return cast(PromotionCounts, dict.fromkeys(PromotionCounts.__annotations__, 0))


@dataclass
class PromotionReport:
    counts: PromotionCounts = field(default_factory=_no_counts)
    admission: Admission = field(default_factory=Admission)
    needs_review: int = 0
    """Of the added examples."""
    masked: Counter[str] = field(default_factory=Counter)
    """By kind, how many values were replaced in the added examples."""
    truncated: list[str] = field(default_factory=list)
    """The examined spans that the SDK cut short."""
    groups: list[SampledGroup] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def count(self, disposition: Disposition, matches: int) -> None:
        """A root that stands for several matches is added once. The rest are its duplicates."""
        is_added = disposition == "added"
        self.counts["added"] += is_added
        self.counts[_COUNTS[disposition]] += matches - is_added

    def warn(self, plan: Plan) -> None:
        self.warnings += plan.filter.warnings
        if self.truncated:
            self.warnings.append(
                f"The SDK truncated {len(self.truncated):,} of the spans, so their examples may "
                "lack messages or text. Raise OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT or "
                "OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT in the app."
            )
        sections = {"input": plan.input, "output": plan.output, "metadata": plan.metadata}
        for section, fields in sections.items() if self.admission.added else ():
            self.warnings += [
                f"No span has a value for the {section} key {key!r}. Check its path."
                for key in sorted(fields.unseen)
            ]
        if empty := self.counts["empty"]:
            advice = "Turn on content capture in the app, or map the input yourself."
            if plan.input:
                advice = "Check the paths of the input mapping."
            self.warnings.append(f"{empty:,} of the spans had no input. {advice}")
