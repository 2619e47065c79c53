"""The evaluators that need no model. Each compares a reply with what is expected."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from collector.errors import InvalidInputError
from collector.model.chat.message import Message
from collector.model.json_text import as_text, parsed
from collector.model.paths import value_at
from curation.contract.playground import Evaluator
from curation.evaluators.trajectories import (
    ToolStep,
    answer_of,
    canonical_json,
    is_trajectory,
    trajectory_in,
    trajectory_mismatch,
)
from curation.models.chat import conversation_in

_MAX_PATTERN_CHARACTERS = 1_000
_FENCED = re.compile(r"```\w*\n(.*)```", re.DOTALL)


@dataclass(frozen=True)
class ExpectedReply:
    answers: list[Any]
    """The values of the output's fields, or the text of its last message."""
    whole: Any
    tool_calls: list[ToolStep]

    @property
    def value(self) -> Any:
        return self.answers[0] if len(self.answers) == 1 else self.whole


def named(evaluators: Sequence[Evaluator]) -> dict[str, Evaluator]:
    """Check the evaluators, and give each its own name: `contains`, `contains_2`."""
    given = [evaluator.name for evaluator in evaluators if evaluator.name]
    if len(set(given)) < len(given):
        raise InvalidInputError("Two evaluators have the same name.")
    by_name: dict[str, Evaluator] = {}
    for evaluator in evaluators:
        if evaluator.kind == "regex" and evaluator.value:
            _search(evaluator.value, "", evaluator.ignore_case)
        if evaluator.kind == "json_equal" and evaluator.value and not _is_json(evaluator.value):
            raise InvalidInputError(f"json_equal needs JSON, not {evaluator.value[:80]!r}.")
        if evaluator.kind == "trajectory" and evaluator.value and not expected_by(evaluator, {}):
            raise InvalidInputError('trajectory needs JSON such as [{"name": "find_order"}].')
        names = (evaluator.kind, *(f"{evaluator.kind}_{n}" for n in range(2, len(evaluators) + 2)))
        name = evaluator.name or next(n for n in names if n not in by_name and n not in given)
        by_name[name] = evaluator
    return by_name


def expected_by(evaluator: Evaluator, output: Mapping[str, Any]) -> ExpectedReply | None:
    """None when there is nothing to compare with: a blank would match too easily."""
    if evaluator.kind == "trajectory":
        given = value_at(output, evaluator.field) if evaluator.field else output
        steps = trajectory_in(evaluator.value or given)
        is_blank = steps is None or given == {"messages": []}
        return None if is_blank else ExpectedReply([], None, steps or [])
    if evaluator.value is not None:
        return ExpectedReply([evaluator.value], evaluator.value, [])
    if evaluator.field:
        value = value_at(output, evaluator.field)
        return None if _is_blank(value) else ExpectedReply([value], value, [])
    if is_trajectory(output):
        answer = answer_of(output)
        return ExpectedReply([answer], answer, trajectory_in(output) or [])
    if messages := conversation_in(output):
        last = messages[-1]
        calls = tool_calls_in(last)
        return ExpectedReply([last.text], last.text, calls) if calls or last.text.strip() else None
    answers = [value for value in output.values() if not _is_blank(value)]
    if not answers or output == {"messages": []}:
        return None
    return ExpectedReply(answers, dict(output), [])


def tool_calls_in(message: Message) -> list[ToolStep]:
    return trajectory_in(message.plain()) or []


def mismatch(evaluator: Evaluator, reply: Message, expected: ExpectedReply) -> str | None:
    """Why the reply fails, or None if it passes. For every kind but the judge."""
    if evaluator.kind == "trajectory":
        return trajectory_mismatch(
            tool_calls_in(reply),
            expected.tool_calls,
            ignore_order=evaluator.ignore_order,
            ignore_arguments=evaluator.ignore_arguments,
        )
    if _passes(evaluator, reply, expected):
        return None
    return f"Expected: {as_text(expected.tool_calls or expected.value)[:500]}"


def _passes(evaluator: Evaluator, reply: Message, expected: ExpectedReply) -> bool:
    def folded(value: Any) -> str:
        text = as_text(value).strip()
        return text.casefold() if evaluator.ignore_case else text

    calls = tool_calls_in(reply)
    made, wanted = (sorted(map(canonical_json, each)) for each in (calls, expected.tool_calls))
    # A literal or a pattern can be looked for in tool calls too.
    said = reply.text if not calls else f"{reply.text}\n{as_text(calls)}".strip()
    if evaluator.kind == "regex":
        if expected.tool_calls:
            raise InvalidInputError("The expected output is a tool call, not a pattern.")
        return _search(as_text(expected.value), said.strip(), evaluator.ignore_case)
    if evaluator.kind == "contains":
        text = folded(said if evaluator.value else reply.text)
        items = [i for a in expected.answers for i in (a if isinstance(a, list) and a else [a])]
        return set(wanted) <= set(made) and all(folded(item) in text for item in items)
    if evaluator.kind == "exact_match":
        if isinstance(expected.value, dict | list):
            return not calls and canonical_json(parsed(reply.text)) == canonical_json(
                expected.value
            )
        return made == wanted and folded(reply.text) == folded(expected.value)
    if wanted:
        return made == wanted
    # A single tool call is a common way to get structured output.
    text = reply.tool_calls[0].function.arguments if reply.tool_calls else _unfenced(reply.text)
    acceptable = (expected.whole, expected.value, parsed(expected.value))
    return (
        len(calls) < 2
        and _is_json(text)
        and canonical_json(parsed(text)) in map(canonical_json, acceptable)
    )


def _unfenced(text: str) -> str:
    """Models often wrap JSON in a Markdown code block."""
    fenced = _FENCED.fullmatch(text.strip())
    return fenced[1] if fenced else text


def _is_json(text: str) -> bool:
    return parsed(text) is not text


def _is_blank(value: Any) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def _search(pattern: str, text: str, ignore_case: bool) -> bool:
    """Arrow's engine is RE2, whose time is linear in the text whatever the pattern."""
    if len(pattern) > _MAX_PATTERN_CHARACTERS:
        raise InvalidInputError(f"A pattern can have {_MAX_PATTERN_CHARACTERS:,} characters.")
    try:
        found = pc.match_substring_regex(pa.array([text]), pattern, ignore_case=ignore_case)
    except pa.ArrowInvalid as error:
        raise InvalidInputError(
            f"{error}. Patterns use RE2 syntax, which has no lookaround or backreferences."
        ) from None
    return bool(found[0].as_py())
