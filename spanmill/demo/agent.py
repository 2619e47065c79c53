"""A support agent, traced with the OpenTelemetry SDK in the OpenInference convention.

Its model and its depot are scripted, and its clock is simulated so that a day passes in a second.
"""

import json
import random
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from opentelemetry.trace import Span, StatusCode, Tracer, use_span

from spanmill.demo.tickets import POLICIES, PROMPTS, REPLIES, Ticket, pick_desk

Message = dict[str, Any]

ROUTER_MODEL = "gpt-4o-mini"
_WRITER_MODEL = "claude-haiku-4-5"
_TOOL = {
    "type": "function",
    "function": {
        "name": "look_up_parcel",
        "description": "Where a parcel is now.",
        "parameters": {
            "type": "object",
            "properties": {"parcel": {"type": "string"}},
            "required": ["parcel"],
        },
    },
}


class RateLimitError(Exception):
    pass


@dataclass(frozen=True)
class Turn:
    span_id: str
    trace_id: str
    desk: str | None
    """None if the turn failed."""


class Agent:
    def __init__(self, tracer: Tracer, rng: random.Random) -> None:
        self._tracer, self._rng = tracer, rng
        self.now = 0
        self.depot_trouble = 0.0
        """The chance that the depot does not answer."""

    def handle(self, ticket: Ticket, context: Mapping[str, str]) -> Turn:
        attributes = {"input.value": ticket.text, **context}
        desk = None
        try:
            with self._span("support_agent", "AGENT", attributes) as root:
                chosen, _ = self.route(ticket.text, prompt_version=0)
                reply = self._answer(ticket, chosen, self._find_policy(ticket.text, chosen))
                root.set_attribute("output.value", reply)
                desk = chosen
        except (TimeoutError, LookupError, RateLimitError):
            pass  # It is on the spans.
        ids = root.get_span_context()
        return Turn(f"{ids.span_id:016x}", f"{ids.trace_id:032x}", desk)

    def route(self, text: str, prompt_version: int) -> tuple[str, str]:
        """The desk, and the id of the trace."""
        desk = pick_desk(text, prompt_version)
        messages = [
            {"role": "system", "content": PROMPTS[prompt_version]},
            {"role": "user", "content": text},
        ]
        return desk, self._chat("pick_desk", ROUTER_MODEL, messages, {"content": desk})

    def _find_policy(self, text: str, desk: str) -> str:
        with self._span("search_policies", "RETRIEVER", {"input.value": text}, 45) as span:
            ranked = [desk, *self._rng.sample(sorted(POLICIES.keys() - {desk}), 2)]
            for rank, name in enumerate(ranked):
                score = round(0.9 - 0.25 * rank - self._rng.random() / 10, 3)
                document = {"id": f"policy/{name}", "content": POLICIES[name], "score": score}
                span.set_attributes(_under(f"retrieval.documents.{rank}.document", document))
        return POLICIES[desk]

    def _answer(self, ticket: Ticket, desk: str, policy: str) -> str:
        call_id = f"call_{self._rng.getrandbits(48):x}"
        function = {"name": "look_up_parcel", "arguments": json.dumps({"parcel": ticket.parcel})}
        call = {"tool_calls": [{"id": call_id, "type": "function", "function": function}]}
        messages: list[Message] = [
            {"role": "system", "content": f"You answer for the {desk} desk. Be brief.\n\n{policy}"},
            {"role": "user", "content": ticket.text},
        ]
        self._chat("plan", _WRITER_MODEL, messages, call)
        messages += [
            {"role": "assistant", **call},
            {"role": "tool", "tool_call_id": call_id, "content": self._look_up(ticket)},
        ]
        reply = REPLIES[desk].format(parcel=ticket.parcel, depot=ticket.depot)
        self._chat("write_reply", _WRITER_MODEL, messages, {"content": reply})
        return reply

    def _look_up(self, ticket: Ticket) -> str:
        attributes = {
            "tool.name": "look_up_parcel",
            "input.value": json.dumps({"parcel": ticket.parcel}),
            "input.mime_type": "application/json",
        }
        with self._span("look_up_parcel", "TOOL", attributes, 160) as span:
            if self._rng.random() < self.depot_trouble:
                self.now += 5 * 10**9
                raise TimeoutError(f"depot {self._rng.randint(1, 40)} did not answer in 5000 ms")
            if self._rng.random() < 0.02:
                raise LookupError(f"no parcel with the number '{ticket.parcel}'")
            found = json.dumps({"depot": ticket.depot, "status": "in transit"}, ensure_ascii=False)
            span.set_attributes({"output.value": found, "output.mime_type": "application/json"})
        return found

    def _chat(self, name: str, model: str, messages: list[Message], reply: Message) -> str:
        is_writer = model == _WRITER_MODEL
        attributes = {
            "llm.model_name": model,
            "llm.provider": "anthropic" if is_writer else "openai",
            "llm.invocation_parameters": json.dumps({"temperature": 0.2, "max_tokens": 300}),
            "input.value": json.dumps({"messages": messages}, ensure_ascii=False),
            "input.mime_type": "application/json",
        }
        if is_writer:
            attributes["llm.tools.0.tool.json_schema"] = json.dumps(_TOOL)
        for place, message in enumerate(messages):
            attributes |= _flat_message(f"llm.input_messages.{place}", message)
        with self._span(name, "LLM", attributes, 700 if is_writer else 300) as span:
            if is_writer and self._rng.random() < 0.008:
                raise RateLimitError(f"429: retry after {self._rng.randint(2, 30)} seconds")
            output = reply.get("content") or json.dumps(reply)
            prompt, completion = len(attributes["input.value"]) // 3, len(output) // 4 + 1
            counts = {"prompt": prompt, "completion": completion, "total": prompt + completion}
            span.set_attributes(
                _flat_message("llm.output_messages.0", {"role": "assistant", **reply})
                | _under("llm.token_count", counts)
                | {"output.value": output}
            )
        return f"{span.get_span_context().trace_id:032x}"

    @contextmanager
    def _span(
        self, name: str, kind: str, attributes: Mapping[str, str], typical_ms: float = 2
    ) -> Iterator[Span]:
        attributes = {"openinference.span.kind": kind, **attributes}
        span = self._tracer.start_span(name, attributes=attributes, start_time=self.now)
        self.now += round(typical_ms * self._rng.lognormvariate(0, 0.4) * 10**6)
        try:
            with use_span(span, record_exception=False):
                yield span
            span.set_status(StatusCode.OK)
        except Exception as error:
            span.record_exception(error, {"exception.type": type(error).__name__}, self.now)
            raise
        finally:
            span.end(self.now)
            self.now += 10**6


def _under(prefix: str, members: Mapping[str, Any]) -> dict[str, Any]:
    return {f"{prefix}.{key}": value for key, value in members.items()}


def _flat_message(prefix: str, message: Message) -> dict[str, Any]:
    flat = {key: value for key, value in message.items() if key != "tool_calls"}
    for place, call in enumerate(message.get("tool_calls", ())):
        members = {"id": call["id"], **_under("function", call["function"])}
        flat |= _under(f"tool_calls.{place}.tool_call", members)
    return _under(f"{prefix}.message", flat)
