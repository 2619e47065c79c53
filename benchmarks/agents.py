"""Seeded OTLP traffic shaped like a support agent with tools, whose every call repeats its history.

A session has a trace for each turn: the agent's root, its model calls and its tool runs. The
instructions are the same throughout, and all other text differs between conversations. The sizes
follow τ-bench's airline conversations, at about 14 KB a span.
"""

import json
from collections.abc import Iterator
from typing import Any

from opentelemetry.proto.trace.v1.trace_pb2 import ScopeSpans, Span, Status

from benchmarks.workload import (
    FIRST_START_NS,
    NEEDLE,
    TENANTS,
    TRACE_GAP_NS,
    Attributes,
    Workload,
    fill,
)

Message = dict[str, Any]

_TOOLS = ("get_customer", "get_order", "search_stock", "change_order", "refund_order")
_INSTRUCTIONS_LENGTH = 6000


class AgentWorkload(Workload):
    def __init__(self, project: str, seed: int) -> None:
        super().__init__(project, seed)
        self._instructions = self.text(_INSTRUCTIONS_LENGTH)
        self._history: list[Message] = []
        self._turns_left = 0

    def requests(self, spans: int, spans_per_request: int = 200) -> Iterator[bytes]:
        """Whole traces, so the last one may go a little past `spans`."""
        end = self.truth.spans + spans
        while self.truth.spans < end:
            request, scope = self._new_request()
            while len(scope.spans) < spans_per_request and self.truth.spans < end:
                self._add_trace(scope)
            yield request.SerializeToString()

    def _add_trace(self, scope: ScopeSpans) -> None:
        rng, truth = self._rng, self.truth
        if not self._turns_left:
            self._history = [{"role": "system", "content": self._instructions}]
            self._turns_left, self._tenant = rng.randint(3, 10), rng.choice(TENANTS)
            self._session = f"{self.project}-{len(truth.traces_in_session)}"
        self._turns_left -= 1
        trace_id, root_id, first = rng.randbytes(16), rng.randbytes(8), len(scope.spans)
        start = FIRST_START_NS + len(truth.trace_ids) * TRACE_GAP_NS
        failed, has_needle = rng.random() < 0.03, rng.random() < 0.01

        def add(name: str, kind: str, attributes: Attributes) -> Span:
            begin = start + (kind != "AGENT") * (len(scope.spans) - first + 1) * 10**9
            span = scope.spans.add(name=name, trace_id=trace_id, span_id=rng.randbytes(8))
            span.parent_span_id, span.status.code = root_id, Status.STATUS_CODE_OK
            span.start_time_unix_nano, span.end_time_unix_nano = begin, begin + 10**9
            shared = {"session.id": self._session, "metadata": json.dumps({"tenant": self._tenant})}
            fill(span, {"openinference.span.kind": kind, **shared, **attributes})
            return span

        question = self.text(rng.randint(40, 200)) + (f" {NEEDLE}" if has_needle else "")
        self._history.append({"role": "user", "content": question})
        for _ in range(rng.choices(range(6), [58, 24, 8, 4, 3, 3])[0]):
            tool, arguments = rng.choice(_TOOLS), json.dumps({"id": f"{rng.getrandbits(24):06X}"})
            call = {"id": f"call_{rng.getrandbits(96):x}", "type": "function"}
            call["function"] = {"name": tool, "arguments": arguments}
            add("ChatCompletion", "LLM", self._call({"role": "assistant", "tool_calls": [call]}))
            result = self._tool_result()
            add(tool, "TOOL", {"tool.name": tool, "input.value": arguments, "output.value": result})
            self._history.append({"role": "tool", "tool_call_id": call["id"], "content": result})
        answer = self.text(rng.randint(100, 550))
        add("ChatCompletion", "LLM", self._call({"role": "assistant", "content": answer}))
        root = add("agent", "AGENT", {"input.value": question, "output.value": answer})
        root.span_id, root.parent_span_id = root_id, b""
        root.end_time_unix_nano = start + (len(scope.spans) - first) * 10**9
        if failed:
            root.status.code, root.status.message = Status.STATUS_CODE_ERROR, "The tool timed out"

        truth.add_trace(trace_id.hex(), self._session, len(scope.spans) - first)
        truth.failed_agents += failed
        truth.needles += has_needle
        truth.tenant_7_agents += self._tenant == "tenant-7"

    def _tool_result(self) -> str:
        rng = self._rng
        items = [
            {
                "item_id": f"{rng.getrandbits(24):06X}",
                "description": self.text(20),
                "date": f"2026-{rng.randint(1, 12):02}-{rng.randint(1, 28):02}",
                "price": rng.randint(20, 900),
                "status": rng.choice(("available", "shipped", "cancelled")),
            }
            for _ in range(rng.randint(1, 10))
        ]
        return json.dumps({"items": items})

    def _call(self, reply: Message) -> Attributes:
        """A model call as OpenInference records it: as JSON, and again as flat keys."""
        asked = json.dumps({"model": "gpt-4o", "messages": self._history})
        finish = "tool_calls" if "tool_calls" in reply else "stop"
        answered = json.dumps({"choices": [{"finish_reason": finish, "message": reply}]})
        self.truth.long_prompts += len(asked) // 4 > 3990
        attributes: Attributes = {
            "llm.model_name": "gpt-4o",
            "llm.provider": "openai",
            "input.value": asked,
            "input.mime_type": "application/json",
            "output.value": answered,
            "output.mime_type": "application/json",
            "llm.token_count.prompt": len(asked) // 4,
            "llm.token_count.completion": len(answered) // 4,
            **dict(_flat("llm.input_messages", self._history)),
            **dict(_flat("llm.output_messages", [reply])),
        }
        self._history.append(reply)
        return attributes


def _flat(prefix: str, messages: list[Message]) -> Iterator[tuple[str, str]]:
    for number, message in enumerate(messages):
        place = f"{prefix}.{number}.message"
        for key in ("role", "content", "tool_call_id"):
            if key in message:
                yield f"{place}.{key}", message[key]
        for call in message.get("tool_calls", ()):
            yield f"{place}.tool_calls.0.tool_call.id", call["id"]
            for key, value in call["function"].items():
                yield f"{place}.tool_calls.0.tool_call.function.{key}", value
