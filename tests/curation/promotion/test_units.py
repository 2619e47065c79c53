"""Trajectories and whole conversations as examples."""

import json

from tests.support.otlp import span


def flat(prefix, messages):
    attributes = {}
    for n, (role, content, *more) in enumerate(messages):
        at = f"llm.{prefix}_messages.{n}.message"
        attributes |= {f"{at}.role": role, f"{at}.content": content}
        if role == "tool":
            attributes[f"{at}.tool_call_id"] = more.pop()
        for m, (call_id, name, arguments) in enumerate(more):
            call = f"{at}.tool_calls.{m}.tool_call"
            attributes |= {f"{call}.id": call_id, f"{call}.function.name": name}
            attributes[f"{call}.function.arguments"] = json.dumps(arguments)
    return attributes


def model_call(root, at, given, reply):
    return span("chat", "LLM", flat("input", given) | flat("output", [reply]), parent=root, at=at)


def tool(root, at, name, arguments, result, **options):
    attributes = {"input.value": json.dumps(arguments), "output.value": json.dumps(result)}
    return span(name, "TOOL", attributes, parent=root, at=at, **options)


def turn(session, at, question, answer, **options):
    attributes = {"input.value": question, "output.value": answer}
    return span(
        "agent",
        "AGENT",
        attributes | ({"session.id": session} if session else {}),
        at=at,
        **options,
    )


def said(example):
    return [m["content"] for part in ("input", "output") for m in example[part].get("messages", ())]


def test_a_trajectory_has_each_call_once_whether_asked_for_traced_or_both(bench):
    root = turn(None, 0, "Yes, cancel it", "Cancelled.")
    history = [("user", "About order 7"), ("assistant", "Cancel it?"), ("user", "Yes, cancel it")]
    asking = ("assistant", "", ("a", "get_order", {"id": 7}), ("b", "untraced", {}))
    results = [("tool", '{"state": "open"}', "a"), ("tool", "fine", "b")]
    bench.send(
        tool(root, 4, "cancel", {"id": 7}, {"ok": True}),
        root,
        model_call(root, 1, history, asking),
        tool(root, 2, "get_order", {"id": 7}, {"wrapped": "..."}),
        model_call(root, 3, [*history, asking, *results], ("assistant", "Cancelled.")),
    )
    assert bench.counts(unit="trajectory") == {"added": 1, "duplicate": 4}
    [example] = bench.examples()
    calls = [("get_order", {"id": 7}), ("untraced", {}), ("cancel", {"id": 7})]
    assert example["output"] == {
        "tool_calls": [{"name": name, "arguments": arguments} for name, arguments in calls],
        "answer": "Cancelled.",
    }
    recorded = [item["result"] for item in example["metadata"]["tool_results"]]
    assert recorded == [{"state": "open"}, "fine", {"ok": True}]
    assert [message["content"] for message in example["input"]["messages"]] == [
        m[1] for m in history
    ]
    assert bench.counts(unit="trajectory") == {"already_present": 5}
    assert bench.counts(where="parent_id is None") == {"added": 1}


def test_a_failed_trajectory_is_reviewed_and_its_results_are_masked(bench):
    root, key = turn(None, 0, "Sign me in", "Sorry."), "sk-proj-" + "a1B2" * 10
    bench.send(root, tool(root, 1, "sign_in", {}, {"token": key}, error=KeyError("user")))
    [example] = bench.promote(unit="trajectory", where="status_code == 'ERROR'")["examples"]
    assert example["metadata"]["tool_results"][0]["error"]["type"] == "KeyError"
    assert key not in json.dumps(example)
    bench.client.datasets.review(bench.name, "accept", example["id"])
    assert bench.examples()[0]["output"]["tool_calls"] == [{"name": "sign_in", "arguments": {}}]


