"""Runs the built-in signals over the traces that changed, and stores what they find.

A span's long columns are read once, when it is new. What depends on the rest of its trace or
session is worked out again at each change, from narrow columns.
"""

import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeVar

import pyarrow as pa

from collector.follow.changes import Changes, StoppedError
from collector.query.language.parse import expr
from collector.signals.base import BuiltIn, Finding
from collector.signals.built_in.tool_loop import LOOP_RUNS, tool_use
from collector.signals.gil import sharing_the_gil
from collector.signals.spans import RECENT_MESSAGES, CheckedSpan, read_spans
from collector.signals.traces import ScannedSpan, ToolUse, TraceOutline, read_traces, trace_groups
from collector.store.finder import SpanFinder
from collector.store.interface import Target
from collector.store.side_tables import SpanKey
from collector.store.signals import Signal

log = logging.getLogger(__name__)

T = TypeVar("T")
R = TypeVar("R")

_TURN_CHARACTERS = 8000
_ABOUT_THE_ANSWER = ("refusal", "empty_answer", "truncated", "invalid_json")


class _History(NamedTuple):
    """What a model call's messages say about the turn."""

    continues_turn: bool
    previous_question: str | None


def detect(finder: SpanFinder, built_ins: Sequence[BuiltIn], changes: Changes) -> None:
    """Find and store the built-in signals of the changed traces."""
    for trace_ids in trace_groups(changes.store, changes.project, changes.trace_ids):
        if changes.stopping.is_set():
            raise StoppedError
        _Detection(finder, built_ins, replace(changes, trace_ids=trace_ids)).run()


