"""Forms that the conventions define and no recording has."""

import json

import pytest

from collector.conventions import is_foreign
from tests.collector.conventions.recordings import event, numbered, outline, stored, tokens

CHAT = {"gen_ai.operation.name": "chat", "gen_ai.request.model": "gpt-4o"}
CALL = {"id": "c1", "type": "function", "function": {"name": "find", "arguments": '{"q": 1}'}}


def said(role, *parts):
    return {
        "role": role,
        "parts": [
            {"type": "text", "content": part} if isinstance(part, str) else part for part in parts
        ],
    }


def chat(*messages, **more):
    return stored("chat", CHAT | {"gen_ai.input.messages": json.dumps(messages)} | more)


def generation(request=None, response=None, usage=None):
    fields = {"input": request, "output": response, "usage_details": usage}
    sent = {f"langfuse.observation.{key}": json.dumps(item) for key, item in fields.items() if item}
    return stored("call", {"langfuse.observation.type": "generation"} | sent)


@pytest.mark.parametrize(
    "key",
    ["http.request.method", "db.query.text", "exception.message", "session.id", "llm.model_name",
     "llm.request.model_name", "input.value", "metadata", "ai.score", "logfire.msg", "gcp.project"],
)  # fmt: skip
def test_other_keys_are_not_foreign(key):
    assert not is_foreign(key)


def test_structured_values_read_as_their_json_does():
    messages = [said("user", "Grüße")]
    structured = stored("chat", CHAT | {"gen_ai.input.messages": messages})
    assert outline(structured, "input") == [("user", "Grüße")]
    assert structured["input.value"] == chat(*messages)["input.value"]


def test_media_is_in_the_messages_but_its_bytes_are_not_in_the_input():
    blob = {"type": "blob", "modality": "image", "mime_type": "image/png", "content": "QUJD"}
    link = {"type": "uri", "modality": "audio", "uri": "gs://calls/1.wav"}
    span = chat(said("user", "What is this?", blob, link, {"type": "chart", "rows": 3}))
    assert numbered(span, "llm.input_messages.0.message.contents") == [
        {"type": "text", "text": "What is this?"},
        {"type": "image", "image.image.url": "data:image/png;base64,QUJD"},
        {"type": "audio", "audio.audio.url": "gs://calls/1.wav"},
        {"type": "chart", "data": '{"type":"chart","rows":3}'},
    ]
    assert "QUJD" not in span["input.value"]
    assert "gs://calls/1.wav" in span["input.value"]


def test_reasoning_is_kept_apart_from_the_reply():
    reply = said("assistant", {"type": "reasoning", "content": "Hmm."}, "Four.")
    span = chat(**{"gen_ai.output.messages": json.dumps([reply])})
    assert span["output.value"] == "Four."
    assert span["llm.output_messages.0.message.contents.0.message_content.type"] == "reasoning"


def test_each_tool_result_is_a_message_and_comes_before_the_users_text():
    results = [{"type": "tool_call_response", "id": name, "response": 0} for name in "ab"]
    span = chat(said("user", *results, "Thanks"))
    assert outline(span, "input") == [("tool", "0", "a"), ("tool", "0", "b"), ("user", "Thanks")]


def test_json_that_was_cut_short_is_still_searchable():
    cut = json.dumps([said("user", "Where is my order?")])[:-8]
    span = stored(
        "chat", CHAT | {"gen_ai.input.messages": cut, "gen_ai.system_instructions": "Be brief."}
    )
    assert (span["input.value"], span["input.mime_type"]) == (cut, "text/plain")
    assert outline(span, "input") == []


def test_half_an_emoji_or_a_nan_does_not_cost_the_messages():
    span = chat(said("user", "cut \ud83d") | {"score": float("nan")})
    assert outline(span, "input") == [("user", "cut ?")]


