"""`bad_tool_call`: the model called a tool that it was not offered, or with unfit arguments."""

from collector.model.chat.message import Function
from collector.model.chat.tools import function_of
from collector.model.json_text import read_json
from collector.signals.base import BuiltIn, Finding, shortened
from collector.signals.built_in.truncated import is_cut_off
from collector.signals.schemas import misfit
from collector.signals.spans import CheckedSpan

_HIDDEN = "__REDACTED__"


def _find(span: CheckedSpan) -> Finding | None:
    findings = (_check(call.function, span) for call in span.call.tool_calls)
    finding = next(filter(None, findings), None)
    return None if finding and is_cut_off(span) else finding


def _check(called: Function, span: CheckedSpan) -> Finding | None:
    name, functions = called.name, [function_of(tool) for tool in span.call.tools]
    offered = {function.get("name"): function for function in functions if function}
    # A provider's own tools bring further names, and a sender's limit may have cut the list.
    knows_all = functions and all(functions) and not span.dropped_attributes
    if knows_all and name not in offered and name != _HIDDEN:
        listed = shortened(", ".join(map(str, offered)))
        return Finding(f"It called {name}, and was offered only {listed}.", "tool not offered")
    if name not in offered and not called.arguments.lstrip().startswith("{"):
        return None  # A custom tool takes free text.
    if called.arguments == _HIDDEN:
        return None
    try:
        arguments = read_json(called.arguments.strip() or "{}")
    except ValueError:
        evidence = f"The arguments for {name} are not JSON: {shortened(called.arguments)}"
        return Finding(evidence, f"{name}: arguments are not JSON")
    if name in offered and (found := misfit(arguments, offered[name].get("parameters"))):
        evidence = f"The arguments for {name} do not fit its schema: {shortened(found.message)}"
        return Finding(evidence, f"{name}: {found.rule}")
    return None


SIGNAL = BuiltIn(
    "bad_tool_call",
    "The model called a tool that was not offered, or with arguments that fail its schema.",
    in_span={"LLM": _find},
)
