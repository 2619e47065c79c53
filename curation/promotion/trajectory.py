"""Puts together the tool calls of one turn, from its model calls and its tool spans.

Either may be missing: a tool need not be traced, and a program may call one with no model asking.
"""

from dataclasses import dataclass
from typing import Any

from openinference.semconv.trace import SpanAttributes as Key

from collector.model.chat.call import ModelCall
from collector.model.chat.flat import Record
from collector.model.json_text import parsed
from collector.model.span import Span
from curation.promotion.mapping import payload
from curation.promotion.outline import error_of


@dataclass(eq=False)
class _Call:
    name: str
    arguments: Any
    result: Any = None
    error: Record | None = None


class Trajectory:
    def __init__(self) -> None:
        self.calls: list[_Call] = []
        self.history: list[Record] = []
        """What the first model call was given, if that holds earlier turns."""
        self._setting: Record | None = None
        self._not_run: list[_Call] = []
        self._not_answered: dict[str | None, _Call] = {}
        """By call id, those whose result the model has not been given yet."""

    def add(self, span: Span) -> None:
        """Take a model call or a tool's span. They must come in order of time."""
        if span.span_kind == "LLM":
            self._add_model_call(ModelCall(span.attributes))
        else:
            self._add_tool_run(span)

    def tool_calls(self) -> list[Record]:
        return [{"name": call.name, "arguments": call.arguments} for call in self.calls]

    def facts(self) -> Record:
        """What a test needs to replay the turn: the results, and how the model was set up."""
        results = [
            {"name": call.name, "arguments": call.arguments, "result": call.result}
            | ({"error": call.error} if call.error else {})
            for call in self.calls
        ]
        return {"tool_results": results, **(self._setting or {})}

    def _add_model_call(self, call: ModelCall) -> None:
        if self._setting is None:
            setting = {"model": call.model, "instructions": call.instructions, "tools": call.tools}
            self._setting = {name: value for name, value in setting.items() if value}
            if sum(message.role == "user" for message in call.messages) > 1:
                self.history = [message.plain() for message in call.messages]
        # The result as the model was given it, which a tool's span often wraps.
        for message in reversed(call.current_turn) if self._not_answered else ():
            if message.role == "tool" and message.tool_call_id in self._not_answered:
                self._not_answered.pop(message.tool_call_id).result = parsed(message.text)
        asked = call.reply[0].tool_calls or () if call.reply else ()
        for tool_call in asked:
            made = _Call(tool_call.function.name, parsed(tool_call.function.arguments))
            self._not_answered[tool_call.id] = made
            self._not_run.append(made)
            self.calls.append(made)

    def _add_tool_run(self, span: Span) -> None:
        name = str(span.attributes.get(Key.TOOL_NAME) or span.name)
        arguments = parsed(payload(span, "input"))
        # Some frameworks name the span `execute_tool get_order`.
        asked = [call for call in self._not_run if call.name in (name, *name.split()[-1:])]
        if asked:
            call = next((call for call in asked if call.arguments == arguments), asked[0])
            self._not_run.remove(call)
        else:
            self.calls.append(call := _Call(name, {} if arguments is None else arguments))
        call.result, call.error = parsed(payload(span, "output")), error_of(span)