def test_events_with_their_body_in_one_attribute():
    bodies = [
        ("gen_ai.user.message", {"content": "Hi"}),
        ("gen_ai.assistant.message", {"tool_calls": [CALL]}),
        ("gen_ai.tool.message", {"id": "c1", "content": "7"}),
        ("gen_ai.choice", {"finish_reason": "stop", "message": {"content": "Seven"}}),
    ]
    events = [event(name, {"gen_ai.event.content": json.dumps(body)}) for name, body in bodies]
    span = stored("chat", CHAT, events)
    assert outline(span, "input") == [
        ("user", "Hi"),
        ("assistant", None, ("c1", "find", {"q": 1})),
        ("tool", "7", "c1"),
    ]
    assert (span["output.value"], span["llm.finish_reason"]) == ("Seven", "stop")


@pytest.mark.parametrize("prompt", ["Hi", ["Hi"], '[{"role": "user", "content": "Hi"}]'])
def test_prompt_and_completion_events(prompt):
    events = [
        event("gen_ai.content.prompt", {"gen_ai.prompt": prompt}),
        event("gen_ai.content.completion", {"gen_ai.completion": "Hello"}),
    ]
    span = stored("chat", CHAT, events)
    assert outline(span, "input") + outline(span, "output") == [
        ("user", "Hi"),
        ("assistant", "Hello"),
    ]


def test_retrieval():
    documents = json.dumps([{"id": "d1", "score": 0.9, "content": "Five days."}])
    sent = {"gen_ai.operation.name": "retrieval", "gen_ai.retrieval.query.text": "refund"}
    span = stored("retrieval kb", sent | {"gen_ai.retrieval.documents": documents})
    assert (span["openinference.span.kind"], span["input.value"]) == ("RETRIEVER", "refund")
    assert numbered(span, "retrieval.documents") == json.loads(documents)


def test_numbered_messages_keep_their_order_past_ten_and_across_gaps():
    sent = {f"gen_ai.prompt.{number}.content": str(number) for number in (10, 2, 9)}
    assert [row[1] for row in outline(stored("chat", CHAT | sent), "input")] == ["2", "9", "10"]


def test_litellm_text_and_parallel_calls_are_one_reply():
    sent = {"gen_ai.output.messages": json.dumps([said("assistant", "Looking.")])}
    for number, name in enumerate("ab"):
        sent[f"gen_ai.completion.{number}.function_call.name"] = name
        sent[f"gen_ai.completion.{number}.function_call.arguments"] = "{}"
    assert outline(chat(**sent), "output") == [
        ("assistant", "Looking.", (None, "a", {}), (None, "b", {}))
    ]


@pytest.mark.parametrize(
    "written", ['{"content": "x", "message": "y"}', '[{"text": "a"}]', '{"role": "admin"}']
)
def test_json_that_the_model_wrote_stays_its_text(written):
    assert generation("Hi", json.loads(written))["output.value"] == written
    assert chat(**{"gen_ai.completion.0.content": written})["output.value"] == written


def test_whole_anthropic_and_gemini_bodies():
    usage = {"input_tokens": 500, "cache_read_input_tokens": 100, "output_tokens": 5}
    anthropic = generation(
        {"system": "Be brief.", "messages": [{"role": "user", "content": "Hi"}]},
        {"role": "assistant", "content": [{"type": "text", "text": "Hello"}], "usage": usage},
    )
    counts = {
        "promptTokenCount": 600,
        "cachedContentTokenCount": 100,
        "candidatesTokenCount": 2,
        "thoughtsTokenCount": 3,
    }
    gemini = generation(
        {
            "systemInstruction": {"parts": [{"text": "Be brief."}]},
            "contents": [{"parts": [{"text": "Hi"}]}],
        },
        {
            "candidates": [{"content": {"role": "model", "parts": [{"text": "Hello"}]}}],
            "usageMetadata": counts,
        },
    )
    for span in (anthropic, gemini):
        assert outline(span, "input") == [("system", "Be brief."), ("user", "Hi")]
        assert outline(span, "output") == [("assistant", "Hello")]
        assert tokens(span).items() >= {"prompt": 600, "cache_read": 100, "total": 605}.items()


