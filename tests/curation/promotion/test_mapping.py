import json

import pytest

from collector.model.chat.tools import openai_tools
from tests.support.otlp import span

JSON = "application/json"
SCHEMA = {"type": "object", "properties": {"id": {"type": "string"}}}
TOOL = {"type": "function", "function": {"name": "find", "parameters": SCHEMA}}
NAME, ARGUMENTS = (
    "tool_calls.0.tool_call.function.name",
    "tool_calls.0.tool_call.function.arguments",
)


def chat(*messages, attributes=None, **options):
    flat = {
        f"llm.input_messages.{number}.message.{field}": value
        for number, message in enumerate(messages)
        for field, value in message.items()
    }
    return span("chat", "LLM", flat | (attributes or {}), **options)


@pytest.mark.parametrize(
    ("text", "media_type", "wanted"),
    [
        ('{"q": "{\\"a\\": 1}"}', JSON, {"q": '{"a": 1}'}),  # parsed once
        ('{"n": 9007199254740993}', None, {"n": 2**53 + 1}),
        ("[1, 2]", JSON, [1, 2]),
        ('"quoted"', JSON, "quoted"),
        ("007", None, "007"),
        ('{"a": 1}', "text/plain", '{"a": 1}'),
        ("[" * 500 + "]" * 500, JSON, "[" * 500 + "]" * 500),
    ],
    ids=range(7),
)
def test_objects_are_used_as_they_are_and_the_rest_is_wrapped(bench, text, media_type, wanted):
    attributes = {"input.value": text, "output.value": text}
    if media_type:
        attributes |= {"input.mime_type": media_type, "output.mime_type": media_type}
    example = bench.example_of(span("step", "CHAIN", attributes))
    for side in ("input", "output"):
        assert example[side] == (wanted if isinstance(wanted, dict) else {side: wanted})


def test_a_span_with_only_genai_messages(bench):
    def said(role, text):
        return json.dumps([{"role": role, "parts": [{"type": "text", "content": text}]}])

    attributes = {
        "gen_ai.input.messages": said("user", "hi"),
        "gen_ai.output.messages": said("assistant", "hello"),
        "gen_ai.tool.definitions": json.dumps([{"type": "function", **TOOL["function"]}]),
    }
    example = bench.example_of(span("chat", attributes=attributes))
    assert example["input"] == {"messages": [{"role": "user", "content": "hi"}], "tools": [TOOL]}
    assert example["output"] == {"messages": [{"role": "assistant", "content": "hello"}]}


def test_tools_variables_and_parameters(bench):
    attributes = {
        "llm.tools.0.tool.json_schema": json.dumps(TOOL),
        "llm.prompt_template.variables": '{"city": "Oslo", "messages": "shadow"}',
        "llm.invocation_parameters": '{"model": "m", "temperature": 0, "stream": true}',
        "metadata": '{"tenant": "a", "model": "theirs"}',
        "metadata.tenant": "b",
    }
    example = bench.example_of(chat({"role": "user", "content": "hi"}, attributes=attributes))
    messages = [{"role": "user", "content": "hi"}]
    assert example["input"] == {"messages": messages, "tools": [TOOL], "city": "Oslo"}
    assert example["metadata"] == {
        "tenant": "b",
        "span_kind": "LLM",
        "span_name": "chat",
        "model": "m",
        "invocation_parameters": {"temperature": 0},
        "span_metadata": {"model": "theirs"},
        "observed_output": {},
        "review_reasons": ["no_output"],
    }


@pytest.mark.parametrize(
    "definition",
    [
        {"name": "find", "input_schema": SCHEMA},
        {"type": "function", "name": "find", "parameters": SCHEMA},
        {"toolSpec": {"name": "find", "inputSchema": {"json": SCHEMA}}},
        {
            "function_declarations": [
                {
                    "name": "find",
                    "parameters": {"type": "OBJECT", "properties": {"id": {"type": "STRING"}}},
                }
            ]
        },
    ],
)
def test_each_providers_tools_take_openais_shape(definition):
    assert openai_tools([json.dumps(definition)]) == [TOOL]


