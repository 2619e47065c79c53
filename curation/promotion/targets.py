"""From the spans that match to those that become examples: the same ones, or their roots."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import msgspec

from collector.query.language.tree import Node
from collector.query.select import Query
from collector.store.interface import SpanStore
from collector.store.side_tables import SpanKey
from curation.datasets.model import Link, Role
from curation.promotion.findings import Findings, findings_of
from curation.promotion.outline import Outline, Step, select_steps
from curation.promotion.plan import Plan


class Target(msgspec.Struct, gc=False):
    """The span of which one example is to be made."""

    step: Step
    matches: int = 1
    """How many matching spans it stands for."""
    group: Hashable = None
    """The value that a sample is spread by, if the user named one."""
    findings: Findings | None = None

    def link(self, plan: Plan) -> Link:
        return link_to(self.step, plan, "span", self.findings.marks if self.findings else "")

    def further_links(self, plan: Plan) -> tuple[Link, ...]:
        causes = self.findings.causes if self.findings else ()
        return tuple(link_to(step, plan, "cause") for step in causes)


@dataclass(frozen=True)
class Targets:
    items: list[Target]
    """Oldest first."""
    matched: int

    @property
    def trace_ids(self) -> set[str]:
        return {target.step.trace_id for target in self.items}

    @property
    def size(self) -> int:
        """Of their spans, in bytes."""
        return sum(target.step.size for target in self.items)


def link_to(step: Step, plan: Plan, role: Role, marks: str | None = None) -> Link:
    return Link(step.span_id, step.trace_id, plan.recipe.project, step.start_time, role, marks)


def find_targets(
    store: SpanStore,
    plan: Plan,
    where: Node | None,
    group_by: Node | None = None,
    limit: int | None = None,
) -> Targets:
    project = plan.recipe.project
    columns = {} if group_by is None else {"sample_group": group_by}
    matches, groups = select_steps(store, Query(project, where, columns, limit=limit))
    items = [Target(step) for step in matches]
    for target, (group,) in zip(items, groups, strict=False):
        target.group = group
    if plan.takes_roots:
        items = _roots(store, project, items)
    keys, sessions = [t.step.key for t in items], [t.step.session_id for t in items]
    if findings := findings_of(store, plan, keys, sessions):
        for target, key in zip(items, keys, strict=True):
            target.findings = findings.get(key)
    return Targets(items, len(matches))


def _roots(store: SpanStore, project: str, matches: Sequence[Target]) -> list[Target]:
    outline = Outline(store, project, {match.step.trace_id for match in matches}, roots_only=True)
    roots: dict[SpanKey, Target] = {}
    for match in matches:
        if root := outline.root_of(match.step):
            roots.setdefault(root.key, Target(root, 0, match.group)).matches += 1
    return sorted(roots.values(), key=lambda target: (target.step.start_time, target.step.span_id))
