"""Which examples need review, when they are promoted and afterwards."""

import time

import pytest

from tests.curation.promotion.conftest import ticket
from tests.support.otlp import span

KEY = "sk-proj-" + "a1B2" * 10


def reasons(result):
    return {e["input"]["input"]: e["metadata"].get("review_reasons") for e in result["examples"]}


def test_an_output_that_is_missing_or_masked_needs_review(bench):
    outputs = {"fine": "Yes", "masked": f"Use {KEY}", f"asks with {KEY}": "No"}
    made = [span("a", "AGENT", {"input.value": q, "output.value": a}) for q, a in outputs.items()]
    bench.send(*made, span("a", "AGENT", {"input.value": "missing"}))
    result = bench.promote()
    doubted = {question: why for question, why in reasons(result).items() if why}
    assert doubted == {"masked": ["masked_output"], "missing": ["no_output"]}
    assert (result["needs_review"], result["unreviewed"]) == (2, 2)
    assert KEY not in str(bench.examples())
    assert bench.promote(f"{bench.name}-2", review="none")["unreviewed"] == 4


def test_a_failure_beneath_a_span_counts_and_one_beside_it_does_not(bench):
    root = ticket("root")
    inner, beside = ticket("inner", parent=root, at=1), ticket("beside", parent=root, at=2)
    orphan = span("tool", parent=span(parent=root), at=3, error="its parent never came")
    bench.send(root, inner, beside, span("tool", parent=inner, at=1, error="boom"), orphan)
    result = bench.promote(where="name == 'triage'")
    assert reasons(result) == {"root": ["signal"], "inner": ["signal"], "beside": None}
    metadata = result["examples"][0]["metadata"]
    assert (metadata["signals"], metadata["cause"]["error"]["message"]) == (["exception"], "boom")


@pytest.mark.parametrize("root", [False, True])
def test_a_filter_on_an_annotation_not_known_to_be_good_sends_to_review(bench, root):
    verdicts = {"odd": {"label": "off-brand"}, "high": {"score": 0.9}, "good": {"label": "good"}}
    for question, verdict in verdicts.items():
        top = ticket(question)
        judged = span(parent=top) if root else top
        bench.send(top, judged)
        bench.annotate(judged, "tone", **verdict)
    result = bench.promote(where="annotations['tone'] is not None", root=root)
    assert reasons(result) == {"odd": ["annotation"], "high": ["annotation"], "good": None}
    assert bench.promote(f"{bench.name}-all", root=root)["needs_review"] == 0


def test_a_sample_takes_from_every_failure_group_and_says_so(bench):
    common = [ticket(f"slow {n}", error=TimeoutError(f"after {n} ms")) for n in range(30)]
    root = ticket("deep")
    bench.send(*common, ticket("fine"), root, span("find", parent=root, error=KeyError("sku")))
    groups = bench.promote(sample=3, root=True)["groups"]
    assert sorted((group["available"], group["sampled"]) for group in groups) == [
        (1, 1),
        (1, 1),
        (30, 1),
    ]
    assert "find: KeyError: 'sku'" in [group["name"] for group in groups]


def model_call(question, answer, finish_reason, **options):
    attributes = {
        "llm.input_messages.0.message.role": "user",
        "llm.input_messages.0.message.content": question,
        "llm.output_messages.0.message.role": "assistant",
        "llm.output_messages.0.message.content": answer,
        "llm.finish_reason": finish_reason,
    }
    return span("chat", "LLM", attributes, **options)


def test_the_gate_passes_a_fix_for_answers_that_were_cut_off(bench, phoenix):
    cut, whole = "The answer is", "The answer is 42."
    bench.send(*(model_call(f"Question {n}", cut, "length", at=n) for n in range(8)))
    result = bench.promote(where="llm.finish_reason == 'length'")
    assert (result["needs_review"], result["unreviewed"]) == (8, 0)
    examples = bench.examples()
    assert [(e["output"], e["metadata"]["signals"]) for e in examples] == [({}, ["truncated"])] * 8
    assert bench.examples(split="reviewed") == []

    def reply(text):
        return {"messages": [{"role": "assistant", "content": text}]}

    def run(text):
        return phoenix.experiments.run_experiment(
            dataset=phoenix.datasets.get_dataset(dataset=bench.name),
            task=lambda input: reply(text),
            evaluators={"same": lambda output, expected: output == expected},
            print_summary=False,
        )["experiment_id"]

    def passes(before, after):
        return bench.client.experiments.compare(before, after, fail_on_regression=True)["passed"]

    assert passes(run(cut), run(whole))
    ids = [example["id"] for example in examples]
    bench.client.datasets.review(bench.name, "correct", *ids, output=reply(whole))
    broken, fixed = run(cut), run(whole)
    assert (passes(broken, fixed), passes(fixed, broken)) == (True, False)


def test_a_dismissed_signal_sends_nothing_to_review(bench):
    bench.send(made := model_call("Name one", "Paris", "length"))
    ids = {"trace_id": made.trace_id.hex(), "span_id": made.span_id.hex()}
    bench.server.http.get(
        "/v1/span_signals", params={"project": bench.name, "trace_id": ids["trace_id"]}
    )
    dismissal = {**ids, "name": "truncated", "dismissed": True}
    address = f"/v1/span_signals/dismiss?project={bench.name}"
    bench.server.http.post(address, json=dismissal).raise_for_status()
    assert bench.promote()["unreviewed"] == 1


