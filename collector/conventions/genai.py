"""The OpenTelemetry GenAI conventions, as span attributes.

The keys are spelled out because the conventions are not stable: their Python package may drop a
name in any release, while applications go on sending it.
"""

from collections.abc import Mapping
from typing import Any

from collector.conventions import langsmith
from collector.conventions.bodies import read_call
from collector.conventions.facts import Facts, Kind, SentSpan, TokenCounts
from collector.model.chat.bodies import finish_reason_in
from collector.model.chat.reading import read_instructions, read_messages
from collector.model.lenient import as_count, as_list, as_name, as_names, decoded, first

# Beside the standard operations are those that libraries have made up.
_OPERATIONS: dict[str | None, Kind] = {
    "chat": "LLM",
    "generate_content": "LLM",
    "text_completion": "LLM",
    "completion": "LLM",
    "embeddings": "EMBEDDING",
    "embedding": "EMBEDDING",
    "aembedding": "EMBEDDING",
    "embed": "EMBEDDING",
    "retrieval": "RETRIEVER",
    "retrieve": "RETRIEVER",
    "vector_db_retrieve": "RETRIEVER",
    "rerank": "RERANKER",
    "execute_tool": "TOOL",
    "invoke_agent": "AGENT",
    "create_agent": "AGENT",
    "agent": "AGENT",
    "invoke_workflow": "CHAIN",
    "workflow": "CHAIN",
    "framework": "CHAIN",
    "agent_step": "CHAIN",
    "execute_task": "CHAIN",
    "guardrail_check": "GUARDRAIL",
}
_TOOL_ARGUMENTS = ("gen_ai.tool.call.arguments", "gen_ai.tool.input", "gen_ai.tool.args")
_FINISH_KEYS = (
    *("gen_ai.response.finish_reasons", "gen_ai.response.finish_reason"),
    "anthropic.message.stop_reason",
)
# The attributes that hold a name or an id, with the field that each fills. The later one wins.
_NAMES = {
    "gen_ai.request.model": "request_model",
    "gen_ai.response.model": "response_model",
    "gen_ai.system": "provider",
    "gen_ai.provider.name": "provider",
    "gen_ai.session.id": "session_id",
    "gen_ai.conversation.id": "session_id",
    "enduser.id": "user_id",
    "gen_ai.request.user": "user_id",
    "gen_ai.user": "user_id",
    "gen_ai.agent.name": "agent_name",
    "gen_ai.tool.name": "tool_name",
    "gen_ai.tool.description": "tool_description",
    "gen_ai.tool.call.id": "tool_call_id",
}


def read(span: SentSpan) -> Facts:
    """Runs for most spans of an application, so it visits only the keys that are there."""
    attributes = span.attributes
    has_content = span.keys.among(_CONTENT_KEYS)
    facts = read_content_attributes(attributes) if has_content else Facts()
    facts.kind = _kind(span)
    for key in span.keys.among(_NAMES):
        if name := as_name(attributes[key]):
            setattr(facts, _NAMES[key], name)
    if counts := span.keys.among(_COUNTS):
        found = {_COUNTS[key]: n for key in counts if (n := as_count(attributes[key])) is not None}
        facts.usage = TokenCounts(**found) if found else facts.usage
    if facts.kind == "TOOL":
        facts.input = first(attributes, *_TOOL_ARGUMENTS)
        facts.output = first(attributes, "gen_ai.tool.call.result", "gen_ai.tool.output")
        return facts
    parameters = span.under("gen_ai.request.")
    parameters.pop("model", None)
    facts.parameters = parameters or facts.parameters
    if (sent := first(attributes, *_FINISH_KEYS)) and (reasons := as_names(sent)):
        facts.finish_reason = reasons[0]
    elif sent := attributes.get("gen_ai.output.messages"):  # A streamed call has it only there.
        facts.finish_reason = finish_reason_in(decoded(sent))
    return facts


