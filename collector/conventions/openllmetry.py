"""OpenLLMetry's `traceloop.*` attributes. Its model calls follow the GenAI conventions."""

from typing import Any

from collector.conventions.facts import Facts, Kind, SentSpan
from collector.model.lenient import as_name, as_object, first

_KINDS: dict[str | None, Kind] = {
    "workflow": "CHAIN",
    "task": "CHAIN",
    "agent": "AGENT",
    "tool": "TOOL",
}
_ENVELOPE = {"inputs", "input_str", "query", "outputs", "output", "tags", "metadata", "kwargs"}


def read(span: SentSpan) -> Facts:
    get = span.attributes.get
    properties = span.under("traceloop.association.properties.")
    facts = Facts(
        kind=_KINDS.get(as_name(get("traceloop.span.kind"))),
        input=_unwrapped(get("traceloop.entity.input"), "inputs", "input_str", "query"),
        output=_unwrapped(get("traceloop.entity.output"), "outputs", "output"),
        session_id=as_name(first(properties, "session_id", "thread_id", "conversation_id")),
        user_id=as_name(properties.get("user_id")),
        metadata=properties or None,
    )
    if facts.kind == "TOOL":
        facts.tool_name = as_name(get("traceloop.entity.name"))
        if "lc" in (message := as_object(facts.output)):
            facts.output = as_object(message.get("kwargs")).get("content", facts.output)
    elif facts.kind == "AGENT":
        facts.agent_name = as_name(get("traceloop.entity.name"))
    return facts


def _unwrapped(payload: Any, *keys: str) -> Any:
    """A LangChain step's value comes among the callback's other arguments, which vary by run."""
    envelope = as_object(payload)
    if "kwargs" in envelope and envelope.keys() <= _ENVELOPE:
        value = first(envelope, *keys)
        return payload if value is None else value
    return payload
