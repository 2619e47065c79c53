"""One filter, through the Phoenix client, on every folder of the corpus."""

import uuid

import pytest
from phoenix.client.types.spans import SpanQuery

from tests.support.corpus import EXPECTED, send_recording


@pytest.fixture(scope="module", params=EXPECTED)
def recording(request, server):
    project = f"corpus-{uuid.uuid4().hex[:10]}"
    send_recording(server, request.param, project)
    return project, EXPECTED[request.param]["llm_spans"]


def found(phoenix, project, where):
    query = SpanQuery().where(where)
    return set(phoenix.spans.get_spans_dataframe(query=query, project_identifier=project).index)


@pytest.mark.parametrize(
    ("where", "field", "text"),
    [
        ("'charged twice' in input.value", "last_user_message", "charged twice"),
        ("'パスワード' in input.value", "last_user_message", "パスワード"),
        ("'Schöne Grüße' in output.value", "reply_text", "Schöne Grüße"),
        ("'lookup_order' in output.value", "tool_call_name", "lookup_order"),
    ],
)
def test_text(phoenix, recording, where, field, text):
    project, calls = recording
    expected = {call["span_id"] for call in calls if text in (call[field] or "")}
    assert found(phoenix, project, f"span_kind == 'LLM' and {where}") == expected


def test_model_tokens_and_session(phoenix, recording):
    project, calls = recording
    # The Anthropic SDK adds a span of its own, which nothing tells from a call with no wrapper.
    is_call = "span_kind == 'LLM' and name != 'anthropic.messages.create'"
    first = calls[0]
    model, prompt = first["model"], first["prompt_tokens"]
    where = f"llm.model_name == '{model}' and llm.token_count.prompt == {prompt}"
    assert found(phoenix, project, f"{is_call} and {where}") == {first["span_id"]}
    in_session = {call["span_id"] for call in calls if call["session_id"]}
    assert found(phoenix, project, f"{is_call} and session.id == 'sess-ticket-7731'") == in_session
    failed = {call["span_id"] for call in calls if call["error"]}
    assert found(phoenix, project, f"{is_call} and status_code == 'ERROR'") == failed


def test_a_failed_call_is_found_by_its_model(phoenix, recording):
    project, calls = recording
    for call in calls:
        if call["error"] and call["model"]:
            where = f"status_code == 'ERROR' and llm.model_name == '{call['model']}'"
            assert call["span_id"] in found(phoenix, project, where)