_CONTENT_KEYS = (
    *("gen_ai.input.messages", "gen_ai.output.messages", "gen_ai.system_instructions"),
    *("gen_ai.tool.definitions", "gen_ai.retrieval.query.text", "gen_ai.retrieval.documents"),
    *("gen_ai.prompt", "gen_ai.completion"),
)


def read_content_attributes(attributes: Mapping[str, Any]) -> Facts:
    """The attributes with content, which may be on the span or on one of its events."""
    get = attributes.get
    facts = Facts(input=get("gen_ai.retrieval.query.text"))
    if sent := get("gen_ai.input.messages"):
        facts.input_messages = read_messages(sent, "user")
        facts.input = sent
    if sent := get("gen_ai.output.messages"):
        facts.output_messages = read_messages(sent, "assistant")
        facts.output = sent
    if sent := get("gen_ai.system_instructions"):
        facts.instructions = read_instructions(sent)
    if sent := get("gen_ai.tool.definitions"):
        facts.tools = as_list(sent)
    if sent := get("gen_ai.retrieval.documents"):
        facts.output = sent
    prompt, completion = get("gen_ai.prompt"), get("gen_ai.completion")
    if (prompt or completion) and langsmith.KIND_KEY not in attributes:
        if type(completion) is list and len(completion) == 1:
            completion = completion[0]
        facts.fill_from(read_call(prompt, completion))
    return facts


def _kind(span: SentSpan) -> Kind | None:
    attributes = span.attributes
    if langsmith.KIND_KEY in attributes:
        return None
    operation = as_name(attributes.get("gen_ai.operation.name"))
    if kind := _OPERATIONS.get(operation or as_name(attributes.get("llm.request.type"))):
        return kind
    if "traceloop.span.kind" in attributes or "mlflow.spanType" in attributes:
        return None
    if "gen_ai.tool.name" in attributes:
        return "TOOL"
    # Spans are named "{operation} {model}".
    if " " in span.name and (kind := _OPERATIONS.get(span.name.partition(" ")[0])):
        return kind
    if "gen_ai.request.model" in attributes or "gen_ai.response.model" in attributes:
        return "EMBEDDING" if "embed" in (operation or span.name).lower() else "LLM"
    if operation:
        return "CHAIN"
    return "LLM" if any(key in attributes for key in _SIGNS_OF_A_CALL) else None


_SIGNS_OF_A_CALL = (
    "gen_ai.input.messages",
    "gen_ai.output.messages",
    "gen_ai.prompt",
    "gen_ai.prompt.0.content",
)

# Each spelling in use with the field that it fills. Of two that are sent, the later wins.
_COUNTS = {
    "gen_ai.response.prompt_tokens": "prompt",
    "gen_ai.usage.prompt_tokens": "prompt",
    "gen_ai.usage.input_tokens": "prompt",
    "gen_ai.response.completion_tokens": "completion",
    "gen_ai.usage.completion_tokens": "completion",
    "gen_ai.usage.output_tokens": "completion",
    "llm.usage.total_tokens": "total",
    "gen_ai.usage.total_tokens": "total",
    "gen_ai.usage.details.cache_read_tokens": "cache_read",
    "gen_ai.usage.input_tokens.cached": "cache_read",
    "gen_ai.usage.cache_read_input_tokens": "cache_read",
    "gen_ai.usage.cache_read.input_tokens": "cache_read",
    "gen_ai.usage.details.cache_write_tokens": "cache_write",
    "gen_ai.usage.cache_creation_input_tokens": "cache_write",
    "gen_ai.usage.cache_write_input_tokens": "cache_write",
    "gen_ai.usage.cache_write.input_tokens": "cache_write",
    "gen_ai.usage.cache_creation.input_tokens": "cache_write",
    "llm.usage.reasoning_tokens": "reasoning",
    "gen_ai.usage.details.reasoning_tokens": "reasoning",
    "gen_ai.usage.reasoning_tokens": "reasoning",
    "gen_ai.usage.reasoning.output_tokens": "reasoning",
}
