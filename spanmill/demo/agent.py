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

from spanmill.demo.tickets import POLICIES, PROMPTS, Ticket, pick_desk

Message = dict[str, Any]

ROUTER_MODEL = "gpt-6-luna"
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
_REFUSAL = "I'm sorry, but I can't help with tax questions."


@dataclass(frozen=True)
class Release:
    prompt_version: int
    max_tokens: int
    depot_attempts: int
    refuses_invoices: bool


LIVE = Release(prompt_version=0, max_tokens=32, depot_attempts=1, refuses_invoices=True)
FIXED = Release(prompt_version=1, max_tokens=300, depot_attempts=3, refuses_invoices=False)


@dataclass(frozen=True)
class Turn:
    span_id: str
    trace_id: str
    desk: str
    reply: str


class Agent:
    """The sample support agent.

    It never raises, so each of its spans has the status OK however bad the answer is.
    """

    def __init__(self, tracer: Tracer, rng: random.Random, release: Release) -> None:
        self._tracer, self._rng, self._release = tracer, rng, release
        self.now = 0
        self.depot_trouble = 0.0
        """The chance that the depot does not answer."""

    def handle(self, ticket: Ticket, context: Mapping[str, str]) -> Turn:
        with self._span("support_agent", "AGENT", {"input.value": ticket.text, **context}) as root:
            desk = self._route(ticket.text)
            reply = self._answer(ticket, desk, self._find_policy(ticket.text, desk))
            root.set_attribute("output.value", reply)
        ids = root.get_span_context()
        return Turn(f"{ids.span_id:016x}", f"{ids.trace_id:032x}", desk, reply)

    def _route(self, text: str) -> str:
        version = self._release.prompt_version
        messages = [
            {"role": "system", "content": PROMPTS[version]},
            {"role": "user", "content": text},
        ]
        return self._chat(
            "pick_desk", ROUTER_MODEL, messages, {"content": pick_desk(text, version)}
        )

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
        if self._release.refuses_invoices and "VAT" in ticket.text:
            return self._chat("plan", _WRITER_MODEL, messages, {"content": _REFUSAL})
        self._chat("plan", _WRITER_MODEL, messages, call)
        found = self._look_up(ticket)
        messages += [
            {"role": "assistant", **call},
            {"role": "tool", "tool_call_id": call_id, "content": json.dumps(found)},
        ]
        # Left without an answer from the depot, the model makes one up.
        reply = (
            "Good news: your parcel has been delivered." if "error" in found else ticket.reply(desk)
        )
        return self._chat("write_reply", _WRITER_MODEL, messages, {"content": reply})

    def _look_up(self, ticket: Ticket) -> dict[str, str]:
        attributes = {
            "tool.name": "look_up_parcel",
            "input.value": json.dumps({"parcel": ticket.parcel}),
            "input.mime_type": "application/json",
        }
        with self._span("look_up_parcel", "TOOL", attributes, 160) as span:
            found = {"depot": ticket.depot, "status": "in transit"}
            if self._rng.random() < self.depot_trouble**self._release.depot_attempts:
                self.now += 5 * 10**9
                found = {"error": f"depot {self._rng.randint(1, 40)} did not answer in 5000 ms"}
            result = json.dumps(found, ensure_ascii=False)
            span.set_attributes({"output.value": result, "output.mime_type": "application/json"})
        return found

    def _chat(self, name: str, model: str, messages: list[Message], reply: Message) -> str:
        """Records a model call, and returns as much of the reply as `max_tokens` allows."""
        is_writer, max_tokens = model == _WRITER_MODEL, self._release.max_tokens
        finish_reason = "tool_calls" if "tool_calls" in reply else "stop"
        if len(reply.get("content", "")) > 4 * max_tokens:
            reply, finish_reason = {"content": reply["content"][: 4 * max_tokens]}, "length"
        attributes = {
            "llm.model_name": model,
            "llm.provider": "anthropic" if is_writer else "openai",
            "llm.invocation_parameters": json.dumps({"temperature": 0.2, "max_tokens": max_tokens}),
            "input.value": json.dumps({"messages": messages}, ensure_ascii=False),
            "input.mime_type": "application/json",
        }
        if is_writer:
            attributes["llm.tools.0.tool.json_schema"] = json.dumps(_TOOL)
        for place, message in enumerate(messages):
            attributes |= _flat_message(f"llm.input_messages.{place}", message)
        with self._span(name, "LLM", attributes, 700 if is_writer else 300) as span:
            output: str = reply.get("content") or json.dumps(reply)
            prompt, completion = len(attributes["input.value"]) // 3, len(output) // 4 + 1
            counts = {"prompt": prompt, "completion": completion, "total": prompt + completion}
            span.set_attributes(
                _flat_message("llm.output_messages.0", {"role": "assistant", **reply})
                | _under("llm.token_count", counts)
                | {"output.value": output, "llm.finish_reason": finish_reason}
            )
        return output

    @contextmanager
    def _span(
        self, name: str, kind: str, attributes: Mapping[str, str], typical_ms: float = 2
    ) -> Iterator[Span]:
        attributes = {"openinference.span.kind": kind, **attributes}
        span = self._tracer.start_span(name, attributes=attributes, start_time=self.now)
        self.now += round(typical_ms * self._rng.lognormvariate(0, 0.4) * 10**6)
        with use_span(span):
            yield span
        span.set_status(StatusCode.OK)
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
