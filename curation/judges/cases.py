"""Reads what a judge is shown of a span: its input and response, and what led to the response."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from openinference.semconv.trace import SpanAttributes as Key

from collector.model.attribute_tree import read_path
from collector.model.chat.call import ModelCall
from collector.model.chat.conversation import turn_start
from collector.model.chat.message import Message
from collector.model.json_text import as_text, parsed
from collector.model.span import Span, spans_from
from collector.query.language.parse import expr
from collector.query.select import Order, Query
from collector.store.finder import SpanFinder
from collector.store.side_tables import SpanKey
from curation.evaluators.judge import response_of
from curation.evaluators.matching import tool_calls_in

MOST_CHARACTERS = 32_000
"""Of one case. It bounds the cost of a call, and fits the context of a small model."""

_MOST_STEPS = 30
_SHORTEST_PART = 200
_CUT = " [… cut for length …] "


@dataclass(frozen=True)
class Case:
    span: Span
    material: dict[str, Any]
    """`input` and `response`, and any of `error`, `context` and `steps`. Not yet masked."""

    @property
    def key(self) -> SpanKey:
        return key_of(self.span)

    @property
    def has_content(self) -> bool:
        return bool(self.material["input"] or self.material["response"])


def key_of(span: Span) -> SpanKey:
    return span.trace_id, span.span_id, span.start_time


def read_cases(finder: SpanFinder, project: str, keys: Collection[SpanKey]) -> list[Case]:
    """Spans that are no longer stored are left out."""
    if not keys:
        return []
    traces, beneath = {key[0] for key in keys}, _steps_beneath(finder, project, keys)
    wanted = {*keys, *(step for steps in beneath.values() for step in steps)}
    where = expr("trace_id in traces and span_id in ids", traces=traces, ids={k[1] for k in wanted})
    turn = {"asked": expr("question"), "answered": expr("answer")}
    spans, turns = {}, {}
    for rows in finder.fetch(project, finder.locate(project, where), turn):
        texts = zip(rows["asked"].to_pylist(), rows["answered"].to_pylist(), strict=True)
        for span, said in zip(spans_from(rows), texts, strict=True):
            spans[key_of(span)], turns[key_of(span)] = span, said
    return [
        Case(
            spans[key],
            _material(spans[key], *turns[key], [spans[s] for s in beneath[key] if s in spans]),
        )
        for key in keys
        if key in spans
    ]


def fitted(value: Any, room: int = MOST_CHARACTERS) -> Any:
    """Cuts the longest texts in the middle, so that the value takes about `room` characters."""
    if len(text := as_text(value)) <= room:
        return value
    if not isinstance(value, dict | list) or len(value) * _SHORTEST_PART > room:
        return text[: room // 2] + _CUT + text[len(text) - room // 2 :]
    members = list(value.values()) if isinstance(value, dict) else value
    share = room
    for place, size in enumerate(sorted(len(as_text(member)) for member in members)):
        share = room // (len(members) - place)
        if size > share:
            break
        room -= size
    cut = [fitted(member, share) for member in members]
    return dict(zip(value, cut, strict=True)) if isinstance(value, dict) else cut


def _steps_beneath(
    finder: SpanFinder, project: str, keys: Collection[SpanKey]
) -> dict[SpanKey, list[SpanKey]]:
    """For each span, its first model call and its last tool runs and retrievals, by time."""
    names = ("trace_id", "span_id", "start_time", "parent_id", "span_kind")
    where = expr("trace_id in ids", ids={key[0] for key in keys})
    columns = {name: expr(name) for name in names}
    rows = finder.select(Query(project, where, columns, order_by=[Order(columns["start_time"])]))
    children: dict[tuple[str, str], list[tuple[SpanKey, str]]] = defaultdict(list)
    for trace_id, span_id, start, parent, kind in zip(*rows.to_pydict().values(), strict=True):
        children[trace_id, parent].append(((trace_id, span_id, start), kind))
    chosen = {}
    for key in keys:
        kinds, unvisited = dict[SpanKey, str](), [key]
        while unvisited:
            new = {k: kind for k, kind in children[unvisited.pop()[:2]] if k not in kinds}
            kinds |= new
            unvisited += new
        in_order = sorted(kinds, key=lambda step: step[2])
        calls = [step for step in in_order if kinds[step] == "LLM"]
        tools = [step for step in in_order if kinds[step] in ("TOOL", "RETRIEVER")]
        chosen[key] = calls[:1] + tools[-_MOST_STEPS:]
    return chosen


def _material(
    span: Span, question: str | None, answer: str | None, beneath: list[Span]
) -> dict[str, Any]:
    given, response = question or _payload(span, Key.INPUT_VALUE), answer or _output(span)
    context: list[Message] = []
    steps = [_step(each) for each in beneath if each.span_kind != "LLM"]
    if span.span_kind == "LLM" and (call := ModelCall(span.attributes)).messages:
        start = turn_start(call.messages) or 0
        context, steps = call.messages[:start], list(map(_said, call.messages[start + 1 :]))
        given = call.messages[start].text
        if call.reply:
            response = response_of(call.reply[0].text, tool_calls_in(call.reply[0]))
    elif beneath and beneath[0].span_kind == "LLM":
        messages = ModelCall(beneath[0].attributes).messages
        context = messages[: turn_start(messages)]
    extras = {"context": list(map(_said, context)), "steps": steps, "error": _error(span)}
    return {name: part for name, part in extras.items() if part} | {
        "input": given,
        "response": response,
    }


def _step(span: Span) -> dict[str, Any]:
    fields = {
        "name": span.attributes.get(Key.TOOL_NAME) or span.name,
        "input": _payload(span, Key.INPUT_VALUE),
        "output": _output(span),
        "error": _error(span),
    }
    return {name: value for name, value in fields.items() if value is not None}


def _said(message: Message) -> dict[str, Any]:
    """Only its words and calls. Media would be many tokens of base64."""
    return {message.role: response_of(message.text, tool_calls_in(message))}


def _output(span: Span) -> Any:
    documents = read_path(span.attributes, ("retrieval", "documents"))
    return documents or _payload(span, Key.OUTPUT_VALUE)


def _payload(span: Span, key: str) -> Any:
    return parsed(span.attributes.get(key))


def _error(span: Span) -> str | None:
    return (span.status_message or "It failed.") if span.status_code == "ERROR" else None
