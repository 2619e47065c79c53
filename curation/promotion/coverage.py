"""Chooses which targets a sample takes, so that it covers the kinds of failure and of input."""

from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field

from collector.analysis.signatures import Grouping, Signature
from collector.model.chat.turn import question_in
from curation.contract.promotions import Promotion, SampledGroup
from curation.contract.topics import DEFAULT_SAMPLE
from curation.datasets.content import input_hash, json_text
from curation.datasets.identity import callee, failure_of, layout_hash, near_hash
from curation.promotion.drafting import facts_of
from curation.promotion.findings import Findings
from curation.promotion.plan import Plan
from curation.promotion.reading import Mapped
from curation.promotion.sampling import draw
from curation.topics.cache import TextOrigin
from curation.topics.service import Topics
from curation.topics.vectors import MOST_CHARACTERS

_LISTED_GROUPS = 100
_FEWEST_EMBEDDED = 50


@dataclass(slots=True, eq=False)
class _Choice:
    """One example that the sample could take, with all the spans that it would link to."""

    draw: float
    near_hash: str
    group: str
    """The one that it is in if it has no failure."""
    failures: set[Signature] = field(default_factory=set)
    """Those that began at its spans or beneath them."""
    question: tuple[str, TextOrigin] | None = None
    """Only if the sample covers topics."""
    arrivals: list[int] = field(default_factory=list)


@dataclass(frozen=True)
class Sample:
    passed_over: set[int]
    """The arrivals of the targets that it does not take."""
    groups: list[SampledGroup]


def draw_sample(
    plan: Plan, promotion: Promotion, items: Iterable[Mapped], topics: Topics
) -> Sample:
    """Takes from each group in turn, so that a rare one is in the sample before any is twice.

    The draw is among distinct examples, so that repeats neither crowd it nor lose their link.
    """
    choices = sorted(_choices(plan, promotion, items), key=lambda choice: choice.draw)
    grouping = Grouping(Counter(failure for choice in choices for failure in choice.failures))
    groups = {c: {grouping.group_of[one].title for one in c.failures} or {c.group} for c in choices}
    sizes = Counter(name for names in groups.values() for name in sorted(names))
    members: dict[str, list[_Choice]] = {}
    for choice, names in groups.items():
        members.setdefault(min(names, key=lambda name: (sizes[name], name)), []).append(choice)
    if promotion.cover == "topics" and len(choices) > (promotion.sample or 0):
        members = {name: _by_meaning(some, len(choices), topics) for name, some in members.items()}
    ordered = _in_turns(members)
    taken = ordered[: promotion.sample]
    counts = Counter(name for choice in taken for name in groups[choice])
    return Sample(
        {arrival for choice in ordered[len(taken) :] for arrival in choice.arrivals},
        [
            {"name": name, "available": size, "sampled": counts[name]}
            for name, size in sizes.most_common(_LISTED_GROUPS)
        ],
    )


def _choices(plan: Plan, promotion: Promotion, items: Iterable[Mapped]) -> Iterable[_Choice]:
    choices: dict[Hashable, _Choice] = {}
    for item in items:
        if item.input is None:
            continue
        step, digest, near = item.target.step, input_hash(item.input), near_hash(item.input)
        identity: Hashable = step.key
        if plan.dedupe:
            facts = facts_of(item)
            exact = plan.dedupe != "near"
            same = (digest, layout_hash(item.input)) if exact else (near, failure_of(facts))
            identity = callee(facts), same
        if identity not in choices:
            drawn = draw(promotion.seed, digest if plan.dedupe else item.target.first.span_id)
            group = str(item.target.group) if promotion.sample_by else f"{step.name}: no signal"
            choices[identity] = _Choice(drawn, near, group)
            if promotion.cover == "topics":
                text = question_in(item.input) or item.span.question or json_text(item.input)
                origin = TextOrigin(step.span_id, step.start_time)
                choices[identity].question = text[:MOST_CHARACTERS], origin
        choices[identity].arrivals.append(step.arrival)
        if item.target.findings and not promotion.sample_by:
            choices[identity].failures |= _failures(item.target.findings)
    return choices.values()


def _failures(findings: Findings) -> set[Signature]:
    origins = [(step, signal) for step, signal in findings.signals if signal.origin]
    return {
        Signature(
            s.name, step.name, step.exception_type if s.name == "exception" else None, s.pattern
        )
        for step, s in origins or findings.signals
    }


def _by_meaning(group: list[_Choice], total: int, topics: Topics) -> list[_Choice]:
    """In an order whose every beginning covers the most topics."""
    # Embedding is slow, so of much traffic it sees only the group's share of a random sample.
    seen = max(_FEWEST_EMBEDDED, DEFAULT_SAMPLE * len(group) // total)
    questions = [choice.question for choice in group[:seen] if choice.question]
    return [*(group[place] for place in topics.by_variety(questions)), *group[seen:]]


def _in_turns(members: dict[str, list[_Choice]]) -> list[_Choice]:
    """One of each group in turn. An input near an earlier one waits for all that are not."""
    ranked: list[tuple[int, int, float, _Choice]] = []
    for group in members.values():
        seen, turns = Counter[str](), Counter[int]()
        for choice in group:
            seen[choice.near_hash] += 1
            repeat = seen[choice.near_hash]
            turns[repeat] += 1
            ranked.append((repeat, turns[repeat], choice.draw, choice))
    return [choice for *_, choice in sorted(ranked, key=lambda rank: rank[:3])]
