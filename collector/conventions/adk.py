"""The `gcp.vertex.agent.*` attributes of Google's Agent Development Kit."""

from typing import Any

from collector.conventions.bodies import read_call
from collector.conventions.facts import Facts, SentSpan
from collector.model.lenient import as_name


def read(span: SentSpan) -> Facts | None:
    fields = span.under("gcp.vertex.agent.")
    # A `call_llm` span that failed has nothing but its name and `error.type`.
    if span.name == "call_llm" and (fields or len(span.attributes) == 1):
        facts = read_call(_recorded(fields, "llm_request"), _recorded(fields, "llm_response"))
        facts.kind = "LLM"
    elif fields:
        # A tool may take no arguments. They were left out only if its response was too.
        is_hidden = fields.get("tool_call_args") == fields.get("tool_response") == "{}"
        facts = Facts(
            input=None if is_hidden else fields.get("tool_call_args"),
            output=_recorded(fields, "tool_response"),
            repeats_call=_is_inside_call_llm(span) or None,
        )
        if "tool_call_args" in fields:
            facts.kind = "TOOL"
    else:
        return None
    facts.session_id = as_name(fields.get("session_id"))
    return facts


def _recorded(fields: dict[str, Any], key: str) -> Any:
    """With content capture off, the payloads are empty objects."""
    return None if fields.get(key) == "{}" else fields.get(key)


def _is_inside_call_llm(span: SentSpan) -> bool:
    """Telemetry schema 1 wraps each `generate_content` in a `call_llm`, which has the content.

    Schema 2 has no `call_llm`, and names the provider in `gen_ai.provider.name`.
    """
    attributes = span.attributes
    return (
        attributes.get("gen_ai.operation.name") == "generate_content"
        and "gen_ai.system" in attributes
        and "gen_ai.provider.name" not in attributes
    )
