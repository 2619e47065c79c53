"""Reads each target as the unit that was asked for: a span, a trajectory or a conversation."""

from collections.abc import Iterable, Iterator, Sequence

from collector.model.chat.flat import Record
from collector.model.chat.message import Message
from collector.model.chat.turn import QuestionAndAnswer
from collector.model.span import spans_from
from collector.query.language.parse import expr
from collector.query.select import Query
from collector.store.finder import SpanFinder
from curation.promotion.outline import NarrowSpan
from curation.promotion.plan import Plan
from curation.promotion.reading import Mapped, fetch, mapped_batches
from curation.promotion.targets import PromotionTarget
from curation.promotion.trajectory import Trajectory

_NO_TURN = QuestionAndAnswer(None, None)


def unit_batches(
    finder: SpanFinder, plan: Plan, targets: Sequence[PromotionTarget]
) -> Iterator[Iterable[Mapped]]:
    """In the targets' order."""
    if not plan.takes_roots:
        yield from mapped_batches(finder, plan, targets)
        return
    unit = plan.recipe.unit
    for batch in map(list, mapped_batches(finder, plan, targets)):
        if unit == "session":
            _read_conversations(finder, plan, batch)
        else:
            _fill_bare_roots(finder, plan, [item for item in batch if not item.input])
        if unit == "trajectory":
            _read_trajectories(finder, plan, batch)
        yield batch


def _fill_bare_roots(finder: SpanFinder, plan: Plan, bare: Sequence[Mapped]) -> None:
    """Some frameworks record nothing on the root. The turn is then in the spans beneath it."""
    turns = {} if plan.input else _turns(finder, plan, [item.target.step for item in bare])
    for item in bare:
        question, answer = turns.get(item.target.step.arrival, _NO_TURN)
        if question:
            item.input = _chat(("user", question))
            item.output = item.output or _chat(("assistant", answer))


def _read_conversations(finder: SpanFinder, plan: Plan, batch: Sequence[Mapped]) -> None:
    """The input is all that was said up to the last question, and the output is its answer."""
    turns = _turns(finder, plan, [turn.step for item in batch for turn in item.target.turns])
    for item in batch:
        target, said = item.target, list[tuple[str, str | None]]()
        steps = [turn.step for turn in target.turns]
        cut = steps.index(target.step) + 1
        for step in steps[:cut]:
            question, answer = turns.get(step.arrival, _NO_TURN)
            said += [("user", question), ("assistant", answer)]
        if not plan.input:
            item.input = _chat(*said[:-1]) or None
        item.output = _chat(said[-1])
        item.facts.pop("unknown_shape", None)
        item.facts |= {"unit": "session", "session_id": target.session_id}
        item.facts |= {"turn": cut, "turns": len(steps)}


def _read_trajectories(finder: SpanFinder, plan: Plan, batch: Sequence[Mapped]) -> None:
    roots = [item.target.step for item in batch]
    trajectories = {root.arrival: Trajectory() for root in roots}
    wanted = {
        call.arrival: (call, trajectories[item.target.step.arrival])
        for item in batch
        for call in item.target.calls
    }
    for rows in fetch(finder, plan.recipe.project, [step for step, _ in wanted.values()], {}):
        for span in spans_from(rows):
            wanted[span.arrival][1].add(span)
    turns = _turns(finder, plan, roots)
    for item, root in zip(batch, roots, strict=True):
        trajectory, answer = trajectories[root.arrival], turns.get(root.arrival, _NO_TURN).answer
        # "Yes, please" means nothing without the turns before it, which only the model was given.
        if item.input and not plan.input and "messages" not in item.input:
            item.input |= {"messages": trajectory.history} if trajectory.history else {}
        is_read = answer is not None or trajectory.calls
        item.output = {"tool_calls": trajectory.tool_calls(), "answer": answer} if is_read else {}
        item.facts |= {"unit": "trajectory", **trajectory.facts()}


def _turns(
    finder: SpanFinder, plan: Plan, roots: Sequence[NarrowSpan]
) -> dict[int, QuestionAndAnswer]:
    """By the arrival of each root, its question and answer."""
    if not (arrivals := [root.arrival for root in roots]):
        return {}
    where = expr("arrival in arrivals", arrivals=arrivals)
    columns = {name: expr(name) for name in ("arrival", "question", "answer")}
    rows = finder.select(Query(plan.recipe.project, where, columns)).to_pylist()
    return {row["arrival"]: QuestionAndAnswer(row["question"], row["answer"]) for row in rows}


def _chat(*said: tuple[str, str | None]) -> Record:
    messages = [Message(role, text).plain() for role, text in said if text]
    return {"messages": messages} if messages else {}
