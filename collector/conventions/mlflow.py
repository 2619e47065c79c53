"""MLflow's own `mlflow.*` attributes. Every value is JSON text, even a name."""

from collector.conventions.bodies import read_call, read_step
from collector.conventions.facts import Facts, Kind, SentSpan, TokenCounts
from collector.conventions.usage import read_usage
from collector.model.chat.reading import read_messages
from collector.model.lenient import as_list, as_name, as_object, decoded, first

_KINDS: dict[str | None, Kind] = {
    "LLM": "LLM",
    "CHAT_MODEL": "LLM",
    "EMBEDDING": "EMBEDDING",
    "RETRIEVER": "RETRIEVER",
    "RERANKER": "RERANKER",
    "TOOL": "TOOL",
    "AGENT": "AGENT",
    "GUARDRAIL": "GUARDRAIL",
    "EVALUATOR": "EVALUATOR",
}


def read(span: SentSpan) -> Facts | None:
    attributes = span.attributes
    fields = {key: item for key, item in span.under("mlflow.").items() if item != "null"}
    if fields.keys().isdisjoint(("spanType", "spanInputs", "spanOutputs")):
        return None
    kind = _KINDS.get(as_name(decoded(fields.get("spanType"))), "CHAIN")
    given, returned = fields.get("spanInputs"), fields.get("spanOutputs")
    facts = read_call(given, returned) if kind == "LLM" else read_step(kind, given, returned)
    if kind == "LLM":
        _read_chat(facts, fields)
        facts.parameters = as_object(attributes.get("invocation_params")) or facts.parameters
    elif kind == "TOOL":
        facts.tool_name = span.name
        facts.tool_call_id = as_name(decoded(attributes.get("tool_call_id")))
    facts.kind = kind
    facts.response_model = as_name(decoded(fields.get("llm.model"))) or facts.response_model
    facts.provider = as_name(decoded(fields.get("llm.provider")))
    facts.usage = _usage(fields) or facts.usage
    metadata = as_object(attributes.get("metadata")) | fields
    facts.session_id = as_name(decoded(first(metadata, "trace.session", "thread_id", "session_id")))
    facts.user_id = as_name(decoded(first(metadata, "trace.user", "user_id")))
    facts.metadata = span.under("mlflow.traceTag.") or None
    return facts


def _read_chat(facts: Facts, fields: dict[str, object]) -> None:
    facts.tools = facts.tools or as_list(fields.get("chat.tools")) or None
    # Older releases list the conversation, with the reply at its end.
    if not facts.input_messages and (said := read_messages(fields.get("chat.messages"), "user")):
        is_answered = said[-1].role == "assistant"
        facts.input_messages = said[:-1] if is_answered else said
        facts.output_messages = said[-1:] if is_answered else facts.output_messages


def _usage(fields: dict[str, object]) -> TokenCounts | None:
    """The names are Anthropic's, but MLflow has already added the cached tokens to the input."""
    counts = as_object(fields.get("chat.tokenUsage"))
    return read_usage(counts | {"prompt_tokens": counts.get("input_tokens")}) if counts else None
