"""Every recorded chat call promotes to messages that OpenAI's API would take."""

import json

import pytest
from openai.types.chat import ChatCompletionFunctionToolParam, ChatCompletionMessageParam
from pydantic import TypeAdapter

from tests.support.corpus import EXPECTED, send_recording

MESSAGE = TypeAdapter(ChatCompletionMessageParam)
RECORDS_NO_TOOLS = {"genai-openai-v2"}
TOOL = TypeAdapter(ChatCompletionFunctionToolParam)


def assert_replayable(messages):
    unanswered = set()
    for message in messages:
        MESSAGE.validate_python(message)
        if message["role"] == "tool":
            unanswered.remove(message["tool_call_id"])
        for call in message.get("tool_calls", ()):
            assert call["id"] and call["type"] == "function"
            assert json.loads(call["function"]["arguments"]) == {"order_id": "A-1042"}
            unanswered.add(call["id"])


@pytest.mark.parametrize("folder", EXPECTED)
def test_chat_calls_promote_to_their_messages(bench, folder):
    send_recording(bench.server, folder, bench.name)
    calls = EXPECTED[folder]["llm_spans"]
    result = bench.promote(span_ids=[call["span_id"] for call in calls], dedupe=False)
    examples = {example["source"]["span_id"]: example for example in result["examples"]}

    for call in calls:
        example = examples.get(call["span_id"])
        if example is None:
            assert "last_user_message" in call["not_recorded"]
            continue
        messages = example["input"]["messages"]
        asked = [message["content"] for message in messages if message["role"] == "user"]
        assert asked[-1] == (call["last_user_message"] or "")
        assert_replayable(messages)
        # When LangChain streams, the model that answered is only inside its own output format.
        requested_only = folder == "openinference-langchain" and call["stream"]
        assert example["metadata"]["model"] == call["request_model" if requested_only else "model"]
        for tool in example["input"].get("tools", ()):
            assert TOOL.validate_python(tool)["function"]["parameters"]["type"] == "object"
        if call["error"]:
            assert (example["review"], example["output"]) == ("needs_review", {})
            continue
        output = example["output"]
        if not call["last_user_message"]:  # The reply to a question that was lost proves nothing.
            assert (example["metadata"]["review_reasons"], output) == (["empty_message"], {})
            output = example["metadata"]["observed_output"]
        [reply] = output["messages"]
        assert_replayable([reply])
        assert (reply["role"], reply["content"]) == ("assistant", call["reply_text"])
        called = [made["function"]["name"] for made in reply.get("tool_calls", ())]
        assert called == ([call["tool_call_name"]] if call["tool_call_name"] else [])
        if called and folder not in RECORDS_NO_TOOLS:
            assert "lookup_order" in [t["function"]["name"] for t in example["input"]["tools"]]
    assert result["empty"] == len(calls) - len(examples)


def test_masking_finds_nothing_in_recordings_that_hold_no_secrets(bench):
    for folder in EXPECTED:
        send_recording(bench.server, folder, bench.name)
    result = bench.promote(redact="pii", dedupe=False)
    assert result["matched"] == sum(folder["spans"] for folder in EXPECTED.values())
    assert result["added"] > result["matched"] / 2
    assert result["masked_by_kind"] == {}
