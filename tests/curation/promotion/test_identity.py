"""Which spans make the same example, and what a duplicate brings to it."""

import os

import pytest

from curation.datasets.identity import near_hash
from tests.curation.promotion.conftest import ticket
from tests.support.otlp import span

CORRECTION = {"queue": "annotations['correction'].label"}


def answered(question, answer, **options):
    return span("triage", "AGENT", {"input.value": question, "output.value": answer}, **options)


def tool(name, span_name=None, **options):
    attributes = {"tool.name": name, "input.value": '{"order_id": 7}', "output.value": "done"}
    return span(span_name or name, "TOOL", attributes, **options)


@pytest.mark.parametrize("span_name", [None, "running tool"])
def test_different_tools_with_one_input_are_different_examples(bench, span_name):
    bench.send(tool("get_order", span_name), tool("cancel_order", span_name, at=1, error="no"))
    assert bench.counts() == {"added": 2}
    bench.send(tool("refund_order", span_name, at=2), tool("get_order", span_name, at=3))
    assert bench.counts() == {"added": 1, "duplicate": 1, "already_present": 2}
    assert [example["review"] for example in bench.examples()] == [None, "needs_review", None]


def test_indentation_tells_inputs_apart_and_other_whitespace_does_not(bench):
    nested, flat = "if a:\n    b()\n    c()", "if a:\n    b()\nc()"
    bench.send(ticket(nested), ticket(flat, at=1))
    assert bench.counts(splits={"a": 0.5, "b": 0.5}) == {"added": 2}
    bench.send(ticket("if  a: \r\n    b()\r\n\r\nc()\n", at=2), ticket("if a:\n\tb()\nc()", at=3))
    assert bench.counts() == {"added": 1, "duplicate": 1, "already_present": 2}
    first, second, _ = bench.examples()
    assert (first["splits"], second["span_count"]) == (second["splits"], 2)


@pytest.mark.parametrize("promoted_before", ["neither", "the first", "both"])
def test_a_duplicate_brings_its_feedback(bench, promoted_before):
    good, bad = answered("q", "one"), answered("q", "two", at=1)
    bench.send(good, bad)
    if promoted_before != "neither":
        early = [good] if promoted_before == "the first" else [good, bad]
        assert bench.promote(span_ids=[made.span_id.hex() for made in early])["unreviewed"] == 1
    bench.annotate(bad, "correction", label="billing")
    result = bench.promote()

    [example] = bench.examples()
    assert (example["review"], example["output"], example["span_count"]) == ("needs_review", {}, 2)
    assert example["metadata"]["annotations"]["correction"][0]["label"] == "billing"
    assert example["metadata"]["observed_output"] == {"output": "two"}
    assert bench.promote()["version_id"] == bench.promote()["version_id"]
    assert result["unreviewed"] == 0


def test_a_duplicate_or_a_later_annotation_brings_the_expected_output(bench):
    first, second, alone = ticket("q"), ticket("q", at=1), ticket("other", at=2)
    bench.send(first, second, alone)
    bench.annotate(second, "correction", label="billing")
    bench.promote(output=CORRECTION)
    bench.annotate(alone, "correction", label="sales")
    assert bench.promote(output=CORRECTION)["updated"] == 1
    found = [(example["output"], example["review"]) for example in bench.examples()]
    assert found == [({"queue": "billing"}, None), ({"queue": "sales"}, None)]


@pytest.mark.parametrize("label", ["edited", "accepted", "uploaded"])
def test_a_duplicates_failure_never_overwrites_a_label(bench, phoenix, label):
    bench.send(ticket("q"))
    if label == "uploaded":
        phoenix.datasets.create_dataset(
            name=bench.name, inputs=[{"input": "q"}], outputs=[{"a": 1}]
        )
    bench.promote()
    [before] = bench.examples()
    if label == "edited":
        bench.client.datasets.edit(bench.name, before["id"], output={"a": 1})
    elif label == "accepted":
        bench.client.datasets.review(bench.name, "accept", before["id"])
    [before] = bench.examples()

    bench.send(ticket("q", at=1, error=KeyError("sku")))
    assert bench.promote()["sent_to_review"] == 0
    [after] = bench.examples()
    assert (after["output"], after["review"]) == (before["output"], before["review"])
    assert after["metadata"]["error"]["type"] == "KeyError"


