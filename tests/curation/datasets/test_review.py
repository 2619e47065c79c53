"""Promoted examples: how they enter a dataset, and what people then do with them."""

import io
import json

import pytest

from collector.errors import ConflictError, InvalidInputError
from curation.datasets.admission import Candidate
from curation.datasets.content import input_hash, new_content
from curation.datasets.examples import EVERYTHING, ExampleSelection
from curation.datasets.exports.writing import export
from curation.datasets.files.rows import rows_from_lists
from curation.datasets.model import OBSERVED_OUTPUT, Link
from curation.review.queue import Seat


def failed(text, span):
    observed = {OBSERVED_OUTPUT: {"a": f"saw {text}"}}
    content = new_content({"q": text}, {}, observed, key=text, review="needs_review", splits=["s"])
    return Candidate(content, Link(f"{span:016x}", f"{span:032x}", "shop"))


@pytest.fixture
def queue(datasets, name):
    """The id of a dataset whose examples a, b and c, from spans 0, 1 and 2, need review."""
    return datasets.add(name, [failed(text, i) for i, text in enumerate("abc")]).version.dataset_id


def states(datasets, queue, selection=EVERYTHING):
    found = datasets.examples.page(datasets.version(queue), selection)
    return {e.key: (e.review, e.output) for e in found}


def upload(datasets, queue, **lists):
    return datasets.upload(queue, rows_from_lists(lists, str))


def test_inputs_are_equal_whatever_their_whitespace_and_key_order():
    same = input_hash({"a": "x y", "b": ['{"k": 1, "l": 2}']})
    assert input_hash({"b": ['{"l":2,\n"k":1}'], "a": " x\n\ty "}) == same
    assert len({input_hash({"a": v}) for v in ("x y", "xy", "X y", 1, "1", True, None)}) == 7


def test_every_span_gets_an_outcome(datasets, reviews, queue):
    datasets.edits.delete(queue, ["b"])
    reviews.decide(queue, ["c"], "reject")
    spans = [("a", 0), (" a ", 3), ("b", 1), ("b ", 4), ("c", 5), ("d", 6), ("d ", 7), ("e", 8)]
    candidates = [failed(*given) for given in spans]
    expected = [
        "present",
        "joined",
        "deleted",
        "deleted",
        "rejected",
        "added",
        "joined",
        "over_limit",
    ]

    before = datasets.version(queue)
    preview = datasets.add(queue, candidates, max_added=1, dry_run=True)
    assert (preview.dispositions, datasets.version(queue)) == (expected, before)
    done = datasets.add(queue, candidates, max_added=1)
    assert done.dispositions == expected
    assert [(e.key, e.span_count) for e in datasets.examples.page(done.version)] == [
        ("a", 2),
        ("d", 2),
    ]
    assert datasets.examples.get(before, "a").span_count == 1
    assert datasets.add(queue, candidates, max_added=0).version == done.version
    assert {int(s, 16) for s in datasets.links.span_ids(queue)} == {0, 3, 6, 7}
    known = datasets.known_spans(queue, [failed("x", i).link for i in (0, 1, 2, 9)])
    assert list(known.values()) == ["present", "deleted", "rejected"]


def test_an_edited_example_is_neither_copied_nor_overwritten(datasets, queue):
    datasets.edits.edit(queue, ["a"], input={"q": "tidied"}, output={"a": "mine"})
    assert datasets.add(queue, [failed("a ", 7)]).dispositions == ["joined"]
    assert states(datasets, queue)["a"] == ("corrected", {"a": "mine"})


def test_a_promotion_that_was_undone_can_be_repeated(datasets, queue):
    datasets.history.undo(datasets.add(queue, [failed("d", 3)]).version)
    assert datasets.add(queue, [failed("d", 3)]).dispositions == ["added"]
    assert datasets.examples.get(datasets.version(queue), "d").span_count == 1


