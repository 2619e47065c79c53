"""Finds what each matching span's example is made of: the span, its root or its conversation."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

import msgspec

from collector.query.language.parse import expr
from collector.query.language.tree import Node
from collector.query.select import Query
from collector.store.interface import SpanStore
from collector.store.side_tables import SpanKey
from curation.datasets.feedback import CALLS_MARK
from curation.datasets.model import Link, Role
from curation.promotion.findings import Findings, findings_of
from curation.promotion.outline import NarrowSpan, Outline, select_steps
from curation.promotion.plan import Plan


class PromotionTarget(msgspec.Struct, gc=False):
    """What one example is to be made of."""

    step: NarrowSpan
    """The span whose output is the example's."""
    matches: int = 1
    """How many matching spans it stands for."""
    group: Hashable = None
    """The value that a sample is spread by, if the user named one."""
    findings: Findings | None = None
    turns: Sequence["PromotionTarget"] = ()
    """Of a conversation, in order. `step` is the root of the one at which it is cut."""
    session_id: str | None = None
    calls: Sequence[NarrowSpan] = ()
    """Of a trajectory, its model calls and tool calls in order of time."""

    @property
    def first(self) -> NarrowSpan:
        """The span by which its example is known."""
        return self.turns[0].step if self.turns else self.step

    def link(self, plan: Plan) -> Link:
        marks = self.findings.marks if self.findings else ""
        if self.turns:
            marks = f"{marks} turns={len(self.turns)} cut={self.step.span_id}".lstrip()
        if self.calls:
            marks = f"{marks} {CALLS_MARK}{len(self.calls)}".lstrip()
        return _link_to(self.first, plan, plan.recipe.unit, marks)

    def further_links(self, plan: Plan) -> tuple[Link, ...]:
        causes = self.findings.causes if self.findings else ()
        turns = (turn.link(plan) for turn in self.turns[1:])
        return *turns, *(_link_to(step, plan, "cause") for step in causes)


@dataclass(frozen=True)
class Targets:
    items: list[PromotionTarget]
    """Oldest first."""
    matched: int

    def spans(self) -> Iterator[PromotionTarget]:
        """Each turn of a conversation, and each other target."""
        return (part for target in self.items for part in target.turns or (target,))

    @property
    def trace_ids(self) -> set[str]:
        return {target.step.trace_id for target in self.spans()}

    @property
    def size(self) -> int:
        """Of their spans, in bytes."""
        return sum(target.step.size for target in self.spans())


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
    items = [PromotionTarget(step) for step in matches]
    for target, (group,) in zip(items, groups, strict=False):
        target.group = group
    if plan.takes_roots:
        items = _roots(store, project, items)
    if plan.recipe.unit == "session":
        items = _conversations(store, project, items)
    elif plan.recipe.unit == "trajectory":
        _note_calls(store, project, items)
    return Targets(items, len(matches))


def note_findings(store: SpanStore, plan: Plan, targets: Targets) -> None:
    """Give each target what is known of how it went, and cut conversations at their failure."""
    spans = list(targets.spans())
    sessions = [target.session_id or target.step.session_id for target in spans]
    if findings := findings_of(store, plan, [target.step for target in spans], sessions):
        for target in spans:
            target.findings = findings.get(target.step.key)
    for target in targets.items:
        if turns := target.turns:
            failed = (turn for turn in turns if turn.findings and turn.findings.has_failed)
            cut = next(failed, turns[-1])
            target.step, target.findings = cut.step, cut.findings


def _link_to(step: NarrowSpan, plan: Plan, role: Role, marks: str | None = None) -> Link:
    return Link(step.span_id, step.trace_id, plan.recipe.project, step.start_time, role, marks)


def _roots(
    store: SpanStore, project: str, matches: Sequence[PromotionTarget]
) -> list[PromotionTarget]:
    outline = Outline(store, project, {match.step.trace_id for match in matches}, roots_only=True)
    roots: dict[SpanKey, PromotionTarget] = {}
    for match in matches:
        if root := outline.root_of(match.step):
            roots.setdefault(root.key, PromotionTarget(root, 0, match.group)).matches += 1
    return sorted(roots.values(), key=_in_time)


def _note_calls(store: SpanStore, project: str, roots: Sequence[PromotionTarget]) -> None:
    outline = Outline(store, project, {root.step.trace_id for root in roots})
    calls: dict[int, list[NarrowSpan]] = {}
    for step in outline.steps.values():
        root = outline.root_of(step) if step.span_kind in ("LLM", "TOOL") else None
        if root and not _repeats(step, outline.parent_of(step)):
            calls.setdefault(root.arrival, []).append(step)
    for target in roots:
        target.calls = calls.get(target.step.arrival, ())


def _repeats(step: NarrowSpan, parent: NarrowSpan | None) -> bool:
    """Two instrumentations may each record one call, the one inside the other."""
    if parent is None or parent.span_kind != step.span_kind:
        return False
    return step.span_kind == "LLM" or step.name.split()[-1:] == parent.name.split()[-1:]


def _conversations(
    store: SpanStore, project: str, roots: Sequence[PromotionTarget]
) -> list[PromotionTarget]:
    """A trace without a session is a conversation of one turn."""
    matched = {root.step.trace_id for root in roots}
    sessions = _sessions(store, project, expr("trace_id in ids", ids=matched))
    named = {*sessions.values(), *filter(None, (root.step.session_id for root in roots))}
    sessions = _sessions(store, project, expr("session_id in ids", ids=named))

    turns: dict[Hashable, list[PromotionTarget]] = {}
    for steps in Outline(store, project, {*sessions, *matched}, roots_only=True).roots.values():
        for step in steps:
            session = step.session_id or sessions.get(step.trace_id)
            turns.setdefault(session or step.key, []).append(
                PromotionTarget(step, session_id=session)
            )
    found: dict[Hashable, PromotionTarget] = {}
    for root in roots:
        session = root.step.session_id or sessions.get(root.step.trace_id)
        if (name := session or root.step.key) not in found:
            own = sorted(turns.get(name, [root]), key=_in_time)
            found[name] = PromotionTarget(own[-1].step, 0, root.group, None, own, session)
        found[name].matches += root.matches
    return list(found.values())


def _sessions(store: SpanStore, project: str, where: Node) -> dict[str, str]:
    """By trace id. An app may set the session on any span of a trace."""
    columns = {"trace_id": expr("trace_id"), "session": expr("arg_min(session_id, start_time)")}
    named = expr("where and session_id is not None", where=where)
    rows = store.select(Query(project, named, columns, group_by=["trace_id"]))
    return dict(zip(rows["trace_id"].to_pylist(), rows["session"].to_pylist(), strict=True))


def _in_time(target: PromotionTarget) -> tuple[int, str]:
    return target.step.start_time, target.step.span_id
