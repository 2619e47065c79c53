import json

import pytest

from collector.model.chat.call import ModelCall
from collector.model.chat.conversation import with_call_ids
from collector.model.chat.message import Function, Message, ToolCall
from collector.model.chat.tools import json_schema

SCHEMA = {"type": "object", "properties": {"id": {"type": "string"}}}


def replied(body):
    return ModelCall({"output.value": json.dumps(body)})


def langchain(role, content, **fields):
    return {"type": role, "data": {"content": content, "type": role, "id": "uuid", **fields}}


@pytest.mark.parametrize(
    "body",
    [
        {
            "choices": [
                {"finish_reason": "length", "message": {"role": "assistant", "content": "A"}}
            ]
        },
        {
            "role": "assistant",
            "content": [{"type": "text", "text": "A"}],
            "stop_reason": "max_tokens",
        },
        {
            "candidates": [
                {
                    "finishReason": "MAX_TOKENS",
                    "content": {"role": "model", "parts": [{"text": "A"}]},
                }
            ]
        },
        {
            "output": {"message": {"role": "assistant", "content": [{"text": "A"}]}},
            "stopReason": "max_tokens",
        },
        {"message": {"role": "assistant", "content": "A"}, "done_reason": "length"},
        {
            "output": [
                {
                    "type": "message",
                    "role": "assistant",
                    "content": [{"type": "output_text", "text": "A"}],
                }
            ],
            "incomplete_details": {"reason": "max_output_tokens"},
        },
        {
            "generations": [
                [{"generation_info": {"finish_reason": "length"}, "message": langchain("ai", "A")}]
            ]
        },
        {
            "messages": [
                langchain("human", "Q"),
                langchain("ai", "A", response_metadata={"finish_reason": "length"}),
            ]
        },
    ],
    ids=[
        "openai",
        "anthropic",
        "gemini",
        "bedrock",
        "ollama",
        "responses",
        "langchain",
        "langgraph",
    ],
)
def test_the_reply_and_why_it_ended(body):
    call = replied(body)
    assert call.reply == [Message("assistant", "A")]
    assert call.finish_reason == "length"


@pytest.mark.parametrize(
    "body", [{"role": "admin", "content": "x"}, {"message": "Saved"}, {"output": [{"id": 1}]}, [1]]
)
def test_an_applications_own_json_is_no_message(body):
    assert replied(body).reply == []


@pytest.mark.parametrize(
    "message",
    [
        {"role": "assistant", "content": None, "refusal": "No."},
        {"role": "assistant", "content": [{"type": "refusal", "refusal": "No."}]},
        langchain("ai", "", additional_kwargs={"refusal": "No."}),
    ],
)
def test_refusal_fields(message):
    flat = {"llm.output_messages.0.message.role": "assistant"}
    body = json.dumps({"choices": [{"message": message}]})
    assert ModelCall({**flat, "output.value": body}).refusal == "No."
    assert ModelCall({**flat, "output.value": '{"refusal": "data"}'}).refusal is None


@pytest.mark.parametrize(
    ("parameters", "schema"),
    [
        ({"response_format": {"type": "json_object"}}, None),
        ({"response_format": {"type": "json_schema", "json_schema": {"schema": SCHEMA}}}, SCHEMA),
        ({"text": {"format": {"type": "json_schema", "name": "a", "schema": SCHEMA}}}, SCHEMA),
        ({"output_config": {"format": {"type": "json_schema", "schema": SCHEMA}}}, SCHEMA),
        ({"config": {"response_mime_type": "application/json", "response_schema": SCHEMA}}, SCHEMA),
        ({"format": "json"}, None),
    ],
)
@pytest.mark.parametrize("key", ["llm.invocation_parameters", "input.value"])
def test_response_formats(key, parameters, schema):
    found = ModelCall({key: json.dumps(parameters)}).response_format
    assert found["type"] == ("json_schema" if schema else "json_object")
    assert found.get("json_schema", {}).get("schema") == schema
    assert ModelCall({key: '{"response_format": {"type": "text"}}'}).response_format is None


def test_the_current_turn_starts_at_the_users_last_message():
    said = ["system", "user", "assistant", "user", "assistant", "user"]
    flat = {}
    for n, role in enumerate(said):
        flat[f"llm.input_messages.{n}.message.role"] = role
        flat[f"llm.input_messages.{n}.message.content"] = str(n)
    flat["llm.input_messages.5.message.tool_call_id"] = "c"  # Anthropic's form of a result
    call = ModelCall(flat)
    assert [(m.role, m.text) for m in call.current_turn] == [
        ("user", "3"),
        ("assistant", "4"),
        ("tool", "5"),
    ]
    assert call.instructions == "0" and len(call.messages) == 6


def test_pairing_calls_leaves_its_input_alone():
    given = [Message("assistant", None, [ToolCall(Function("a"))]), Message("tool", "A")]
    call, result = with_call_ids(given)
    assert call.tool_calls[0].id == result.tool_call_id == "call_1"
    assert given[0].tool_calls[0].id is None and given[1].tool_call_id is None


def test_geminis_schema_dialect():
    gemini = {
        "type": "OBJECT",
        "property_ordering": ["type"],
        "properties": {
            "type": {"type": "STRING", "enum": ["STRING"], "nullable": True, "format": None},
            "nullable": {"type": "ARRAY", "min_items": "1", "items": {"type": "INTEGER"}},
        },
    }
    assert json_schema(gemini) == {
        "type": "object",
        "properties": {
            "type": {"type": ["string", "null"], "enum": ["STRING"]},
            "nullable": {"type": "array", "minItems": 1, "items": {"type": "integer"}},
        },
    }


def test_calls_that_langchain_keeps_only_among_the_providers_fields():
    call = {"id": "c", "type": "function", "function": {"name": "find", "arguments": "{}"}}
    message = {"role": "assistant", "content": "", "additional_kwargs": {"tool_calls": [call]}}
    assert replied([message]).tool_calls == [ToolCall(Function("find"), "c")]
