"""One spelling for providers, finish reasons and tool definitions."""

from collections.abc import Iterator
from typing import Any

from collector.conventions.lenient import as_list, as_object, first

_PROVIDERS = {
    "gcp": "google",
    "gemini": "google",
    "vertex": "google",
    "vertex_ai": "google",
    "vertexai": "google",
    "google_genai": "google",
    "google_vertexai": "google",
    "google-gla": "google",
    "google-vertex": "google",
    "az": "azure",
    "azure-openai": "azure",
    "azure_openai": "azure",
    "bedrock": "aws",
    "aws_bedrock": "aws",
    "amazon-bedrock": "aws",
    "amazon_bedrock": "aws",
    "mistral": "mistralai",
    "mistral_ai": "mistralai",
    "open_ai": "openai",
    "x_ai": "xai",
    "togetherai": "together",
}
# Frameworks that put their own name where the provider's belongs.
_FRAMEWORKS = {"gcp.vertex.agent", "strands-agents", "langchain", "spring_ai"}

_FINISH_REASONS = {
    "end_turn": "stop",
    "stop_sequence": "stop",
    "tool_call": "tool_calls",
    "tool-calls": "tool_calls",
    "tool_use": "tool_calls",
    "max_tokens": "length",
    "content-filter": "content_filter",
}
_SCHEMA = (
    "parameters",
    "input_schema",
    "inputSchema",
    "parameters_json_schema",
    "parametersJsonSchema",
)


def provider_name(sent: str) -> str | None:
    """OpenInference's name for a provider: `openai` for `OpenAI` and `openai.chat`."""
    sent = sent.lower()
    company = sent.partition(".")[0]
    return None if sent in _FRAMEWORKS else _PROVIDERS.get(company, company)


def finish_reason(sent: str) -> str:
    """OpenAI's word for why a reply ended."""
    sent = sent.lower().removeprefix("finishreason.")
    return _FINISH_REASONS.get(sent, sent)


def tool_definitions(tools: list[Any]) -> Iterator[dict[str, Any]]:
    """Functions come out in OpenAI's chat form, and a provider's built-in tools as they are."""
    for tool in filter(None, map(as_object, tools)):
        if declared := first(tool, "function_declarations", "functionDeclarations"):
            yield from map(_function, filter(None, map(as_object, as_list(declared))))
        elif "name" in tool and tool.get("type") in (None, "function", "custom"):
            yield _function(tool)
        else:
            yield tool


def _function(tool: dict[str, Any]) -> dict[str, Any]:
    fields = {
        "name": tool.get("name"),
        "description": tool.get("description"),
        "parameters": first(tool, *_SCHEMA),
        "strict": tool.get("strict"),
    }
    known = {key: value for key, value in fields.items() if value is not None}
    return {"type": "function", "function": known}
