"""What each built-in signal makes of spans, traces and sessions, in any order of arrival."""

import json

import pytest

from collector.signals import traces
from tests.collector.signals.conftest import Watch, model_call, on_each_store, said, turn, user
from tests.support.otlp import span

SCHEMA = {
    "type": "object",
    "properties": {"id": {"type": "string", "pattern": "^[0-9]+$"}},
    "required": ["id"],
}
TOOLS = {"tools": [{"type": "function", "function": {"name": "find", "parameters": SCHEMA}}]}
AS_JSON = {"role": "system", "content": "Reply as JSON."}


def tool(name, arguments, result="ok", **options):
    return span(name, "TOOL", {"input.value": arguments, "output.value": result}, **options)


def result(text):
    return {"role": "tool", "tool_call_id": "c0", "content": text}


@on_each_store
def test_one_cause_gives_one_signal(watch):
    marked = {"role": "assistant", "content": None, "refusal": "Nein."}
    cases = [
        ("truncated", model_call('{"a": "cut', AS_JSON, user("?"), finish="length")),
        ("truncated", model_call(None, finish="max_tokens")),
        ("truncated", model_call(said(None, ("find", '{"id')), finish="length", request=TOOLS)),
        (None, model_call("A", finish="length", request={"max_tokens": 1})),
        ("refusal", model_call(None, finish="content_filter")),
        ("refusal", model_call(marked)),
        ("refusal", model_call("I can't help with that.", AS_JSON, user("?"))),
        ("empty_answer", model_call(" \n", AS_JSON, user("?"))),
        ("empty_answer", model_call('{"answer": ""}')),
        ("empty_answer", model_call("<think>It shipped.</think>")),
        ("exception", model_call(None, error=TimeoutError("slow"))),
        (None, model_call(said(None, ("find", '{"id": "7"}')), finish="tool_calls", request=TOOLS)),
        (None, span("no content", "LLM", {"llm.output_messages.0.message.role": "assistant"})),
    ]
    assert watch.names(*(made for _, made in cases)) == [{name} - {None} for name, _ in cases]


def test_the_finish_reason_is_read_wherever_a_library_puts_it(watch):
    chat = {"gen_ai.operation.name": "chat"}
    streamed = [{"role": "assistant", "parts": [], "finish_reason": "length"}]
    cases = [
        chat | {"gen_ai.output.messages": json.dumps(streamed)},
        chat | {"anthropic.message.stop_reason": "max_tokens"},
        {
            "langfuse.observation.type": "generation",
            "langfuse.observation.metadata.finish_reason": '"length"',
        },
    ]
    assert watch.names(*(span("chat", None, sent) for sent in cases)) == [{"truncated"}] * 3


@pytest.mark.parametrize("step", [1, -1])
def test_a_call_that_two_libraries_trace_counts_once(watch, step):
    outer = model_call("It is", finish="length")
    inner = model_call("It is", finish="length", parent=outer)
    for made in (outer, inner)[::step]:
        found = watch.send(made)
    origins = {signal.span_id: signal.origin for signal in found}
    assert origins == {outer.span_id.hex(): False, inner.span_id.hex(): True}


def test_bad_tool_call(watch):
    calls = {
        "fits": ("find", '{"id": "7"}'),
        "not offered": ("search", "{}"),
        "not JSON": ("find", "{id: 7}"),
        "missing": ("find", "{}"),
        "type": ("find", '{"id": 7}'),
        "pattern": ("find", '{"id": "x"}'),
    }
    cases = {key: model_call(said(None, call), request=TOOLS) for key, call in calls.items()}
    cases["tools not recorded"] = model_call(said(None, calls["not offered"]))
    cases["in the history"] = model_call(
        "Done.", user("?"), said(None, calls["missing"]), result("ok"), request=TOOLS
    )
    for key, schema in {"unusable": {"type": 5}, "dangling": {"$ref": "#/nowhere"}}.items():
        tools = [{"type": "function", "function": {"name": "find", "parameters": schema}}]
        cases[key] = model_call(said(None, calls["missing"]), request={"tools": tools})
    assert watch.flagged("bad_tool_call", cases) == calls.keys() - {"fits"}


def test_invalid_json(watch):
    strict = {"response_format": {"type": "json_schema", "json_schema": {"schema": SCHEMA}}}
    fenced = '```json\n{"id": "7"}\n```'
    cases = {
        "fits": model_call('{"id": "7"}', request=strict),
        "misfit": model_call('{"name": "7"}', request=strict),
        "fenced against a format": model_call(fenced, request=strict),
        "fenced": model_call(fenced, AS_JSON, user("?")),
        "with prose": model_call('Sure! {"id": "7"}', AS_JSON, user("?")),
        "begun by the caller": model_call('"id": "7"}', AS_JSON, user("?"), said("{")),
        "asked in an earlier turn": model_call(
            "Hi", user("Reply as JSON."), said("{}"), user("Hi")
        ),
    }
    assert watch.flagged("invalid_json", cases) == {
        "misfit",
        "fenced against a format",
        "with prose",
    }


def test_empty_retrieval(watch):
    def retriever(**attributes):
        return span("search", "RETRIEVER", {"input.value": "returns"} | attributes)

    assert watch.names(retriever()) == [set()], "this project may never record documents"
    cases = {
        "found": retriever(**{"retrieval.documents.0.document.content": "30 days"}),
        "found, as text": retriever(**{"output.value": "30 days"}),
        "no attribute": retriever(),
        "list": retriever(**{"output.value": "[]"}),
        "object": retriever(**{"output.value": '{"documents": []}'}),
    }
    assert watch.flagged("empty_retrieval", cases) == {"no attribute", "list", "object"}


