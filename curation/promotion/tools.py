"""Tool definitions in OpenAI's chat shape, from the shapes that providers use."""

from typing import Any

from collector.model.json_text import parsed, parsed_object
from curation.promotion.payloads import Record

# Anthropic; OpenAI's Responses API and Gemini; Vercel, MCP and Bedrock; Gemini's other field.
_SCHEMA_FIELDS = (
    "input_schema",
    "parameters",
    "inputSchema",
    "parameters_json_schema",
    "parametersJsonSchema",
)
_GEMINI_TYPES = ("OBJECT", "ARRAY", "STRING", "NUMBER", "INTEGER", "BOOLEAN", "NULL")


def openai_tools(definitions: list[Any]) -> list[Record]:
    """A provider's built-in tool, such as web search, has no such shape and stays as it is."""
    tools: list[Record] = []
    for definition in map(parsed_object, definitions):
        declared = definition.get("function_declarations") or definition.get("functionDeclarations")
        if isinstance(declared, list):
            tools += [_tool(item) for item in declared if isinstance(item, dict)]
        elif definition:
            tools.append(_tool(definition))
    return tools


def _tool(definition: Record) -> Record:
    if isinstance(definition.get("function"), dict):
        return {"type": "function", **definition}
    source = parsed_object(definition.get("toolSpec")) or definition
    schema = next((parsed(source[name]) for name in _SCHEMA_FIELDS if source.get(name)), None)
    built_in = schema is None and source.get("type", "function") != "function"
    if built_in or "name" not in source:
        return definition
    if isinstance(schema, dict):
        if list(schema) == ["json"]:
            schema = parsed(schema["json"])
        elif schema.get("type") in _GEMINI_TYPES:
            schema = _json_schema(schema)
    function = {
        "name": source["name"],
        "description": source.get("description"),
        "parameters": schema,
        "strict": source.get("strict"),
    }
    return {"type": "function", "function": {k: v for k, v in function.items() if v is not None}}


def _json_schema(schema: Any) -> Any:
    """Gemini spells JSON Schema's types in capitals."""
    if isinstance(schema, list):
        return [_json_schema(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    return {
        key: value.lower() if key == "type" and value in _GEMINI_TYPES else _json_schema(value)
        for key, value in schema.items()
    }
