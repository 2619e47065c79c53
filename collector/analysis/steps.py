"""What happened between a turn's question and its answer: model calls, tool runs and searches."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from openinference.semconv.trace import SpanAttributes as Key

from collector.analysis.selection import columns
from collector.model.chat.call import ModelCall
from collector.model.chat.flat import indexed_lists
from collector.model.span import Span, spans_from
from collector.query.language.parse import expr
from collector.query.select import Query
from collector.store.finder import SpanFinder, oldest_first

MOST_STEPS = 100
"""Of one turn. Its trace has the rest."""
_LONGEST_TEXT = 2000


@dataclass(frozen=True)
class TurnStep:
    span_id: str
    kind: str
    name: str
    latency_ms: float | None
    """None for a tool that has no span, and is known from the messages of a model call."""
    given: str = ""
    returned: str = ""
    error: str = ""
    calls: str = ""
    """The tools that a model call asks for, with their arguments."""


@dataclass(frozen=True)
class TurnSteps:
    steps: list[TurnStep]
    left_out: int
    error: str
    """Why the turn as a whole failed. Empty if it did not, whatever became of its steps."""
    continues: bool
    """The trace is one model call, which was given tools' results and no new question."""


def turn_steps(
    finder: SpanFinder, project: str, trace_ids: Collection[str]
) -> dict[str, TurnSteps]:
    """By trace id. A trace that has neither a step nor a failed root is left out."""
    where = expr(
        "trace_id in ids and (span_kind in ['LLM', 'TOOL', 'RETRIEVER']"
        " or parent_id is None and status_code == 'ERROR')",
        ids=list(trace_ids),
    )
    keys = columns("arrival", "size", "trace_id", "span_id", "start_time")
    located = finder.select(Query(project, where, keys, order_by=oldest_first()))
    places = defaultdict(list)
    for place, trace_id in enumerate(located["trace_id"].to_pylist()):
        places[trace_id].append(place)
    if not places:
        return {}
    wanted = located.take([place for own in places.values() for place in own[:MOST_STEPS]])
    steps: dict[str, list[TurnStep]] = defaultdict(list)
    errors, continued = {}, set()
    for span in (span for rows in finder.fetch(project, wanted) for span in spans_from(rows)):
        if span.parent_id is None:
            errors[span.trace_id] = _error(span)
        own = steps[span.trace_id]
        if span.span_kind == "LLM":
            call = ModelCall(span.attributes)
            has_tool_spans = any(
                step.kind == "TOOL" and step.latency_ms is not None for step in own
            )
            results = [] if has_tool_spans else list(_results_given(span, call))
            if results and span.parent_id is None:
                continued.add(span.trace_id)
            own += [*results, _model_call(span, call)]
        elif span.span_kind in ("TOOL", "RETRIEVER"):
            own.append(_run(span))
    return {
        trace_id: TurnSteps(
            steps[trace_id],
            max(len(own) - MOST_STEPS, 0),
            errors.get(trace_id, ""),
            trace_id in continued,
        )
        for trace_id, own in places.items()
    }


def _model_call(span: Span, call: ModelCall) -> TurnStep:
    calls = [f"{made.function.name}({made.function.arguments})" for made in call.tool_calls]
    said, asked = _cut(span.answer or ""), _cut(", ".join(calls))
    name = span.model_name or span.name
    return TurnStep(span.span_id, "LLM", name, span.latency_ms, "", said, _error(span), asked)


def _results_given(span: Span, call: ModelCall) -> Iterator[TurnStep]:
    """The tool runs since the call before, in an application that traces only its model calls."""
    turn = call.current_turn
    start = next((n for n in reversed(range(len(turn))) if turn[n].role != "tool"), None)
    if start is not None:
        calls = {made.id: made.function for made in turn[start].tool_calls or ()}
        for result in turn[start + 1 :]:
            function = calls.get(result.tool_call_id)
            name, arguments = (function.name, function.arguments) if function else ("tool", "")
            yield TurnStep(span.span_id, "TOOL", name, None, _cut(arguments), _cut(result.text))


def _run(span: Span) -> TurnStep:
    attributes = span.attributes
    if documents := indexed_lists(attributes).get(Key.RETRIEVAL_DOCUMENTS):
        returned = "\n".join(str(document.get("document.content", "")) for document in documents)
    else:  # LangChain wraps a tool's result in a message.
        reply = ModelCall(attributes).reply
        returned = reply[0].text if len(reply) == 1 else span.output_value or ""
    name = str(attributes.get(Key.TOOL_NAME) or span.name)
    given = _cut(span.input_value or "")
    return TurnStep(
        span.span_id, span.span_kind, name, span.latency_ms, given, _cut(returned), _error(span)
    )


def _error(span: Span) -> str:
    if span.status_code != "ERROR":
        return ""
    parts = span.exception_type, span.exception_message or span.status_message
    return _cut(": ".join(filter(None, parts))) or "It failed without a message."


def _cut(text: str) -> str:
    return text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}…"
