"""What promotion makes of the spans of frameworks that have shapes of their own."""

import json
import sqlite3
from pathlib import Path

import pytest

from curation.datasets.content import input_hash
from curation.format_2.chat_inputs import rehash_chat_inputs
from tests.collector.model.test_chat import langchain
from tests.support.otlp import span

RECORDED = Path(__file__).parents[2] / "collector" / "conventions"
QUESTION = {"role": "user", "content": "Where is it?"}
REPLY = {"messages": [{"role": "assistant", "content": "Friday."}]}
CALL = langchain("ai", "", tool_calls=[{"name": "find", "args": {}, "id": "c"}])
RESULT = langchain("tool", '{"eta": 2}', tool_call_id="c", response_metadata={})
STATE = {"messages": [langchain("human", "Where is it?")], "locale": "en"}


def send_case(bench, name):
    body = (RECORDED / "cases" / f"{name}.json").read_bytes()
    bench.server.send(body, content_type="application/json", x_project_name=bench.name)


def by_name(bench, **options):
    return {e["metadata"]["span_name"]: e for e in bench.promote(**options)["examples"]}


def given_output(example):
    return example["metadata"].get("observed_output", example["output"])


def step(kind, given, returned):
    values = {"input.value": json.dumps(given), "output.value": json.dumps(returned)}
    return span("step", kind, values)


def values_of(bench, *names):
    rows = bench.client.spans.query(bench.name, select=["name", *names]).to_dict("records")
    return {row["name"]: tuple(row[name] for name in names) for row in rows}


def test_langsmith(bench):
    send_case(bench, "langsmith-otel")
    examples = by_name(bench)
    assert given_output(examples["model"]) == REPLY
    assert given_output(examples["pipeline"]) == {"answer": "Friday."}
    assert examples["stock"]["input"] == {"sku": "A1"}
    assert values_of(bench, "span_kind", "session.id") == {
        "pipeline": ("CHAIN", "chat-1"),
        "template": ("CHAIN", "chat-1"),
        "model": ("LLM", "chat-1"),
        "stock": ("TOOL", "chat-1"),
    }


def test_mlflow(bench):
    send_case(bench, "mlflow-native")
    assert by_name(bench)["chat"]["output"] == REPLY
    assert values_of(bench, "llm.token_count.total")["chat"] == (1050,)


def test_claude_code(bench):
    send_case(bench, "claude-code")
    found = values_of(bench, "question", "llm.token_count.total", "total_cost", "input.value")
    assert found["claude_code.interaction"][0] == "Run the tests"
    assert found["claude_code.llm_request"][1:3] == (1120, pytest.approx(0.0003))
    assert json.loads(found["claude_code.tool"][3]) == {"full_command": "make test"}


def test_a_root_without_content_has_the_turn_beneath_it(bench):
    send_case(bench, "root-without-input")
    assert values_of(bench, "question")["invocation"] == ("Is A1 in stock?",)
    [example] = bench.promote(where="status_code == 'ERROR'", root=True)["examples"]
    assert example["input"] == {"messages": [{"role": "user", "content": "Is A1 in stock?"}]}


def test_a_call_without_arguments_has_an_input(bench):
    send_case(bench, "adk-no-arguments")
    assert [example["input"] for example in bench.promote()["examples"]] == [{}]


def test_geminis_tools_have_a_json_schema(bench):
    send_case(bench, "gemini-schema-types")
    [tool] = by_name(bench)["call_llm"]["input"]["tools"]
    schema = {"type": "object", "properties": {"sku": {"type": "string"}}}
    assert tool["function"]["parameters"] == schema


def test_langgraphs_state_takes_the_chat_shape(bench):
    final = [*STATE["messages"], CALL, RESULT, langchain("ai", "Friday.")]
    example = bench.example_of(step("AGENT", STATE, {"messages": final, "context": "Policy"}))
    assert example["input"] == {"messages": [QUESTION], "locale": "en"}
    assert example["output"] == REPLY
    assert bench.example_of(step("TOOL", {"id": 7}, RESULT))["output"] == {"eta": 2}


@pytest.mark.parametrize("library", ["langsmith", "mlflow", "langfuse-langchain"])
def test_recorded_graphs_take_the_chat_shape(bench, library):
    body = (RECORDED / "tool_runs" / f"{library}.pb").read_bytes()
    bench.server.send(body, x_project_name=bench.name)
    example = by_name(bench, where="name == 'LangGraph'", review="none")["LangGraph"]
    assert example["input"]["messages"][-1]["content"] == "Where is my order A-1042?"
    answer = {"role": "assistant", "content": "Order A-1042 has shipped. Schöne Grüße!"}
    assert example["output"] == {"messages": [answer]}


def test_a_raw_request_and_response_take_the_chat_shape(bench):
    response = {"id": "x", "choices": [{"message": REPLY["messages"][0]}], "usage": {}}
    example = bench.example_of(step("LLM", {"model": "m", "messages": [QUESTION]}, response))
    assert (example["input"], example["output"]) == ({"messages": [QUESTION]}, REPLY)


@pytest.mark.parametrize(
    "made",
    [
        step("LLM", {"messages": [QUESTION]}, {"data": {"outputs": [{"said": "Friday."}]}}),
        step("LLM", {"dialogue": [{"who": "me", "said": "When?"}]}, "Friday."),
        step("AGENT", "When?", {"messages": [{"sender": "bot", "body": "Friday."}]}),
        step("CHAIN", "When?", {"result": "<shop.Reply object at 0x7f3a9c>"}),
        span(
            attributes={
                "gen_ai.operation.name": "chat",
                "gen_ai.prompt": "When?",
                "gen_ai.completion": '{"result": "Friday.", "usage": 7}',
            }
        ),
    ],
)
def test_an_unknown_shape_goes_to_review(bench, made):
    example = bench.example_of(made)
    assert example["output"] == {} and example["metadata"]["unknown_shape"]
    assert "Friday." in str(given_output(example)) or "Reply" in str(given_output(example))


def test_a_question_that_the_instrumentation_lost_goes_to_review(bench):
    brief, reply = ([{"type": "text", "content": text}] for text in ("Be brief.", "Friday."))
    sent = {
        "gen_ai.operation.name": "chat",
        "gen_ai.input.messages": json.dumps(
            [{"role": "system", "parts": brief}, {"role": "user", "parts": []}]
        ),
        "gen_ai.output.messages": json.dumps([{"role": "assistant", "parts": reply}]),
    }
    example = bench.example_of(span("chat", attributes=sent))
    assert (example["output"], given_output(example)) == ({}, REPLY)
    assert example["metadata"]["review_reasons"] == ["empty_message"]


def test_an_example_of_format_1_is_found_by_todays_input():
    db = sqlite3.connect(":memory:")
    db.execute("CREATE TABLE example_revisions (key, input_hash, input, metadata)")
    db.executemany(
        "INSERT INTO example_revisions VALUES (?, 'before', ?, ?)",
        [
            (key, json.dumps(given), '{"span_kind": "AGENT"}')
            for key, given in (
                ("span-1", STATE),
                ("span-2", {"messages": [QUESTION]}),
                ("a", STATE),
            )
        ],
    )
    rehash_chat_inputs(db)
    hashes = [digest for (digest,) in db.execute("SELECT input_hash FROM example_revisions")]
    db.close()
    assert hashes == [input_hash({"messages": [QUESTION], "locale": "en"}), "before", "before"]
