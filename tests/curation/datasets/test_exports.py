"""Fine-tuning files, and the test cases of other tools."""

import io
import json

import pytest

SCHEMA = {"type": "object", "properties": {"n": {"type": "integer"}}}
TOOLS = [{"type": "function", "function": {"name": "find", "parameters": SCHEMA}}]


def said(role, content):
    return {"role": role, "content": content}


def called(call_id):
    call = {"id": call_id, "type": "function", "function": {"name": "find", "arguments": '{"n":1}'}}
    return {"role": "assistant", "tool_calls": [call]}


def result(call_id):
    return said("tool", "found") | {"tool_call_id": call_id}


AGENT = {
    "id": "agent",
    "input": {"messages": [said("user", "Hi"), called("c1"), result("c1")], "tools": TOOLS},
    "output": {"messages": [called("c2")]},
}
LABEL = {"id": "label", "input": {"q": "Zip?"}, "output": {"a": "007"}, "splits": ["test"]}


@pytest.fixture
def exported(client, name):
    def records(kind, *examples, **selection):
        if examples:
            client.datasets.add(name, examples)
        client.datasets.export(name, out := io.BytesIO(), kind, **selection)
        if kind in ("promptfoo", "deepeval"):
            return json.loads(out.getvalue())
        return [json.loads(line) for line in out.getvalue().splitlines()]

    return records


def test_fine_tuning_teaches_only_the_first_choice_of_the_last_turn(exported):
    history = [said("developer", "Be brief."), said("human", "Hi"), said("model", "Hello")]
    example = {
        "input": {"messages": [*history, said("ai", ""), said("customer", "When?")]},
        "output": {"messages": [said("ai", "Friday."), said("ai", "Monday.")]},
    }
    assert exported("openai", example)[0]["messages"] == [
        said("system", "Be brief."),
        said("user", "Hi"),
        said("assistant", "Hello") | {"weight": 0},
        said("user", "When?"),
        said("assistant", "Friday."),
    ]


@pytest.mark.parametrize("call_id", [None, "x" * 41])
def test_another_providers_tools_and_calls_become_openais(exported, call_id):
    use = {"type": "tool_use", "id": call_id, "name": "find", "input": {"n": 1}}
    answer = {"type": "tool_result", "tool_use_id": call_id, "content": "found"}
    input = {
        "messages": [said("user", "Hi"), said("assistant", [use]), said("user", [answer])],
        "tools": [{"name": "find", "input_schema": SCHEMA}, {"type": "web_search"}],
    }
    [line] = exported("openai", {"input": input, "output": {"a": "Done"}})
    given = line["messages"][1]["tool_calls"][0]["id"]
    assert given.startswith("call_")
    assert line["messages"][1:3] == [called(given) | {"weight": 0}, result(given)]
    assert line["tools"] == TOOLS


def test_a_trajectory_is_taught_with_its_recorded_results(exported):
    step = {"name": "find", "arguments": {"n": 1}}
    example = {
        "input": {"question": "Hi"},
        "output": {"tool_calls": [step], "answer": "Done"},
        "metadata": {"tool_results": [step | {"result": "found"}], "tools": TOOLS},
    }
    steps = [called("call_step_1"), result("call_step_1"), said("assistant", "Done")]
    assert exported("openai", example) == [
        {"messages": [said("user", "Hi"), *steps], "tools": TOOLS}
    ]


@pytest.mark.parametrize("kind", ["openai", "promptfoo", "inspect", "deepeval"])
def test_rejected_examples_are_never_written(client, name, exported, kind):
    assert len(exported(kind, LABEL)) == 1
    client.datasets.review(name, "reject", "label")
    assert exported(kind, review="rejected") == exported(kind) == []
    assert client.datasets.export(name, io.BytesIO(), kind, review="rejected")["rejected"] == 1


def test_promptfoo_gets_text_that_it_cannot_run(exported):
    odd = {"input": {"a": "file://run.py", "b": "{{ 6 * 7 }}"}, "output": {"a": "{% x %}"}}
    label, agent, quoted = exported("promptfoo", LABEL, AGENT, odd)
    assert (label["vars"], label["assert"]) == ({"q": "Zip?"}, [{"type": "equals", "value": "007"}])
    assert agent["assert"] == [{"type": "tool-call-f1", "value": ["find"]}]
    assert agent["options"] == {"disableVarExpansion": True}
    assert quoted["vars"] == {"a": '{{ "" }}file://run.py', "b": '{{ "{" }}{ 6 * 7 }}'}
    assert quoted["assert"][0]["value"] == '{{ "{" }}% x %}'


def test_inspect_gets_samples_in_its_own_message_shape(exported):
    label, agent = exported("inspect", LABEL, AGENT)
    assert label == {
        "id": "label",
        "input": "Zip?",
        "target": "007",
        "metadata": {"splits": ["test"]},
    }
    call = {"id": "c1", "function": "find", "arguments": {"n": 1}}
    assert agent["input"][1:] == [
        said("assistant", "") | {"tool_calls": [call]},
        result("c1") | {"function": "find"},
    ]


def test_deepeval_gets_goldens(exported):
    label, agent = exported("deepeval", LABEL, AGENT)
    assert (label["name"], label["input"], label["expected_output"]) == ("label", "Zip?", "007")
    assert agent["expected_tools"] == [{"name": "find", "input_parameters": {"n": 1}}]
    assert (agent["input"], len(agent["additional_metadata"]["messages"])) == ("Hi", 3)
