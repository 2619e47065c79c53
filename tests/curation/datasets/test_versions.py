"""No sequence of operations changes an old version."""

import itertools
from contextlib import suppress

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    rule,
    run_state_machine_as_test,
)

from collector.errors import ConflictError, InvalidInputError, NotFoundError
from curation.datasets.admission import Candidate
from curation.datasets.content import new_content
from curation.datasets.examples import ExampleSelection
from curation.datasets.model import OBSERVED_OUTPUT, Link
from curation.datasets.upload.rows import ParsedUpload, UploadRow
from curation.review.service import Reviews

# Few values, so that operations keep meeting the same examples.
INPUTS = st.sampled_from([{"q": "a"}, {"q": " a"}, {"q": "b"}, {"q": "c"}])
OUTPUTS = st.sampled_from([{}, {"a": ""}, {"a": "x"}, {"a": "y"}])
KEYS = st.sampled_from(["k1", "k2", "k3"])
SPANS = st.sampled_from([digit * 16 for digit in "1234"])
SPLITS = st.lists(st.sampled_from(["train", "test"]), max_size=2)
PICK = st.integers(0, 50)
ROWS = st.tuples(INPUTS, OUTPUTS, st.none() | KEYS, SPLITS, st.none() | SPANS)
VIEWS = [
    ExampleSelection(),
    ExampleSelection(["train"]),
    ExampleSelection(["reviewed"]),
    ExampleSelection(review="rejected"),
]


def held(examples):
    return {e.id: (e.key, e.input, e.output, e.metadata, e.splits, e.review) for e in examples}


class Editing(RuleBasedStateMachine):
    names = itertools.count()

    def __init__(self, datasets):
        super().__init__()
        self.datasets = datasets
        self.id = datasets.create(f"edited-{next(self.names)}").id
        self.seen = {}
        self.ids = [0]

    def contents(self, version=None):
        return held(self.datasets.examples.page(version or self.datasets.version(self.id)))

    def version(self, pick):
        return self.datasets.version(self.id, f"v{pick % len(self.seen) + 1}")

    def example(self, pick):
        return [self.ids[-1 - pick % len(self.ids)]]

    @rule(rows=st.lists(ROWS, min_size=1, max_size=3), action=st.sampled_from(["append", "update"]))
    def upload(self, rows, action):
        made = [
            UploadRow(i, new_content(input, output, {}, key=key, splits=splits), span, None, True)
            for i, (input, output, key, splits, span) in enumerate(rows)
        ]
        with suppress(InvalidInputError):
            self.datasets.upload(self.id, ParsedUpload(made), action)

    @rule(spans=st.lists(st.tuples(INPUTS, SPANS), min_size=1, max_size=3), dedupe=st.booleans())
    def promote(self, spans, dedupe):
        before, observed = self.contents(), {OBSERVED_OUTPUT: {"a": "seen"}}
        candidates = [
            Candidate(new_content(input, {}, observed, key=span, review="needs_review"), Link(span))
            for input, span in spans
        ]
        first = self.datasets.add(self.id, candidates, dedupe=dedupe)
        assert before.items() <= self.contents().items()
        assert self.datasets.add(self.id, candidates, dedupe=dedupe).version == first.version

    @rule(pick=PICK, input=st.none() | INPUTS, output=st.none() | OUTPUTS, splits=SPLITS)
    def edit(self, pick, **parts):
        with suppress(NotFoundError, ConflictError, InvalidInputError):
            self.datasets.edits.edit(self.id, self.example(pick), **parts)

    @rule(pick=PICK, decision=st.sampled_from(["accept", "reject", "reopen"]))
    def review(self, pick, decision):
        with suppress(NotFoundError, ConflictError):
            Reviews(self.datasets).decide(self.id, self.example(pick), decision)

    @rule(pick=PICK)
    def delete(self, pick):
        with suppress(NotFoundError):
            self.datasets.edits.delete(self.id, self.example(pick))

    @rule(pick=PICK)
    def restore(self, pick):
        version = self.version(pick)
        self.datasets.history.restore(version)
        assert self.contents() == self.contents(version)

    @rule()
    def undo_the_latest(self):
        latest = self.datasets.version(self.id)
        self.datasets.history.undo(latest)
        assert self.contents() == self.contents(self.version(max(0, latest.number - 2)))

    @rule(first=PICK, second=PICK)
    def diff(self, first, second):
        versions = self.version(first), self.version(second)
        old, new = map(self.contents, versions)
        differing = sorted(i for i in old.keys() | new.keys() if old.get(i) != new.get(i))
        found = self.datasets.history.diff(*versions).differences
        assert [difference.example_id for difference in found] == differing
        same = {i for i in old.keys() & new.keys() if old[i][1:4] == new[i][1:4]}
        assert self.datasets.examples.same_in_both(*versions) == same

    @invariant()
    def versions_never_change(self):
        for version in self.datasets.history.versions(self.id):
            views = [self.datasets.examples.page(version, view) for view in VIEWS]
            assert self.seen.setdefault(version.number, (version, views)) == (version, views)
            everything, keys = views[0], [e.key for e in views[0] if e.key]
            assert len({e.id for e in everything}) == len(everything) == version.example_count
            assert len(set(keys)) == len(keys)
            self.ids = sorted({*self.ids, *(e.id for e in everything)})