class _Detection:
    def __init__(self, finder: SpanFinder, built_ins: Sequence[BuiltIn], changes: Changes) -> None:
        self._finder, self._store, self._built_ins = finder, changes.store, built_ins
        self._changes, self._project = changes, changes.project
        self._found: dict[tuple[SpanKey, str], Finding] = {}
        self._stored: dict[tuple[SpanKey, str], Signal] = {}
        self._flagged: set[str] = set()
        """The ids of the spans in `_found` or `_stored`. Most spans are in neither."""
        self._cleared: set[tuple[SpanKey, str]] = set()
        self._repeats: set[tuple[SpanKey, str]] = set()
        self._tool_uses: dict[int, ToolUse] = {}
        self._histories: dict[int, _History] = {}

    def run(self) -> None:
        by_id = read_traces(self._store, self._project, self._changes.trace_ids)
        traces, names = list(by_id.values()), {signal.name for signal in self._built_ins}
        stored = self._store.signals.stored(self._project, by_id)
        self._stored = {(s.span_key, s.name): s for s in stored if s.state != "cleared"}
        self._flagged = {signal.span_id for signal in stored}
        self._check_new_spans(traces)
        self._read_turns(traces)
        self._read_older_spans(traces)
        self._read_annotations(traces)
        for trace in sharing_the_gil(traces):
            self._check_trace(trace)
            self._note_repeats(trace)
        self._store.signals.replace(
            self._project,
            by_id,
            [self._signal(*place, finding) for place, finding in self._found.items()],
            lambda old: old.name in names and (old.span_key, old.name) in self._cleared,
        )

    def _check_new_spans(self, traces: list[TraceOutline]) -> None:
        checks: dict[str, list[tuple[str, Callable[[CheckedSpan], Finding | None]]]] = {}
        for signal in self._built_ins:
            for kind, find in signal.in_span.items():
                checks.setdefault(kind, []).append((signal.name, find))
        after, until = self._changes.after, self._changes.until
        new = {
            step.arrival: step
            for trace in traces
            for step in trace.steps
            if after < step.updated_at <= until and checks.keys() & {step.span_kind, step.name}
        }
        with_tools = {trace.top.trace_id for trace in traces if trace.tools}
        for span in sharing_the_gil(self._read(new.values())):
            step, has_raised = new[span.arrival], span.status_code == "ERROR"
            span.trace_has_tools = step.trace_id in with_tools
            for name, find in checks.get(span.span_kind) or checks[span.name]:
                self._note(step, name, None if has_raised else _guarded(name, find, span))

    def _check_trace(self, trace: TraceOutline) -> None:
        for signal in self._built_ins:
            if signal.in_trace:
                for step, finding in _guarded(signal.name, signal.in_trace, trace) or ():
                    self._note(step, signal.name, finding)
        # A model call's own reply was checked when it was new.
        others = [step for step in trace.steps if step.span_kind != "LLM"]
        is_explained = trace.top.status_code == "ERROR" or any(
            self._has(step, name) for step in trace.model_calls for name in _ABOUT_THE_ANSWER
        )
        for signal in self._built_ins:
            if signal.in_answer:
                for step in others:
                    answer = trace.answer if step is trace.top and not is_explained else None
                    found = (
                        None if answer is None else _guarded(signal.name, signal.in_answer, answer)
                    )
                    self._note(step, signal.name, found)

    def _note_repeats(self, trace: TraceOutline) -> None:
        """A signal that a call shares with the call inside it began at the inner one."""
        for outer, inner in trace.wrapped_calls:
            for name in (signal.name for signal in self._built_ins if signal.in_span):
                if self._has(outer, name) and self._has(inner, name):
                    self._repeats.add(place := (outer.span_key, name))
                    if place not in self._found:
                        old = self._stored[place]
                        self._found[place] = Finding(old.evidence, old.pattern)

    def _note(self, step: ScannedSpan, name: str, finding: Finding | None) -> None:
        if finding:
            self._found[step.span_key, name] = finding
            self._flagged.add(step.span_id)
        elif step.span_id in self._flagged:
            self._found.pop(place := (step.span_key, name), None)
            if place in self._stored:
                self._cleared.add(place)

    def _has(self, step: ScannedSpan, name: str) -> bool:
        if step.span_id not in self._flagged:
            return False
        place = step.span_key, name
        return place in self._found or (place in self._stored and place not in self._cleared)

    def _read(self, steps: Iterable[ScannedSpan]) -> Iterable[CheckedSpan]:
        """Also notes what the checks of whole traces need of these spans."""
        for span in read_spans(self._finder, self._project, _located(steps)):
            if span.span_kind == "TOOL":
                get = span.attributes.get
                name, arguments = str(get("tool.name") or span.name), get("input.value")
                self._tool_uses[span.arrival] = tool_use(name, arguments, span.output)
            elif span.span_kind == "LLM" and _needs_history(span):
                history = _guarded("history", _history_of, span)
                self._histories[span.arrival] = history or _History(False, None)
            yield span

    def _read_older_spans(self, traces: list[TraceOutline]) -> None:
        tools = [trace.tools if trace.most_runs_of_a_tool >= LOOP_RUNS else [] for trace in traces]
        first_calls = [list(filter(_needs_history, trace.model_calls[:1])) for trace in traces]
        known = self._tool_uses.keys() | self._histories.keys()
        missing = (s for steps in (*tools, *first_calls) for s in steps if s.arrival not in known)
        for _ in self._read(missing):
            pass
        for trace, own_tools, first_call in zip(traces, tools, first_calls, strict=True):
            arrivals = (step.arrival for step in own_tools)
            trace.tool_uses = {at: self._tool_uses[at] for at in arrivals if at in self._tool_uses}
            if first_call and (history := self._histories.get(first_call[0].arrival)):
                trace.continues_turn = history.continues_turn and first_call[0] is trace.top
                trace.question_in_history = None if history[0] else history.previous_question

    def _read_turns(self, traces: list[TraceOutline]) -> None:
        by_top = {
            trace.top.arrival: trace
            for trace in (*(trace.previous for trace in traces if trace.previous), *traces)
        }
        # A root that sent an empty text has no `answer`, and neither has one that sent nothing.
        answer = "coalesce(when(output_value == '' and question is not None, ''), answer)"
        columns = {
            "question": expr(f"left(question, {_TURN_CHARACTERS})"),
            "answer": expr(f"left({answer}, {_TURN_CHARACTERS})"),
        }
        located = _located(trace.top for trace in by_top.values())
        for rows in self._finder.fetch(self._project, located, columns, whole_rows=False):
            for row in rows.to_pylist():
                trace = by_top[row["arrival"]]
                trace.question, trace.answer = row["question"], row["answer"]

    def _read_annotations(self, traces: list[TraceOutline]) -> None:
        if not self._store.catalog(self._project).annotation_names:
            return
        owners: dict[Target, dict[str, list[TraceOutline]]] = {
            "span": {},
            "trace": {},
            "session": {},
        }
        for trace in traces:
            for step in trace.steps:
                owners["span"].setdefault(step.span_id, []).append(trace)
            owners["trace"][trace.top.trace_id] = [trace]
            if trace.session_id:
                owners["session"].setdefault(trace.session_id, []).append(trace)
        for target, by_id in owners.items():
            for annotation in self._store.annotations(target, by_id, project=self._project):
                for trace in by_id[annotation.target_id]:
                    trace.annotations.append(annotation)

    def _signal(self, span: SpanKey, name: str, finding: Finding) -> Signal:
        evidence, pattern, related = finding
        link = (related.trace_id, related.span_id) if related else (None, None)
        is_origin = (span, name) not in self._repeats
        return Signal(self._project, *span, name, evidence, pattern, is_origin, *link)


def _located(steps: Iterable[ScannedSpan]) -> pa.Table:
    """The steps as `SpanFinder.fetch` takes them. In order of arrival they lie close together."""
    ordered = sorted(steps, key=lambda step: step.arrival)
    names = ("arrival", "size", "trace_id", "span_id", "start_time")
    return pa.table({name: [getattr(step, name) for step in ordered] for name in names})


def _needs_history(call: ScannedSpan | CheckedSpan) -> bool:
    """Under a root that has a session, the session tells what was asked before."""
    return call.parent_id is None or call.session_id is None


def _history_of(span: CheckedSpan) -> _History:
    turn = span.call.current_turn
    if len(turn) != 1:
        return _History(continues_turn=len(turn) > 1, previous_question=None)
    before = span.call.messages[-RECENT_MESSAGES:-1]
    if not before or before[-1].role != "assistant":
        return _History(False, None)
    return _History(False, next((said.text for said in before[::-1] if said.role == "user"), None))


def _guarded(name: str, find: Callable[[T], R], subject: T) -> R | None:
    """One odd span must not hold up the signals of all that come after it."""
    try:
        return find(subject)
    except Exception:
        log.exception("The signal %s could not read a span.", name)
        return None
