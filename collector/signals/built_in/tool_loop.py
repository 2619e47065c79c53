"""`tool_loop`: an agent made the same call again and again, and tried nothing new in between."""

import re
from collections.abc import Sequence

import msgspec

from collector.model.json_text import as_text, parsed
from collector.signals.base import BuiltIn, Finding, Verdicts, shortened
from collector.signals.spans import CheckedSpan
from collector.signals.traces import ToolUse, TraceOutline

LOOP_RUNS = 3
_POLLS = re.compile(
    "poll|wait|sleep|status|progress|next|scroll|random|(?<![a-z])roll", re.IGNORECASE
)
_LONGEST_PARSED = 10_000


def tool_use(tool: str, arguments: object, result: object) -> ToolUse:
    """Arguments that differ only in spacing or in the order of their keys come out equal."""
    if arguments is None or arguments == "__REDACTED__":
        return ToolUse(tool, None, 0)
    text = as_text(arguments)
    if len(text) > _LONGEST_PARSED:
        text = f"{text[:_LONGEST_PARSED]} {hash(text)}"
    elif (value := parsed(text)) is not text:
        text = msgspec.json.encode(value, order="sorted").decode()
    return ToolUse(tool, text, hash(as_text(result)))


def _in_trace(trace: TraceOutline) -> Verdicts:
    if not trace.tools:
        return []
    steps = [step for step in trace.tools if step.arrival in trace.tool_uses]
    loops = _loops([trace.tool_uses[step.arrival] for step in steps])
    verdicts = [(step, loops.get(place)) for place, step in enumerate(steps)]
    return [*verdicts, *((step, None) for step in trace.model_calls)]


def _in_call(span: CheckedSpan) -> Finding | None:
    """For an app that traces only its model calls. A loop shows on the call that completes it."""
    if span.trace_has_tools or not (calls := span.call.tool_calls):
        return None
    earlier = [call for said in span.call.current_turn for call in said.tool_calls or ()]
    made = [call.function for call in (*earlier, *calls)]
    if len(made) < LOOP_RUNS:
        return None
    # The last result is not known yet, so each counts as a new one, and polling as progress.
    loops = _loops([tool_use(call.name, call.arguments, place) for place, call in enumerate(made)])
    return next((finding for place, finding in loops.items() if place >= len(earlier)), None)


def _loops(uses: Sequence[ToolUse]) -> dict[int, Finding]:
    """By the place of the run that made it a loop, which stays the same as the trace grows."""
    seen: set[tuple[str, str | None]] = set()
    stretches: list[dict[tuple[str, str | None], list[int]]] = []
    for place, use in enumerate(uses):
        call = use.tool, use.arguments
        # A new call is progress: running the same tests after each edit is no loop.
        if call not in seen or use.arguments is None:
            seen.add(call)
            stretches.append({})
        stretches[-1].setdefault(call, []).append(place)
    loops = {}
    for stretch in stretches:
        if repeats := [places for places in stretch.values() if _is_loop(uses, places)]:
            places = min(repeats, key=lambda own: own[LOOP_RUNS - 1])
            use = uses[places[0]]
            evidence = f"{use.tool} was called {len(places)} times with: {use.arguments}"
            loops[places[LOOP_RUNS - 1]] = Finding(shortened(evidence), use.tool)
    return loops


def _is_loop(uses: Sequence[ToolUse], places: list[int]) -> bool:
    """Polling repeats a call on purpose, until its result changes."""
    first, last = uses[places[0]], uses[places[-1]]
    has_polled = _POLLS.search(first.tool) and first.result_hash != last.result_hash
    return len(places) >= LOOP_RUNS and not has_polled


SIGNAL = BuiltIn(
    "tool_loop",
    f"One tool was called {LOOP_RUNS} times with the same arguments, and nothing new in between.",
    in_span={"LLM": _in_call},
    in_trace=_in_trace,
)