def test_parallel_calls_without_ids_are_merged_and_paired_by_name(bench):
    made = chat(
        {"role": "model", NAME: "a", ARGUMENTS: "{}"},
        {"role": "model", NAME: "b"},
        {"role": "tool", "name": "b", "content": "B"},
        {"role": "tool", "name": "a", "content": "A"},
    )
    calls, *results = bench.example_of(made)["input"]["messages"]
    assert [(call["id"], call["function"]["name"]) for call in calls["tool_calls"]] == [
        ("call_1", "a"),
        ("call_2", "b"),
    ]
    assert results == [
        {"role": "tool", "content": "B", "tool_call_id": "call_2"},
        {"role": "tool", "content": "A", "tool_call_id": "call_1"},
    ]


def test_images_stay_and_reasoning_goes(bench):
    parts = {
        "contents.0.message_content.type": "reasoning",
        "contents.0.message_content.text": "hmm",
        "contents.1.message_content.text": "What is this?",
        "contents.2.message_content.image.image.url": "https://example.com/a.png",
    }
    assert bench.example_of(chat(parts))["input"]["messages"][0]["content"] == [
        {"type": "text", "text": "What is this?"},
        {"type": "image_url", "image_url": {"url": "https://example.com/a.png"}},
    ]


def test_retrieved_documents(bench):
    document = {"id": "d", "content": "text", "score": 0.5, "metadata": '{"page": 3}'}
    flat = {f"retrieval.documents.0.document.{key}": value for key, value in document.items()}
    example = bench.example_of(span("search", "RETRIEVER", {"input.value": "q", **flat}))
    assert example["output"] == {"documents": [document | {"metadata": {"page": 3}}]}


def test_a_chat_that_the_sdk_truncated_is_promoted_and_flagged(bench):
    from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
    from opentelemetry.sdk.trace import TracerProvider

    long_chat = TracerProvider().get_tracer("app").start_span("chat")
    for number in range(70):
        long_chat.set_attribute(f"llm.input_messages.{number}.message.role", "user")
        long_chat.set_attribute(f"llm.input_messages.{number}.message.content", f"turn {number}")
    long_chat.set_attribute("openinference.span.kind", "LLM")
    long_chat.end()
    bench.server.send(encode_spans([long_chat]), x_project_name=bench.name)
    bench.send(span("cut", "CHAIN", {"input.value": '{"a": "lo', "input.mime_type": JSON}))

    result = bench.promote()
    assert result["truncated"] == 2 and "truncated" in result["warnings"][0]
    cut, example = result["examples"]
    assert cut["metadata"]["truncated"] and example["metadata"]["truncated"]
    kept = [text for key, text in long_chat.attributes.items() if key.endswith(".content")]
    assert 60 < len(kept) < 70
    assert example["input"]["messages"] == [{"role": "user", "content": text} for text in kept]


def test_custom_paths_reach_into_json_and_keep_types(bench):
    attributes = {"input.value": '{"ticket": {"text": "hi", "tags": ["a"]}}', "attempt": 3}
    made = span("step", "CHAIN", attributes, start_time_unix_nano=10**18)
    example = bench.example_of(
        made,
        input={"text": "input.value['ticket']['text']", "tags": "input.value.ticket.tags"},
        output={"whole": "input.value"},
        metadata={"attempt": "attributes['attempt']", "at": "start_time", "n": "len(name)"},
    )
    assert example["input"] == {"text": "hi", "tags": ["a"]}
    assert example["output"] == {"whole": json.loads(attributes["input.value"])}
    wanted = {"attempt": 3, "at": "2001-09-09T01:46:40.000000+00:00", "n": 4}
    assert example["metadata"].items() >= wanted.items()