def test_a_trajectory_takes_its_late_calls_until_someone_labels_it(bench):
    def names():
        [example] = bench.examples()
        calls, results = example["output"]["tool_calls"], example["metadata"]["tool_results"]
        assert len(calls) == len(results)
        return [call["name"] for call in calls]

    root, twin = turn(None, 0, "Book it", "Done."), turn(None, 10, "Book it", "Done.")
    bench.send(root, twin, tool(root, 1, "find", {}, "found"))
    bench.promote(unit="trajectory")
    bench.send(tool(root, 2, "book", {}, "ok"), tool(twin, 11, "other", {}, "ok"))
    assert bench.promote(unit="trajectory")["updated"] == 1
    assert names() == ["find", "book"]
    assert bench.promote(unit="trajectory")["updated"] == 0

    bench.send(tool(root, 3, "pay", {}, "no", error="declined"))
    bench.promote(unit="trajectory")
    [example] = bench.examples()
    assert (example["review"], example["output"]) == ("needs_review", {})
    bench.client.datasets.review(bench.name, "accept", example["id"])
    bench.send(tool(root, 4, "mail", {}, "ok"))
    bench.promote(unit="trajectory")
    assert names() == ["find", "book", "pay"]


def test_a_rule_cuts_a_conversation_at_a_turn_that_is_marked_bad_later(bench):
    turns = [turn("s", n, f"Question {'abc'[n]}", f"Answer {'abc'[n]}") for n in range(3)]
    bench.send(*turns)
    rules = bench.client.rules
    rules.create(bench.name, bench.name, project=bench.name, unit="session", backfill=True)
    rules.wait(bench.name)
    where = "input.value == 'Question b'"
    bench.client.spans.annotate_where(bench.name, where, "user_feedback", label="thumbs_down")
    bench.client.spans.count(bench.name, "'bad_feedback' in signals")
    rules.wait(bench.name)
    rules.delete(bench.name)
    [example] = bench.examples()
    assert said(example) == ["Question a", "Answer a", "Question b"]
    assert example["metadata"]["observed_output"]["messages"][0]["content"] == "Answer b"


def test_a_conversation_is_cut_at_its_first_failure_and_links_every_turn(bench):
    turns = [
        turn("s", 10 * n, q, a)
        for n, (q, a) in enumerate([("Hi", "Hello"), ("Bill?", "Oops"), ("Bye", "Bye")])
    ]
    failed = span(parent=turns[1], at=11, error="boom")
    bench.send(*turns, failed, turn("t", 0, "Hi", "Hello"), turn(None, 50, "Alone", "Yes"))
    result = bench.promote(unit="session")
    assert (result["added"], result["duplicate"], len(result["warnings"])) == (3, 3, 1)

    [cut] = [e for e in bench.examples() if e["metadata"]["session_id"] == "s"]
    assert (said(cut), cut["review"], cut["span_count"]) == (
        ["Hi", "Hello", "Bill?"],
        "needs_review",
        3,
    )
    assert cut["metadata"]["observed_output"] == {
        "messages": [{"role": "assistant", "content": "Oops"}]
    }
    assert bench.counts(unit="session") == {"already_present": 6}

    bench.client.admin.erase(bench.name, "input.value == 'Bye'", confirm=True)
    assert len(bench.examples()) == 2


def test_a_conversation_that_goes_on_grows_until_someone_labels_it(bench):
    bench.send(turn("s", 0, "Hi", "Hello"))
    bench.client.rules.create(
        bench.name, bench.name, project=bench.name, unit="session", backfill=True
    )
    bench.client.rules.wait(bench.name)
    bench.send(turn("s", 1, "Bill?", "Paid"))
    bench.client.rules.wait(bench.name)
    bench.client.rules.delete(bench.name)
    [example] = bench.examples()
    assert said(example) == ["Hi", "Hello", "Bill?", "Paid"]

    bench.client.datasets.review(bench.name, "accept", example["id"])
    bench.send(turn("s", 2, "Thanks", "Welcome"))
    assert bench.counts(unit="session") == {"already_present": 3}
    [example] = bench.examples()
    assert (said(example), example["span_count"]) == (["Hi", "Hello", "Bill?", "Paid"], 3)


def test_a_root_without_content_takes_the_turn_from_beneath_it(bench):
    root = span("invocation")
    bench.send(root, model_call(root, 1, [("user", "In stock?")], ("assistant", "Yes")))
    [example] = bench.promote(root=True)["examples"]
    assert said(example) == ["In stock?", "Yes"]
