import json

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from collector.model.chat.turn import TURN_KINDS, read_turn
from collector.model.span import spans_from
from collector.otlp.decode import decode
from collector.otlp.envelope import parse_envelope
from collector.otlp.format_2 import upgrade_spans
from tests.collector.model.test_chat import langchain
from tests.support.otlp import request, span

HISTORY = [langchain("human", "Earlier"), langchain("ai", "Before"), langchain("human", "Q")]
CALL = langchain("ai", "", tool_calls=[{"name": "find", "args": {}, "id": "c"}])
RESULT = langchain("tool", "Found", tool_call_id="c")
ASKED = [{"role": "system", "content": "S"}, {"role": "user", "content": "Q"}]
REPLY = {"role": "assistant", "content": "A"}


def turn_of(given, returned, is_model_call=False):
    sides = {"input.value": given, "output.value": returned}
    texts = {
        key: item if isinstance(item, str) else json.dumps(item) for key, item in sides.items()
    }
    return read_turn(texts, is_model_call)


@pytest.mark.parametrize(
    ("given", "returned"),
    [
        ("Q", "A"),
        ({"messages": HISTORY}, {"messages": [*HISTORY, CALL, RESULT, langchain("ai", "A")]}),
        ({"messages": [["ai", "Hello"], ["user", "Q"]]}, {"messages": [REPLY], "context": "C"}),
        ({"resume": True}, {"messages": [*HISTORY, langchain("ai", "A")]}),
        ({"question": "Q", "user": "u"}, {"answer": "A", "sources": ["S"]}),
        ({"messages": HISTORY[:2], "userInput": "Q"}, {"messages": HISTORY, "final_answer": "A"}),
        ({"ticket": "Q"}, {"ticket": "Q", "draft": "A"}),
        ({"args": ["Q"], "kwargs": {}}, {"summary": "A"}),
        ({"messages": ASKED}, {"choices": [{"message": REPLY}]}),
        ({"new_message": {"role": "user", "parts": [{"text": "Q"}]}, "user_id": "u"}, REPLY),
    ],
)
def test_a_steps_turn(given, returned):
    assert turn_of(given, returned) == ("Q", "A")


@pytest.mark.parametrize(
    ("given", "returned"),
    [
        ({"model": "m", "messages": ASKED}, {"choices": [{"message": REPLY}]}),
        (
            {"input": "Q", "instructions": "S"},
            {"output": [{"type": "reasoning", "summary": []}, {"type": "message", **REPLY}]},
        ),
        ({"prompt": "Q", "model": "m"}, {"choices": [{"text": "A"}]}),
    ],
)
def test_a_model_calls_request_and_response(given, returned):
    assert turn_of(given, returned, is_model_call=True) == ("Q", "A")


def test_structured_output_is_the_whole_answer():
    assert turn_of("Q", {"label": "x"}, is_model_call=True).answer == '{"label": "x"}'
    assert turn_of({"ticket": "Where is it?", "history": []}, {"label": "x", "rank": 2}) == (
        "Where is it?",
        '{"label":"x","rank":2}',
    )


@pytest.mark.parametrize(
    "returned",
    [
        {"messages": [*HISTORY, CALL, RESULT]},
        {"messages": HISTORY},
        {"status": "ok"},
        "__REDACTED__",
    ],
)
def test_what_is_no_answer(returned):
    assert turn_of({"order_id": "7"}, returned).answer is None
    assert turn_of({"order_id": "7"}, "A").question is None


TEXTS = st.sampled_from(["", "one", "two", "__REDACTED__", '{"query": "q"}', '"x"', "[1] y"])
MESSAGES = st.lists(
    st.fixed_dictionaries(
        {"role": st.sampled_from(["user", "Human", "assistant", "tool"])},
        optional={
            "content": TEXTS,
            "tool_call_id": st.just("c"),
            "tool_calls.0.tool_call.function.name": st.just("f"),
            "contents.0.message_content.type": st.sampled_from(["text", "reasoning"]),
            "contents.0.message_content.text": TEXTS,
            "contents.1.message_content.text": TEXTS,
        },
    ),
    max_size=3,
)


@st.composite
def attribute_sets(draw):
    flat = {"openinference.span.kind": draw(st.sampled_from(["LLM", "LLM", "AGENT", "TOOL"]))}
    for side in ("input", "output"):
        flat |= draw(st.fixed_dictionaries({}, optional={f"{side}.value": TEXTS}))
        for index, message in enumerate(draw(MESSAGES)):
            flat |= {f"llm.{side}_messages.{index}.message.{k}": v for k, v in message.items()}
    return flat


@settings(max_examples=40)
@given(st.lists(attribute_sets(), min_size=5, max_size=10))
def test_ingests_columns_equal_the_reader(sets):
    sets = sets * 8  # Enough to be read a column at a time.
    body = request("p", *(span(attributes=flat) for flat in sets)).SerializeToString()
    rows = decode([parse_envelope(body, None)]).spans.to_pylist()
    for flat, row in zip(sets, rows, strict=True):
        kind = flat["openinference.span.kind"]
        wanted = read_turn(flat, kind == "LLM") if kind in TURN_KINDS else (None, None)
        answer = row["output_value"] if row["answer_text"] == "" else row["answer_text"]
        assert (row["question_text"], answer) == wanted, flat


def test_the_upgrade_fills_the_turns_of_stored_spans():
    said = {"input.value": json.dumps({"messages": HISTORY}), "output.value": "A"}
    spans = [span(kind="AGENT", attributes=said), span(kind="TOOL", attributes=said)] * 20
    rows = decode([parse_envelope(request("p", *spans).SerializeToString(), None)]).spans
    old = rows.drop_columns(["question_text", "answer_text"])
    upgraded = spans_from(upgrade_spans(old.append_column("arrival", pa.repeat(1, len(old)))))
    assert [(each.question, each.answer) for each in upgraded] == [("Q", "A"), (None, None)] * 20
