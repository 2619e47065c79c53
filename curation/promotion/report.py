"""What a promotion did, or would do."""

from collections import Counter
from dataclasses import dataclass, field

from curation.datasets.admission import Candidate
from curation.datasets.model import Version
from curation.promotion.plan import Plan


@dataclass(slots=True)
class Counts:
    """Each matched span is in exactly one of the other counts."""

    matched: int = 0
    added: int = 0
    already_present: int = 0
    """An example links to it already."""
    duplicate: int = 0
    """Another span has an equal input, or the same root."""
    removed: int = 0
    """A person deleted or rejected its example."""
    empty: int = 0
    """It has no input."""
    no_root: int = 0
    sampled_out: int = 0
    """By the sample size, or by a rule's rate or cap."""
    unexamined: int = 0
    """A quick preview did not get to it."""


@dataclass
class Report:
    counts: Counts = field(default_factory=Counts)
    version: Version | None = None
    """The dataset's latest. None after a dry run on a dataset that does not exist."""
    added: list[Candidate] = field(default_factory=list)
    needs_review: int = 0
    masked: Counter[str] = field(default_factory=Counter)
    """By kind, how many values were replaced in the added examples."""
    truncated: list[str] = field(default_factory=list)
    """The examined spans that the SDK cut short."""
    warnings: list[str] = field(default_factory=list)

    def warn(self, plan: Plan) -> None:
        self.warnings += plan.filter.warnings
        if self.truncated:
            self.warnings.append(
                f"The SDK truncated {len(self.truncated):,} of the spans, so their examples may "
                "lack messages or text. Raise OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT or "
                "OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT in the app."
            )
        sections = {"input": plan.input, "output": plan.output, "metadata": plan.metadata}
        for section, fields in sections.items() if self.added else ():
            self.warnings += [
                f"No span has a value for the {section} key {key!r}. Check its path."
                for key in sorted(fields.unseen)
            ]
        if self.counts.empty:
            advice = "Turn on content capture in the app, or map the input yourself."
            if plan.input:
                advice = "Check the paths of the input mapping."
            self.warnings.append(f"{self.counts.empty:,} of the spans had no input. {advice}")