def test_decisions_and_progress(datasets, reviews, queue):
    assert states(datasets, queue, ExampleSelection(["reviewed"])) == {}
    reviews.decide(queue, ["a"], "accept")
    reviews.decide(queue, ["b"], "correct", {"a": "right"})
    reviewed = {"a": ("accepted", {"a": "saw a"}), "b": ("corrected", {"a": "right"})}
    assert states(datasets, queue, ExampleSelection(["reviewed", "s"])) == reviewed

    rejection = reviews.decide(queue, ExampleSelection(review="needs_review"), "reject")
    assert states(datasets, queue) == reviewed
    assert states(datasets, queue, ExampleSelection(review="rejected")) == {"c": ("rejected", {})}
    progress = datasets.examples.summary(rejection.change.version)["review"]
    assert progress == {"needs_review": 0, "accepted": 1, "corrected": 1, "rejected": 1}
    with pytest.raises(ConflictError, match="'c' was rejected"):
        reviews.decide(queue, ["c"], "accept")

    reviews.decide(queue, ["a", "c"], "reopen")
    assert [*states(datasets, queue, ExampleSelection(review="needs_review"))] == ["a", "c"]
    assert states(datasets, queue, ExampleSelection(review="rejected")) == {}


def test_accepting_keeps_a_correction_and_correcting_needs_an_output(datasets, reviews, queue):
    reviews.decide(queue, ["a"], "correct", {"a": "right"})
    assert reviews.decide(queue, ["a"], "accept").change.updated == 0
    with pytest.raises(InvalidInputError, match="give its expected output"):
        reviews.decide(queue, ["b"], "correct", {"a": ""})


@pytest.mark.parametrize("by", [{"id": ["a"]}, {"span_id": ["0" * 16]}, {}])
def test_uploading_an_output_corrects_an_example(datasets, queue, by):
    upload(datasets, queue, input=[{"q": "a"}], output=[{"a": "right"}], **by)
    example = datasets.examples.get(datasets.version(queue), "a")
    assert (example.review, example.output) == ("corrected", {"a": "right"})
    assert example.metadata == {OBSERVED_OUTPUT: {"a": "saw a"}}
    assert datasets.version(queue).example_count == 3


@pytest.mark.parametrize("by", [{"id": ["a"]}, {"span_id": ["0" * 16]}])
def test_an_upload_leaves_a_rejected_example_out(datasets, reviews, queue, by):
    reviews.decide(queue, ["a"], "reject")
    change = upload(datasets, queue, input=[{"q": "a"}], output=[{"a": "right"}], **by)
    assert (change.skipped, change.version.example_count) == (1, 2)


def test_decisions_can_be_typed_into_an_exported_file(datasets, queue):
    inputs = [{"q": key} for key in "abc"]
    upload(datasets, queue, input=inputs, id=[*"abc"], review=["Accepted", "rejected", ""])
    assert states(datasets, queue) == {"a": ("accepted", {"a": "saw a"}), "c": ("needs_review", {})}


def test_a_fine_tuning_file_holds_only_reviewed_answers(datasets, reviews, queue):
    reviews.decide(queue, ["a"], "accept")
    call = {"id": "c1", "function": {"name": "find", "arguments": {"n": 1}}}
    tools = [{"type": "function", "function": {"name": "find"}}]
    asked = {"role": "user", "content": "Hi"}
    upload(
        datasets,
        queue,
        input=[{"messages": [asked], "tools": tools}, {"q": "unlabelled"}],
        output=[{"messages": [{"role": "assistant", "tool_calls": [call]}]}, {"a": ""}],
    )
    out = io.BytesIO()
    counts = export(datasets.examples, datasets.version(queue), EVERYTHING, "openai", str, out)
    assert counts == {"written": 2, "unreviewed": 2, "incomplete": 1}
    sent = {"id": "c1", "type": "function", "function": {"name": "find", "arguments": '{"n":1}'}}
    assert [json.loads(line) for line in out.getvalue().splitlines()] == [
        {"messages": [{"role": "user", "content": "a"}, {"role": "assistant", "content": "saw a"}]},
        {"messages": [asked, {"role": "assistant", "tool_calls": [sent]}], "tools": tools},
    ]


def test_a_lease_ends_unless_it_is_renewed(datasets, reviews, queue, monkeypatch):
    version, ann, bob = datasets.version(queue), Seat("1", "Ann"), Seat("2", "Bob")
    first = reviews.queue.take_next(version, ann)
    assert reviews.queue.take(queue, bob, first) == "Ann"
    monkeypatch.setattr("curation.review.queue.LEASE_SECONDS", 0)
    assert reviews.queue.take(queue, ann, first) is None
    assert reviews.queue.take_next(version, bob) == first
