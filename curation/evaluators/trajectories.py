"""Reading an agent's tool calls from an output, and checking them against the expected calls."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from typing_extensions import TypedDict

from collector.model.json_text import as_text, parsed
from collector.model.paths import value_at


class ToolStep(TypedDict):
    """A tool call without its id, which differs on every run."""

    name: str
    arguments: Any


def is_trajectory(output: Any) -> bool:
    return isinstance(output, dict) and "tool_calls" in output and trajectory_in(output) is not None


def answer_of(trajectory: Mapping[str, Any]) -> Any:
    """What a trajectory holds beside its calls: its one other field's value, or all of them."""
    rest = {key: value for key, value in trajectory.items() if key not in ("tool_calls", "role")}
    if isinstance(messages := rest.get("messages"), list) and messages:
        return value_at(rest, "messages.-1.content") or ""
    return rest if len(rest) > 1 else next(iter(rest.values()), None) or ""


def trajectory_in(output: Any) -> list[ToolStep] | None:
    """The calls in a trajectory, a message, a conversation or a list of calls. Otherwise None.

    A call is `{"name", "arguments"}`, or has those under `function` as OpenAI's do.
    """
    match parsed(output):
        case {"tool_calls": list(calls)}:
            return _steps(calls)
        case {"messages": list(messages)} | ([{"role": _}, *_] as messages):
            return [step for message in messages for step in trajectory_in(message) or ()]
        case list(calls):
            return _steps(calls)
    return None


def trajectory_mismatch(
    made: list[ToolStep],
    expected: list[ToolStep],
    *,
    ignore_order: bool = False,
    ignore_arguments: bool = False,
) -> str | None:
    """How the calls differ from the expected ones, in words. None if they match."""

    def keys(steps: list[ToolStep]) -> list[str]:
        return [step["name"] if ignore_arguments else canonical_json(step) for step in steps]

    def listed(surplus: Counter[str]) -> str:
        names = [spelled[key] for key in surplus.elements()]
        return ", ".join(names[:5]) + (f" and {len(names) - 5:,} more" if len(names) > 5 else "")

    spelled = {
        key: key if ignore_arguments else f"{step['name']}({as_text(step['arguments'])[:200]})"
        for key, step in zip(keys(made + expected), made + expected, strict=True)
    }
    got, wanted = keys(made), keys(expected)
    differences = {
        "Missing": Counter(wanted) - Counter(got),
        "Not expected": Counter(got) - Counter(wanted),
    }
    if found := [f"{what}: {listed(calls)}." for what, calls in differences.items() if calls]:
        return " ".join(found)
    for number, (one, other) in enumerate(zip(got, wanted, strict=True), 1):
        if not ignore_order and one != other:
            return f"The order differs: call {number} is {spelled[one]}, not {spelled[other]}."
    return None


def canonical_json(value: Any) -> str:
    """Equal for equal JSON: key order does not count, 1 is 1.0, and true is not 1."""
    match value:
        case dict():
            members = (f"{key!r}:{canonical_json(value[key])}" for key in sorted(value))
            return f"{{{','.join(members)}}}"
        case list():
            return f"[{','.join(map(canonical_json, value))}]"
        case float() if value.is_integer():
            return repr(int(value))
    return repr(value)


def _steps(calls: list[Any]) -> list[ToolStep] | None:
    steps = [step for call in calls if (step := _step(call))]
    return steps if len(steps) == len(calls) else None


def _step(call: Any) -> ToolStep | None:
    match call:
        case {"function": {"name": str(name)} as fields} | ({"name": str(name)} as fields):
            given = [fields[key] for key in ("arguments", "args", "input") if fields.get(key)]
            return ToolStep(name=name, arguments=parsed(given[0]) if given else {})
    return None
