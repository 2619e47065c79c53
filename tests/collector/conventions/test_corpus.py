import json

import pytest

from collector.conventions import is_foreign
from tests.collector.conventions.recordings import numbered, recorded_spans, stored, text_of
from tests.support.corpus import EXPECTED

FOREIGN = [folder for folder in EXPECTED if not folder.startswith("openinference")]


def spans_of(folder):
    return {span_id: stored(*span) for span_id, span in recorded_spans(folder).items()}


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
def test_openinference_spans_stay_on_the_fast_path(folder):
    for _, attributes, events in recorded_spans(folder).values():
        keys = [*attributes, *(key for event in events for key in event.attributes)]
        assert [key for key in keys if is_foreign(key)] == []
