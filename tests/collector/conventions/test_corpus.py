import json

import pytest

from collector.conventions import is_foreign
from tests.collector.conventions.recordings import (
    numbered,
    outline,
    recorded_spans,
    stored,
    text_of,
)
from tests.support.corpus import CORPUS, EXPECTED

FOREIGN = [folder for folder in EXPECTED if not folder.startswith("openinference")]


def spans_of(folder):
    return {
        span_id: stored(*span)
        for span_id, span in recorded_spans(*(CORPUS / folder).iterdir()).items()
    }


@pytest.mark.parametrize("folder", FOREIGN)
def test_each_call_has_its_true_values(folder):
    spans = spans_of(folder)
    for call in EXPECTED[folder]["llm_spans"]:
        span = spans[call["span_id"]]
        asked = [m for m in numbered(span, "llm.input_messages") if m["role"] == "user"]
        reply = next(iter(numbered(span, "llm.output_messages")), {})
        found = {
            "model": span.get("llm.model_name"),
            "last_user_message": text_of(asked[-1]) if asked else None,
            "reply_text": text_of(reply),
            "tool_call_name": reply.get("tool_calls.0.tool_call.function.name"),
            "prompt_tokens": span.get("llm.token_count.prompt"),
            "completion_tokens": span.get("llm.token_count.completion"),
        }
        assert span["openinference.span.kind"] == "LLM"
        assert found == {field: call[field] for field in found}
        # Some libraries make up a session id where the application set none.
        assert call["session_id"] in (None, span.get("session.id"))


@pytest.mark.parametrize("folder", FOREIGN)
def test_input_and_output_hold_the_text_without_escapes(folder):
    spans = spans_of(folder)
    for call in EXPECTED[folder]["llm_spans"]:
        span = spans[call["span_id"]]
        if question := call["last_user_message"]:
            assert question.splitlines()[0] in span["input.value"]
            assert {"role": "user", "content": question} in json.loads(span["input.value"])[
                "messages"
            ]
        if call["reply_text"]:
            assert span["output.value"] == call["reply_text"]
        if call["tool_call_name"]:
            assert call["tool_call_name"] in span["output.value"]


@pytest.mark.parametrize("folder", FOREIGN)
def test_a_call_is_one_llm_span_and_its_wrappers_have_no_tokens(folder):
    spans = spans_of(folder)
    calls = {key for key, span in spans.items() if span.get("openinference.span.kind") == "LLM"}
    assert calls == {call["span_id"] for call in EXPECTED[folder]["llm_spans"]}
    for wrapper in EXPECTED[folder]["llm_lookalike_spans"]:
        assert "llm.token_count.total" not in spans[wrapper["span_id"]]


@pytest.mark.parametrize(
    "folder",
    ["openinference-openai-chat", "openinference-langchain", "openinference-phoenix-manual"],
)
def test_openinference_spans_that_raised_nothing_stay_on_the_fast_path(folder):
    for _, attributes, events in recorded_spans(*(CORPUS / folder).iterdir()).values():
        keys = [*attributes, *(key for event in events for key in event.attributes)]
        raised = any(event.name == "exception" for event in events)
        assert [key for key in keys if is_foreign(key)] == ["exception.type"] * raised


@pytest.mark.parametrize("folder", [folder for folder in FOREIGN if "no-content" not in folder])
def test_a_tool_result_follows_its_call(folder):
    conversations = [outline(span, "input") for span in spans_of(folder).values()]
    (messages,) = [rows for rows in conversations if rows and rows[-1][0] == "tool"]
    assert [row[0] for row in messages] == ["system", "user", "assistant", "tool"]
    (call_id, name, arguments), (_, result, *answered) = messages[2][2], messages[3]
    assert (name, arguments) == ("lookup_order", {"order_id": "A-1042"})
    assert json.loads(result)["status"] == "shipped"
    # Gemini gives its calls no ids.
    assert answered == ([] if "adk" in folder else [call_id])


def only(folder, name, text=""):
    recorded = recorded_spans(*(CORPUS / folder).iterdir()).values()
    spans = [stored(*span) for span in recorded if span[0] == name]
    (span,) = [span for span in spans if text in span.get("input.value", "")]
    return span


def test_langfuse_steps():
    agent = only("langfuse-openai", "triage_ticket", "charged twice")
    assert agent["openinference.span.kind"] == "AGENT"
    assert json.loads(agent["metadata"]) == {"ticket_id": "T-1", "priority": 2}
    search = only("langfuse-openai", "search_kb")
    assert search["retrieval.documents.0.document.content"].startswith("Refunds reach")
    call = only("langfuse-openai", "OpenAI-generation", "only with PDF")
    assert call["tag.tags"] == ["support"]
    assert "max_tokens" not in json.loads(call["llm.invocation_parameters"])


def test_a_pydantic_ai_run_has_its_prompt_and_its_answer():
    run = only("genai-pydantic-ai", "invoke_agent triage_agent", "A-1042")
    assert run["input.value"] == "Where is my order A-1042?"
    assert run["output.value"] == "shipping: Order A-1042 has shipped and arrives in 2 days."
    second_turn = only("genai-pydantic-ai", "invoke_agent triage_agent", "only with PDF")
    roles = [message["role"] for message in json.loads(second_turn["input.value"])["messages"]]
    assert roles == ["user", "assistant", "user"]


def test_a_quoted_workflow_output_is_plain_text():
    workflow = only("openllmetry-openai", "triage_ticket.workflow")
    assert workflow["output.value"].startswith('{"category": "billing"')
    assert workflow["output.mime_type"] == "text/plain"


def test_error_type_stands_in_for_a_missing_exception_event():
    failed = only("genai-openai-v2", "chat gpt-4o-mini", "close my account")
    assert failed["exception.type"] == "openai.RateLimitError"
    assert "exception.type" not in only("openllmetry-openai", "openai.chat", "close my account")