@pytest.mark.parametrize(
    ("prompt", "cached", "total", "expected"),
    [
        (100, 40, None, 100),
        (100, 40, 110, 100),
        (100, 40, 150, 140),
        (10, 40, None, 50),
        ("100", 0, None, 100),
    ],
)
def test_cached_tokens_are_added_only_where_the_numbers_show_the_need(
    prompt, cached, total, expected
):
    counts = {
        "input_tokens": prompt,
        "output_tokens": 10,
        "cache_read.input_tokens": cached,
        "total_tokens": total,
    }
    found = tokens(chat(**{f"gen_ai.usage.{key}": count for key, count in counts.items()}))
    assert (found["prompt"], found["total"]) == (expected, expected + 10)


def test_spring_ai():
    framework = {"gen_ai.operation.name": "framework", "gen_ai.system": "spring_ai"}
    sent = {"kind": "tool_call", "tool.definition.name": "find", "tool.call.arguments": "{}"}
    tool = stored("tool_call find", framework | {f"spring.ai.{key}": sent[key] for key in sent})
    assert (tool["openinference.span.kind"], tool["tool.name"], tool["input.value"]) == (
        "TOOL",
        "find",
        "{}",
    )
    client = stored("chat_client", framework | {"spring.ai.chat.client.conversation.id": "s1"})
    assert (client["openinference.span.kind"], client["session.id"]) == ("CHAIN", "s1")


def test_a_mixed_span_gets_the_best_of_each():
    span = chat(
        said("user", "Hi"),
        **{
            "langfuse.observation.type": "span",
            "langfuse.trace.metadata.plan": "pro",
            "traceloop.association.properties.user_id": "u1",
            "gen_ai.system": "az.ai.openai",
        },
    )
    assert (span["openinference.span.kind"], span["user.id"], span["llm.provider"]) == (
        "LLM",
        "u1",
        "azure",
    )
    assert json.loads(span["metadata"]) == {"plan": "pro", "user_id": "u1"}


def test_what_was_sent_as_openinference_is_not_added_to():
    sent = {
        "input.value": "mine",
        "llm.input_messages.0.message.role": "user",
        "llm.token_count.prompt": 7,
        "gen_ai.usage.input_tokens": 100,
        "gen_ai.usage.output_tokens": 3,
    }
    span = chat(said("system", "a"), said("user", "b"), **sent)
    assert outline(span, "input") == [("user", None)]
    assert "input.mime_type" not in span
    assert tokens(span) == {"prompt": 7, "completion": 3, "total": 10}


def test_an_applications_own_call_llm_is_not_taken_for_adks():
    span = stored("call_llm", {"error.type": "Timeout", "ticket": "T-1"})
    assert "openinference.span.kind" not in span
    assert span["exception.type"] == "Timeout"


def test_a_list_past_the_limit_is_searchable_but_not_flattened():
    assert len(outline(chat(*[said("user", "a")] * 10_000), "input")) == 10_000
    span = chat(said("user", *["a"] * 10_000, "the end"))
    assert outline(span, "input") == []
    assert "the end" in span["input.value"]


def test_claude_codes_detailed_tracing():
    context = "[TOOL RESULT: toolu_1]\n3 passed\n\n---\n\n[USER]\nAnd lint?"
    sent = {"span.type": "llm_request", "new_context": context, "response.model_output": "Clean."}
    call = stored("claude_code.llm_request", sent)
    assert outline(call, "input") == [("tool", "3 passed", "toolu_1"), ("user", "And lint?")]
    assert call["output.value"] == "Clean."

    sent = {"span.type": "tool", "tool_name": "Bash", "tool_input": '[TOOL INPUT: Bash]\n{"a":1}'}
    run = stored("claude_code.tool", sent, [event("tool.output", {"output": "done"})])
    assert (run["tool.name"], run["input.value"], run["output.value"]) == (
        "Bash",
        '{"a":1}',
        "done",
    )
    hidden = {"span.type": "interaction", "user_prompt": "<REDACTED>"}
    assert "input.value" not in stored("claude_code.interaction", hidden)
