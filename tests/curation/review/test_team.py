"""Several people on one dataset: stale writes, leases, second opinions and agreement."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

import spanmill
from curation.review.agreement import agreement_of
from curation.review.decisions import Decision
from curation.review.entries import Opinion, needs_two_opinions
from spanmill import RequestError


def fill(client, name, tmp_path, keys):
    rows = (
        {"id": key, "input": {"q": key}, "review": "needs_review"}
        | {"metadata": {"observed_output": {"a": f"saw {key}"}}}
        for key in keys
    )
    (path := tmp_path / "queue.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return client.datasets.import_file(name, path)["version_id"]


@pytest.fixture
def seen(client, project, tmp_path):
    """The version in which a, b, c and d need review."""
    return fill(client, project, tmp_path, "abcd")


@pytest.fixture
def decide(client, project, seen):
    def by(reviewer, decision, example, answer=None, **options):
        output = answer and {"a": answer}
        return client.datasets.review(
            project, decision, example, output=output, reviewer=reviewer, **options
        )

    return by


@pytest.fixture
def state(client, project):
    def of(key):
        example = client.datasets.example(project, key)
        return example["review"], example["output"].get("a"), example["reviewed_by"]

    return of


def test_every_stale_write_is_refused_and_names_the_other_one(client, project, seen, decide, state):
    decide("Ann", "correct", "a", "Ann's", base_version=seen)
    datasets, stale = client.datasets, {"base_version": seen}
    for write in (
        lambda: decide("Bob", "correct", "a", "Bob's", **stale),
        lambda: decide("Bob", "accept", "a", **stale),
        lambda: decide("Bob", "reject", "a", **stale),
        lambda: datasets.edit(project, "a", output={"a": "Bob's"}, **stale),
        lambda: datasets.remove(project, "a", "b", **stale),
        lambda: datasets.restore(project, 1, **stale),
        lambda: datasets.undo(project, **stale),
        lambda: datasets.review_pending(project, "reject", **stale),
        lambda: datasets.add(project, [{"id": "a", "input": {"q": "other"}}], **stale),
    ):
        with pytest.raises(RequestError, match="v2, 'Corrected', by Ann") as refusal:
            write()
        assert refusal.value.status == 409
    assert state("a") == ("corrected", "Ann's", "Ann")
    assert [version["author"] for version in datasets.versions(project)] == ["Ann", None]


def test_changes_to_other_examples_and_undone_ones_are_no_conflict(
    client, project, seen, decide, state
):
    decide("Ann", "reject", "a")
    assert state("a") == ("rejected", None, "Ann")
    client.datasets.undo(project, decide("Ann", "accept", "b")["version_id"])
    decide("Bob", "accept", "b", base_version=seen)
    assert state("b") == ("accepted", "saw b", "Bob")


def test_of_simultaneous_decisions_exactly_one_is_saved(seen, decide, state):
    def attempt(name):
        try:
            return decide(name, "correct", "a", name, base_version=seen) and name
        except RequestError:
            return None

    with ThreadPoolExecutor(4) as pool:
        [winner] = filter(None, pool.map(attempt, "WXYZ"))
    assert state("a") == ("corrected", winner, winner)


def test_overruling_replaces_a_correction_or_a_rejection(decide, state):
    decide("Ann", "correct", "a", "Ann's")
    decide("Ann", "reject", "b")
    decide("Bob", "accept", "a", overrule=True)
    decide("Bob", "correct", "b", "Bob's", overrule=True)
    assert [state("a"), state("b")] == [("accepted", "saw a", "Bob"), ("corrected", "Bob's", "Bob")]


def test_a_bulk_decision_leaves_out_later_arrivals(client, project, seen, tmp_path, state):
    fill(client, project, tmp_path, "e")
    done = client.datasets.review_pending(project, "accept", base_version=seen)
    assert (done["num_updated_examples"], state("e")[0]) == (4, "needs_review")


def test_reviewers_are_handed_different_examples(client, project, seen):
    def take(reviewer, **options):
        example = client.datasets.next_to_review(project, reviewer=reviewer, **options)["example"]
        return example and example["id"]

    assert [take(name) for name in ("Ann", "Bob", "Ann", "Cy", "Di", "Ed")] == [*"abacd", None]
    client.datasets.review(project, "accept", "d")
    assert take("Bob", after="b") == "b"


def test_second_opinions_are_blind_and_a_disagreement_waits(client, project, decide, state):
    datasets = client.datasets
    datasets.set_second_opinions(project, 1)
    with pytest.raises(RequestError, match="say who you are"):
        decide(None, "accept", "a")
    assert decide("Ann", "reject", "a", note="Spam")["num_awaiting_second_opinion"] == 1
    assert state("a") == ("needs_review", None, None)
    datasets.add_note(project, "a", "Surely spam", "Ann")
    assert list(datasets.review_entries(project, "a", "Bob")) == []
    assert datasets.next_to_review(project, reviewer="Ann")["example"]["id"] == "b"
    assert datasets.next_to_review(project, reviewer="Bob")["example"]["id"] == "a"

    assert decide("Bob", "correct", "a", "right")["num_disputed"] == 1
    said = [
        (e["reviewer"], e["decision"], e["note"]) for e in datasets.review_entries(project, "a")
    ]
    assert said == [
        ("Ann", "reject", "Spam"),
        ("Ann", None, "Surely spam"),
        ("Bob", "correct", None),
    ]
    with pytest.raises(RequestError, match="Ann and Bob disagree"):
        decide("Cy", "accept", "a")
    decide("Cy", "correct", "a", "right", overrule=True)
    assert state("a") == ("corrected", "right", "Cy")
    assert datasets.agreement(project)["disputed"] == []


def test_equal_opinions_decide_and_can_be_taken_back(client, project, decide, state):
    datasets = client.datasets
    datasets.set_second_opinions(project, 1)
    decide("Ann", "reject", "a")
    assert decide("Ann", "accept", "a")["num_awaiting_second_opinion"] == 1
    settled = decide("Bob", "accept", "a")
    assert (state("a"), datasets.agreement(project)["agreed"]) == (("accepted", "saw a", "Bob"), 1)

    datasets.undo(project, settled["version_id"])
    figures = datasets.agreement(project)
    assert (figures["compared"], figures["awaiting_second_opinion"]) == (0, 1)
    datasets.withdraw_opinion(project, "a", "Ann")
    assert datasets.agreement(project)["awaiting_second_opinion"] == 0


def test_a_waiting_correction_outlasts_its_authors_later_decisions(client, project, decide):
    def said(key):
        entries = client.datasets.review_entries(project, key, "Ann")
        return [(entry["output"], entry["note"], entry["is_open"]) for entry in entries]

    client.datasets.set_second_opinions(project, 1)
    decide("Ann", "correct", "a", "careful", note="See the policy")
    done = client.datasets.review_pending(project, "accept", reviewer="Ann")
    assert done["num_awaiting_second_opinion"] == 4
    assert said("a") == [({"a": "careful"}, "See the policy", True)]

    decide("Ann", "correct", "a", "from another tab")
    assert said("a") == [
        ({"a": "careful"}, "See the policy", False),
        ({"a": "from another tab"}, None, True),
    ]
    decide("Ann", "reject", "b", note="A duplicate")
    client.datasets.withdraw_opinion(project, "b", "Ann")
    assert said("b")[-1] == (None, "A duplicate", False)


def test_the_command_gives_agreement_and_kappa(server, client, project, decide):
    client.datasets.set_second_opinions(project, 1)
    for name, decisions in (("Ann", "aarr"), ("Bob", "aaar")):
        for key, decision in zip("abcd", decisions, strict=True):
            decide(name, {"a": "accept", "r": "reject"}[decision], key)
    printed = server.cli("datasets", "agreement", project).stdout
    assert printed.splitlines()[2].split() == ["Ann", "and", "Bob", "4", "3", "75%", "0.50"]
    assert client.datasets.example(project, "c")["node_id"] in printed


def test_kappa_of_a_known_table():
    table = {("accept", "accept"): 20, ("accept", "reject"): 5}
    table |= {("reject", "accept"): 10, ("reject", "reject"): 15}
    pairs = [
        [Opinion("A", Decision(first)), Opinion("B", Decision(second))]
        for (first, second), count in table.items()
        for _ in range(count)
    ]
    overall, _ = agreement_of(pairs)
    assert (overall["agreement"], overall["kappa"]) == (0.7, pytest.approx(0.4))
    assert agreement_of(pairs[:20])[0]["kappa"] is None


def test_the_share_is_close_to_what_was_asked():
    assert sum(needs_two_opinions(i, 0.2) for i in range(5_000)) == pytest.approx(1_000, rel=0.1)


def test_a_key_signs_for_its_holder(start_server, tmp_path):
    admin_key = "k" * 32
    server = start_server(
        env={"SPANMILL_ACCESS__ADMIN_KEY": admin_key, "SPANMILL_ACCESS__REQUIRE_KEYS": "true"}
    )
    with spanmill.Client(server.url, admin_key) as admin:
        key = admin.admin.create_key("ann", ["write"])
    with spanmill.Client(server.url, key) as ann:
        fill(ann, "cases", tmp_path, "a")
        ann.datasets.review("cases", "accept", "a", reviewer="Bob")
        assert ann.datasets.example("cases", "a")["reviewed_by"] == "ann"
        assert [version["author"] for version in ann.datasets.versions("cases")] == ["ann", "ann"]


@pytest.mark.parametrize("way_back", ["undo", "restore"])
def test_a_rejection_that_stands_again_is_its_authors(client, project, decide, state, way_back):
    decide("Dan", "correct", "a", "Dan's")
    corrected, rejected = state("a"), decide("Ann", "reject", "a", overrule=True)
    before = client.datasets.example(project, "a")
    for _ in range(2):
        decide("Bob", "correct", "a", "Bob's", overrule=True)
        version = rejected["version_id"] if way_back == "restore" else None
        getattr(client.datasets, way_back)(project, version, reviewer="Cy")
        [again] = client.datasets.examples(project, review="rejected")
        assert (again["reviewed_by"], again["output"]) == ("Ann", before["output"])
        assert len(list(client.datasets.examples(project))) == 3
    decide("Cy", "reopen", "a")
    assert state("a") == corrected


def test_a_deletion_that_stands_again_is_its_authors(server, client, project, decide):
    node_id = client.datasets.example(project, "a")["node_id"]
    client.datasets.remove(project, "a", reviewer="Ann")
    decide("Bob", "reopen", "a")
    client.datasets.undo(project, reviewer="Cy")
    assert "deleted in v2 by Ann" in server.http.get(f"/datasets/{project}/examples/{node_id}").text