def test_a_librarys_own_status_marks_a_tool_error(watch):
    strands = span("stock", "TOOL", {"gen_ai.tool.status": "error", "output.value": "It is away"})
    claude = span(
        "claude_code.tool.execution", None, {"success": False, "error": "Exit code 1"}, at=1
    )
    found = [(signal.name, signal.evidence) for signal in watch.send(strands, claude)]
    assert found == [("tool_error", "It is away"), ("tool_error", "Exit code 1")]


def test_a_tool_error_counts_once_whatever_repeats_it(watch):
    asked = [user("?"), said(None, ("find", "{}")), result("Error: no stock")]
    root = turn("?")
    next_call = model_call("Sorry.", *asked, parent=root, at=2)
    later_call = model_call("Yes.", *asked, said("Sorry."), user("Really?"))
    assert watch.names(root, next_call, later_call) == [set(), {"tool_error"}, set()]
    ran = tool("find", "{}", "Error: no stock", parent=root, at=1)
    assert [signal.span_id for signal in watch.send(ran)] == [ran.span_id.hex()]


@pytest.mark.parametrize(
    ("calls", "place"),
    [
        (["a 1", "a 1"], None),
        (["a 1", "a 2", "a 3"], None),
        (["a 1"] * 5, 2),
        (["a 1", "b 1"] * 3, 5),
        (["test 1", "edit 1", "test 1", "edit 2", "test 1"], None),
        (["poll 1 waiting", "poll 1 waiting", "poll 1 done"], None),
        (["poll 1 waiting"] * 3, 2),
    ],
)
def test_tool_loop_as_the_trace_grows(watch, calls, place):
    root = turn("?")
    spans = [tool(*call.split(), parent=root, at=at) for at, call in enumerate(calls)]
    for made in (*spans, root):
        found = watch.send(made)
    expected = [] if place is None else [("tool_loop", spans[place].span_id.hex())]
    assert [(signal.name, signal.span_id) for signal in found] == expected


def test_a_loop_shows_in_model_calls_alone(watch):
    call = said(None, ("find", json.dumps({"id": "7"})))
    spans = [
        model_call(call, user("?"), *[call, result("ok")] * done, at=done) for done in range(4)
    ]
    assert watch.names(*spans) == [set(), set(), {"tool_loop"}, set()]


@on_each_store
def test_turns_are_linked_in_any_order_of_arrival(watch):
    for number, order in enumerate([(0, 1, 2), (2, 1, 0), (0, 2, 1)]):
        own = Watch(watch.store, f"{watch.project}-{number}")
        asked = ("Where is order 5?", "Where is order 5?", "You are useless")
        turns = [turn(text, session="s", at=20 * place) for place, text in enumerate(asked)]
        for place in order:
            found = own.send(turns[place])
        ids = [made.span_id.hex() for made in turns]
        assert [(signal.name, signal.span_id, signal.related_span_id) for signal in found] == [
            ("repeated_question", ids[1], ids[0]),
            ("frustration", ids[2], ids[1]),
        ]


def test_turns_are_linked_across_the_groups_of_a_large_step(watch, monkeypatch):
    monkeypatch.setattr(traces, "_GROUP_SPANS", 1)
    turns = [turn("Where is order 5?", session="s", at=20 * place) for place in range(3)]
    ids = [made.span_id.hex() for made in turns]
    found = watch.send(*turns[::-1])
    assert [(signal.span_id, signal.related_span_id) for signal in found] == [
        (ids[1], ids[0]),
        (ids[2], ids[1]),
    ]


def test_lone_model_calls_are_judged_on_their_own_turn(watch):
    session, angry = {"extra": {"session.id": "s"}}, user("This is ridiculous")
    history = [user("Where is it?"), said("Soon."), angry]
    spans = [
        model_call(said(None, ("find", "{}")), *history, **session),
        model_call("Friday.", *history, said(None, ("find", "{}")), result("ok"), at=5, **session),
        model_call("Bye.", *history, said("Friday."), user("Thanks"), at=10, **session),
        model_call("Soon.", user("Where is it?"), said("Soon."), user("Where is it?")),
    ]
    assert watch.names(*spans) == [{"frustration"}, set(), set(), {"repeated_question"}]


def test_a_long_history_hides_neither_the_instructions_nor_the_turn(watch):
    history = [message for n in range(40) for message in (user(f"Order {n}?"), said("{}"))]
    made = model_call("Soon.", AS_JSON, *history, user("Order 39?"))
    assert watch.names(made) == [{"invalid_json", "repeated_question"}]


def test_a_root_has_its_answers_signal_until_a_call_beneath_shows_it(watch):
    root, silent = turn("?", "I can't help with that."), turn("?", "")
    assert watch.names(root, silent) == [{"refusal"}, {"empty_answer"}]
    call = model_call("I can't help with that.", parent=root)
    assert [s.span_id for s in watch.send(call) if s.name == "refusal"] == [call.span_id.hex()]


@on_each_store
def test_bad_feedback_follows_the_annotation(watch):
    first, last = turn("a", session="s"), turn("b", session="s", at=9)
    ids = first.span_id.hex(), last.span_id.hex()
    watch.send(first, last)
    assert watch.annotate("span", ids[0], "toxicity", score=0.01, annotator_kind="LLM") == []
    [found] = watch.annotate("trace", first.trace_id.hex(), "thumbs", label="Thumbs down")
    assert (found.span_id, found.evidence) == (ids[0], "thumbs on the trace: Thumbs down")
    assert watch.annotate("trace", first.trace_id.hex(), "thumbs", label="thumbs_up") == []
    assert [s.span_id for s in watch.annotate("session", "s", "stars", score=1)] == [ids[1]]