def test_examples_that_a_replacing_upload_removed_come_back_with_their_labels(bench, phoenix):
    bench.send(ticket("kept", error="boom"), ticket("deleted", at=1))
    kept, deleted = bench.promote()["examples"]
    bench.client.datasets.review(bench.name, "correct", kept["id"], output={"a": "right"})
    bench.client.datasets.remove(bench.name, deleted["id"])
    phoenix.datasets.create_dataset(name=bench.name, inputs=[{"q": "new"}], outputs=[{}])
    assert len(bench.examples()) == 1

    assert bench.counts() == {"added": 1, "removed": 1}
    back = bench.examples()[0]
    assert (back["id"], back["output"], back["review"]) == (kept["id"], {"a": "right"}, "corrected")


def test_spans_that_share_their_ids_are_told_apart(bench):
    ids, child = {"trace_id": os.urandom(16), "span_id": os.urandom(8)}, os.urandom(8)
    roots = [ticket(f"user {name}", at=10 * n, **ids) for n, name in enumerate("abc")]
    bench.send(roots[0])
    bench.promote()
    bench.send(*roots[1:], span(parent=roots[1], at=11, error="boom", span_id=child))

    where = f"parent_id is None and not in_dataset({bench.name!r})"
    assert bench.counts(where=where) == {"added": 2}
    assert bench.counts(root=True) == {"already_present": 4}
    examples = bench.examples()
    assert [example["review"] for example in examples] == [None, "needs_review", None]
    assert len({example["id"] for example in examples}) == 3


def test_near_duplicates_merge_unless_their_words_or_failures_differ(bench):
    texts = [
        "Cancel order 5",
        "cancel ORDER #A-1,200.",
        "Do not cancel order 5",
        "取消订单5",
        "查询订单5",
    ]
    bench.send(*(ticket(text, at=n) for n, text in enumerate(texts)))
    assert bench.counts(dataset=f"{bench.name}-exact") == {"added": 5}
    bench.promote(where="input.value == 'Cancel order 5'")
    assert bench.counts(dedupe="near") == {"added": 3, "duplicate": 1, "already_present": 1}

    errors = [TimeoutError("after 5 ms"), TimeoutError("after 9 ms"), KeyError("sku")]
    bench.send(*(ticket(f"Cancel order {n}", error=e, at=9 + n) for n, e in enumerate(errors)))
    bench.send(ticket("Cancel order 0", error=OSError("disk"), at=20))
    assert bench.counts(dedupe="near") == {"added": 3, "duplicate": 1, "already_present": 5}
    assert bench.counts(dedupe="near") == {"already_present": 9}


@pytest.mark.parametrize(
    ("one", "other", "is_near"),
    [
        ("I am mia_li_3668, mia.li+a@example.com", "i am omar_r_12 omar@example.org", True),
        ("Refund $5.00 for 550e8400-e29b-41d4-abcd", "refund $1,200 for 123e4567-e89b-12d3", True),
        ("Order 5.Cancel it", "Order 5.Refund it", False),
        ("Book non-refundable-2024", "Book fully-refundable-2024", False),
        ("Run cancel_order_5", "Run refund_order_5", False),
        ({"tool_id": "cancel"}, {"tool_id": "refund"}, False),
        ({"booking_id": "ZFAYBQ"}, {"booking_id": "K1NW8N"}, True),
        ("A 5-star hotel", "A 5-room hotel", False),
        ("Turn on 2FA", "Turn on IPv6", False),
        ("x: 1\n  y: 2", "x: 1\ny: 2", False),
        ("Hello,\nmy order 5", "hello my order 6", True),
        ("Explain C#", "Explain C", False),
        ("Is x != 1", "Is x = 1", False),
        ("What is 2+2", "What is 2*2", False),
        ("What is 6 / 2", "What is 6 * 2", False),
        ("What is 6 * 2", "what is 70*3?", True),
    ],
)
def test_only_ids_numbers_case_and_punctuation_make_inputs_near(one, other, is_near):
    assert (near_hash(one) == near_hash(other)) == is_near


def test_a_sample_prefers_inputs_that_are_not_near_each_other(bench):
    others = {"Where is my parcel?", "I want a refund"}
    bench.send(*(ticket(f"Cancel order {n}") for n in range(40)), *map(ticket, others))
    result = bench.promote(sample=3)
    assert others < {example["input"]["input"] for example in result["examples"]}
    assert result["groups"] == [{"name": "triage: no signal", "available": 42, "sampled": 3}]


def test_near_duplicates_whose_tools_failed_differently_stay_apart(bench):
    for n, status in enumerate([401, 404, 404]):
        root = ticket(f"Cancel order {n}", at=n)
        result = {"output.value": f'{{"error": "HTTP {status} for order {1000 + n}"}}'}
        bench.send(root, span("cancel", "TOOL", result, parent=root, at=n))
    counts = bench.counts(where="'tool_error' in signals", root=True, dedupe="near")
    assert counts == {"added": 2, "duplicate": 1}