def test_a_later_signal_sends_back_only_what_nobody_has_reviewed(bench):
    spans = {
        name: ticket(name, at=n)
        for n, name in enumerate(["accepted", "edited", "fine", "disliked", "root"])
    }
    inner = ticket("inner", parent=(outer := span(at=8)), at=9)
    bench.send(*spans.values(), outer, inner)
    promoted = bench.promote()
    ids = {example["input"]["input"]: example["id"] for example in promoted["examples"]}
    bench.client.datasets.review(bench.name, "accept", ids["accepted"])
    bench.client.datasets.edit(bench.name, ids["edited"], output={"output": "mine"})

    for name in ("accepted", "edited", "disliked"):
        bench.annotate(spans[name], "feedback", label="thumbs_down")
    bench.annotate(inner, "feedback", target="trace", label="bad")
    bench.send(span("tool", parent=spans["root"], at=5, error="late"))
    deadline = time.monotonic() + 60
    while len(waiting := bench.examples(review="needs_review")) < 3:
        assert time.monotonic() < deadline
        time.sleep(0.05)

    found = {e["input"]["input"]: (e["output"], e["metadata"]["signals"]) for e in waiting[:2]}
    assert found == {"disliked": ({}, ["bad_feedback"]), "root": ({}, ["exception"])}
    assert waiting[0]["metadata"]["observed_output"] == {"output": "reply"}
    assert len(bench.examples(version_id=promoted["version_id"], split="reviewed")) == 6


def conversation_turn(question, session, at, answer="reply"):
    attributes = {"input.value": question, "output.value": answer, "session.id": session}
    return span("triage", "AGENT", attributes, at=at)


def test_the_answer_before_a_repeat_or_a_complaint_needs_review(bench):
    follow_ups = {"Where is 1?": "Where is 1?", "Where is 2?": "You are useless", "3?": "Thanks"}
    firsts = [conversation_turn(first, first, 0) for first in follow_ups]
    seconds = [conversation_turn(second, first, 9) for first, second in follow_ups.items()]
    beneath = ticket("beneath", parent=firsts[0])
    bench.send(*firsts, beneath, *seconds)
    result = bench.promote(span_ids=[made.span_id.hex() for made in (*firsts, beneath)])
    assert (result["needs_review"], result["unreviewed"]) == (3, 1)
    assert {
        e["input"]["input"]: (e["output"], e["metadata"].get("next_turn_signals"))
        for e in bench.examples()
    } == {
        "Where is 1?": ({}, ["repeated_question"]),
        "beneath": ({}, ["repeated_question"]),
        "Where is 2?": ({}, ["frustration"]),
        "3?": ({"output": "reply"}, None),
    }


def sent_back(bench):
    deadline = time.monotonic() + 60
    while not (waiting := bench.examples(review="needs_review")):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return waiting


def test_a_complaint_after_the_promotion_sends_the_answer_back(bench):
    bench.send(conversation_turn("Where is 1?", "chat", 0))
    assert bench.promote()["unreviewed"] == 1
    bench.send(conversation_turn("You are useless", "chat", 9))
    [example] = sent_back(bench)
    assert (example["output"], example["metadata"]["next_turn_signals"]) == ({}, ["frustration"])
    assert "flagged_duplicate" not in example["metadata"]


def test_of_a_repeated_question_the_reviewer_sees_the_first_answer(bench):
    bench.send(*(conversation_turn("Where is 1?", "chat", *own) for own in ((0, "bad"), (9, "ok"))))
    bench.promote()
    [example] = bench.examples()
    assert example["metadata"]["observed_output"] == {"output": "bad"}


def test_a_duplicates_late_signal_is_not_pinned_on_another_answer(bench, server):
    bad = conversation_turn("Where is 1?", "sad", 5, "bad")
    bench.send(conversation_turn("Where is 1?", "happy", 0, "good"), bad)
    assert bench.promote()["unreviewed"] == 1
    bench.send(conversation_turn("You are useless", "sad", 9))
    [example] = sent_back(bench)
    assert example["metadata"]["flagged_duplicate"] == bad.span_id.hex()
    page = server.http.get(f"/datasets/{bench.name}/review").text
    assert f'href="/spans/{bad.span_id.hex()}">another span' in page

    bench.promote(where="'Where' in input.value")
    [metadata] = (example["metadata"] for example in bench.examples())
    outputs = metadata["observed_output"], metadata["earlier_output"]
    assert outputs == ({"output": "bad"}, {"output": "good"})
    assert "flagged_duplicate" not in metadata


def test_enabling_a_signal_sends_its_examples_back(bench, client):
    bench.send(*(conversation_turn(*own) for own in (("1?", "a", 0), ("You are useless", "a", 9))))
    client.signals.disable(bench.name, "frustration")
    assert bench.promote()["unreviewed"] == 2
    client.signals.enable(bench.name, "frustration")
    assert len(bench.examples(review="needs_review")) == 2
