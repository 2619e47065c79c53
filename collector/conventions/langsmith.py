"""LangSmith's OpenTelemetry export.

It puts any run's inputs and outputs in `gen_ai.prompt` and `gen_ai.completion`, and its
`gen_ai.operation.name` calls a prompt template `chat` and a retriever `embeddings`.
"""

from typing import Any

from collector.conventions.bodies import read_call, read_step
from collector.conventions.facts import Facts, Kind, SentSpan
from collector.conventions.usage import read_usage
from collector.model.lenient import as_name, decoded, first

KIND_KEY = "langsmith.span.kind"
_KINDS: dict[str, Kind] = {
    "llm": "LLM",
    "embedding": "EMBEDDING",
    "retriever": "RETRIEVER",
    "tool": "TOOL",
}


def read(span: SentSpan) -> Facts:
    get = span.attributes.get
    label = as_name(get(KIND_KEY))
    kind = _KINDS.get(label.lower(), "CHAIN") if label else None
    given, returned = get("gen_ai.prompt"), _output(get("gen_ai.completion"))
    if kind == "LLM":
        facts = read_call(given, returned)
    else:
        facts = read_step(kind, given, returned) if kind else Facts()
    metadata = span.under("langsmith.metadata.")
    facts.kind = kind
    facts.usage = read_usage(metadata.pop("usage_metadata", None)) or facts.usage
    facts.provider = as_name(metadata.get("ls_provider"))
    facts.session_id = as_name(first(metadata, "session_id", "thread_id", "conversation_id"))
    facts.user_id = as_name(metadata.get("user_id"))
    facts.metadata = metadata or None
    facts.tags = tags.split(", ") if (tags := as_name(get("langsmith.span.tags"))) else None
    if kind == "TOOL":
        facts.tool_name = as_name(get("gen_ai.tool.name")) or span.name
    return facts


def _output(sent: Any) -> Any:
    """Outputs are an object: empty if the run failed, and `{"output": x}` around a bare value."""
    outputs = decoded(sent)
    if type(outputs) is dict and outputs.keys() <= {"output"}:
        return outputs.get("output")
    return sent