def test_no_sequence_of_operations_changes_an_old_version(datasets):
    limits = settings(max_examples=25, stateful_step_count=25)
    run_state_machine_as_test(lambda: Editing(datasets), settings=limits)


def rows(count):
    return ParsedUpload(
        [
            UploadRow(i, new_content({"n": i}, {}, {}, key=f"k{i}"), f"{i:016x}")
            for i in range(count)
        ]
    )


def test_versions_are_ordered_by_a_counter_not_the_clock(datasets, name, monkeypatch):
    monkeypatch.setattr("time.time_ns", lambda: 10**18)
    first = datasets.upload(name, rows(2)).version
    datasets.edits.delete(first.dataset_id, ["k1"])
    latest = datasets.get(name).latest
    assert latest.created_at == first.created_at
    assert [datasets.examples.count(version) for version in (first, latest)] == [2, 1]


def test_storage_grows_with_the_changes(datasets, name):
    dataset_id = datasets.upload(name, rows(500)).version.dataset_id
    for i in range(20):
        datasets.edits.edit(dataset_id, [f"k{i}"], output={"a": i})
    with datasets.database.read() as db:
        query = "SELECT count(*) FROM example_revisions WHERE dataset_id = ?"
        assert db.execute(query, [dataset_id]).fetchone()[0] == 520


def test_erasure_reaches_every_version(datasets, name):
    secret = UploadRow(9, new_content({"q": "secret"}, {}, {}, key="secret"), "e" * 16)
    dataset_id = datasets.upload(name, ParsedUpload([*rows(2).rows, secret])).version.dataset_id
    secret_id = max(datasets.examples.ids(datasets.version(dataset_id)))
    datasets.edits.edit(dataset_id, ["secret"], output={"a": 1})
    datasets.edits.delete(dataset_id, ["secret"])
    assert "e" * 16 in datasets.links.all_linked().span_ids

    assert datasets.history.erase([secret_id]) == 1
    for version in datasets.history.versions(dataset_id):
        assert [e.key for e in datasets.examples.page(version)] == ["k0", "k1"]
        assert version.example_count == 2
    assert "e" * 16 not in datasets.links.all_linked().span_ids


def test_small_operations_do_not_walk_the_dataset(datasets, reviews, name):
    version = datasets.upload(name, rows(3_000)).version
    new = Candidate(new_content({"n": -1}, {}, {}, key="new"), Link("f" * 16))
    thousands_of_steps = []
    with datasets.database.write() as db:
        db.set_progress_handler(lambda: thousands_of_steps.append(1), 1_000)
        datasets.add(name, [new])
        datasets.upload(name, rows(1))
        reviews.decide(version.dataset_id, ["k7"], "accept")
        datasets.examples.get(version, "k2999")
        datasets.links.holders(["0" * 16])
        db.set_progress_handler(None, 0)
    # One pass over the examples takes at least 9.
    assert len(thousands_of_steps) < 8
