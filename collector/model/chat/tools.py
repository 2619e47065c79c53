"""Tool definitions in OpenAI's chat shape, from the shapes that providers use."""

from collections.abc import Iterable
from typing import Any

from collector.model.json_text import parsed, parsed_object
from collector.model.lenient import as_count, as_list, first

Tool = dict[str, Any]

# Anthropic; OpenAI's Responses API and Gemini; Vercel, MCP and Bedrock; Gemini's other field.
_SCHEMA_FIELDS = (
    "input_schema",
    "parameters",
    "inputSchema",
    "parameters_json_schema",
    "parametersJsonSchema",
)
_GEMINI_TYPES = ("OBJECT", "ARRAY", "STRING", "NUMBER", "INTEGER", "BOOLEAN", "NULL")
# Gemini's Python SDK spells keywords in snake case, and its REST API sends their numbers as text.
_GEMINI_LIMITS = {
    spelling: f"{bound}{noun.title()}"
    for bound in ("min", "max")
    for noun in ("items", "length", "properties")
    for spelling in (f"{bound}_{noun}", f"{bound}{noun.title()}")
}
_GEMINI_KEYWORDS = {
    "any_of": "anyOf",
    "additional_properties": "additionalProperties",
    "defs": "$defs",
    "ref": "$ref",
}
_GEMINI_ONLY = ("nullable", "property_ordering", "propertyOrdering")


def openai_tools(definitions: Iterable[Any]) -> list[Tool]:
    """Function tools with a JSON Schema. A provider's built-in tool, such as web search, stays."""
    tools: list[Tool] = []
    for definition in filter(None, map(parsed_object, definitions)):
        declared = first(definition, "function_declarations", "functionDeclarations")
        tools += map(_tool, filter(None, map(parsed_object, as_list(declared or definition))))
    return tools


def function_of(tool: Tool) -> dict[str, Any] | None:
    """A function tool's definition. None for a provider's built-in tool."""
    function = tool.get("function")
    is_function = isinstance(function, dict) and isinstance(function.get("name"), str)
    return function if is_function else None


def json_schema(schema: Any) -> Any:
    """A schema in Gemini's dialect, which has types in capitals, as JSON Schema. Others stay."""
    is_gemini = isinstance(schema, dict) and schema.get("type") in _GEMINI_TYPES
    return _from_gemini(schema) if is_gemini else schema


def _tool(definition: Tool) -> Tool:
    if isinstance(function := definition.get("function"), dict):
        if "parameters" in function:
            function = function | {"parameters": json_schema(function["parameters"])}
        return {"type": "function", **definition, "function": function}
    source = parsed_object(definition.get("toolSpec")) or definition
    schema = next((parsed(source[name]) for name in _SCHEMA_FIELDS if source.get(name)), None)
    built_in = schema is None and source.get("type") not in (None, "function")
    if built_in or "name" not in source:
        return definition
    if isinstance(schema, dict) and list(schema) == ["json"]:
        schema = parsed(schema["json"])  # Bedrock
    fields = {
        "name": source["name"],
        "description": source.get("description"),
        "parameters": json_schema(schema),
        "strict": source.get("strict"),
    }
    return {"type": "function", "function": {k: v for k, v in fields.items() if v is not None}}


def _from_gemini(schema: Any) -> Any:
    if isinstance(schema, list):
        return [_from_gemini(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    made: dict[str, Any] = {}
    for sent, value in schema.items():
        key = _GEMINI_KEYWORDS.get(sent) or _GEMINI_LIMITS.get(sent) or sent
        if value is None or key in _GEMINI_ONLY:
            continue
        if key == "type" and value in _GEMINI_TYPES:
            made[key] = [value.lower(), "null"] if schema.get("nullable") else value.lower()
        elif key in ("properties", "$defs") and isinstance(value, dict):
            made[key] = {name: _from_gemini(member) for name, member in value.items()}
        elif key in ("items", "anyOf", "additionalProperties"):
            made[key] = _from_gemini(value)
        elif key in _GEMINI_LIMITS:
            made[key] = as_count(value)
        else:
            made[key] = value
    return made
