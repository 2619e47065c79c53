"""The dataset pages with two people at once, on a slow network, and on a phone."""

import json
import re
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

SENTENCE = "a rare error, just our luck"


def chat(number):
    history = [
        {"role": role, "content": f"{role} line {n} " * 30}
        for n in range(12)
        for role in ("user", "assistant")
    ]
    asked = {"role": "user", "content": f"ticket {number}"}
    return {"messages": [{"role": "system", "content": "The rules. " * 400}, *history, asked]}


def reply(text):
    return {"messages": [{"role": "assistant", "content": text}]}


@pytest.fixture
def add_waiting(client, project, tmp_path):
    def add(*numbers, **parts):
        found = {"signals": ["refusal"], "signal_evidence": {"refusal": "I cannot"}}
        rows = (
            {"id": f"t{n}", "input": chat(n), "review": "needs_review"}
            | {"metadata": found | {"observed_output": reply(f"wrong {n}")}}
            | parts
            for n in numbers
        )
        (path := tmp_path / "queue.jsonl").write_text("\n".join(map(json.dumps, rows)))
        client.datasets.import_file(project, path)

    return add


@pytest.fixture
def reviewer(open_tab, add_waiting, project):
    """Opens Review, with three examples waiting, in the browser of someone with this name."""
    add_waiting(0, 1, 2)

    def open_(name, query=""):
        tab = open_tab(name)
        tab.expected_statuses.add(409)
        tab.goto(f"/datasets/{project}/review{query}")
        return tab

    return open_


@pytest.fixture
def labels(client, project):
    def of():
        examples = client.datasets.examples(project)
        return {e["id"]: (e["output"], e["reviewed_by"]) for e in examples if e["output"]}

    return of


@contextmanager
def slow_network(tab):
    """No request of the tab is answered until the block ends."""
    held = []
    tab.route("**/*", lambda route: route.continue_() if held is None else held.append(route))
    yield
    waiting, held = held, None
    for route in waiting:
        route.continue_()


def showing(tab, text):
    expect(tab.locator("#review")).to_contain_text(text)


def correct(tab, text):
    tab.keyboard.press("c")
    tab.keyboard.type(text)
    tab.keyboard.press("Control+Enter")


def test_a_name_is_asked_once_and_two_people_get_different_examples(reviewer, labels):
    ann = reviewer(None)
    ann.get_by_label("Your name").fill("Ånn")
    with ann.expect_response(re.compile("/review")):
        ann.keyboard.press("Enter")
    ann.reload()
    expect(ann.locator("dialog[open]")).to_have_count(0)
    bob = reviewer("Bob")
    showing(ann, "ticket 0")
    showing(bob, "ticket 1")
    ann.keyboard.press("a")
    showing(ann, "ticket 2")
    bob.keyboard.press("a")
    showing(bob, "Nothing left for you")
    assert labels() == {"t0": (reply("wrong 0"), "Ånn"), "t1": (reply("wrong 1"), "Bob")}


def test_a_second_correction_shows_the_first_keeps_the_draft_and_asks(reviewer, labels):
    ann, bob = reviewer("Ann"), reviewer("Bob", "?example=t0")
    showing(bob, "Ann has this example open too")
    correct(ann, "Ann's answer")
    showing(ann, "Corrected the last one")
    correct(bob, "Bob's answer")
    expect(bob.locator("#conflict")).to_be_visible()
    expect(bob.locator("#conflict")).to_contain_text("Ann has corrected this example")
    showing(bob, "Ann's answer")
    expect(bob.get_by_label("Reply")).to_have_value("Bob's answer")
    expect(bob.get_by_role("button", name="Undo")).to_be_disabled()
    assert labels() == {"t0": (reply("Ann's answer"), "Ann")}
    bob.get_by_role("button", name="Replace it with mine").click()
    showing(bob, "ticket 2")
    assert labels() == {"t0": (reply("Bob's answer"), "Bob")}


@pytest.mark.parametrize("key", "ar")
def test_a_late_accept_or_reject_is_not_passed_off_as_saved(reviewer, client, project, labels, key):
    bob = reviewer("Bob")
    client.datasets.review(project, "correct", "t0", output=reply("right"), reviewer="Ann")
    bob.keyboard.press(key)
    bob.get_by_role("button", name="Keep theirs and go on").click()
    showing(bob, "ticket 1")
    assert labels() == {"t0": (reply("right"), "Ann")}


def test_typing_ahead_on_a_slow_network_decides_nothing_and_loses_nothing(reviewer, labels):
    ann = reviewer("Ann")
    with slow_network(ann):
        ann.keyboard.type("ac" + SENTENCE[:10])
    showing(ann, "ticket 1")
    ann.keyboard.type(SENTENCE[10:20])
    ann.get_by_text("wrong 1").first.click()
    ann.keyboard.type(SENTENCE[20:])
    expect(ann.get_by_label("Reply")).to_have_value(SENTENCE)

    ann.keyboard.press("Escape")
    ann.locator("#confirmation").get_by_role("button", name="Cancel").click()
    ann.on("dialog", lambda question: question.accept())
    ann.reload()
    expect(ann.get_by_label("Reply")).to_have_value(SENTENCE)
    assert labels() == {"t0": (reply("wrong 0"), "Ann")}


def test_text_for_the_next_example_is_never_saved_on_one_in_conflict(
    reviewer, client, project, labels
):
    ann = reviewer("Ann")
    showing(ann, "ticket 0")
    client.datasets.review(project, "correct", "t0", output=reply("Bob's"), reviewer="Bob")
    with slow_network(ann):
        ann.keyboard.type("ac" + SENTENCE)
    ann.get_by_role("button", name="Replace it with mine").click()
    showing(ann, "ticket 1")
    expect(ann.get_by_label("Reply")).to_have_value(SENTENCE)
    assert labels() == {"t0": (reply("wrong 0"), "Ann")}


def test_a_note_typed_ahead_is_kept_and_a_stray_sentence_decides_nothing(reviewer, labels):
    ann = reviewer("Ann")
    with slow_network(ann):
        ann.keyboard.type("an" + SENTENCE)
    expect(ann.get_by_label("Note", exact=True)).to_have_value(SENTENCE)
    ann.keyboard.press("Enter")
    showing(ann, "Saved the note")
    ann.clock.set_fixed_time(0)  # However slow the machine is, there is no pause.
    ann.keyboard.type("Sorry, 2 are urgent")
    showing(ann, "first press C")
    showing(ann, "1 of 3 reviewed")
    assert labels() == {"t0": (reply("wrong 0"), "Ann")}


def test_second_opinions_are_unseen_and_a_disagreement_is_decided(reviewer, labels):
    ann = reviewer("Ann")
    ann.get_by_role("button", name="Second opinions").click()
    ann.get_by_label("Percentage").fill("100")
    with ann.expect_navigation():
        ann.keyboard.press("Enter")
    ann.keyboard.type("nOut of date")
    correct_button = ann.get_by_role("button", name="Correct")
    correct_button.click()
    ann.keyboard.type("Ann's answer")
    ann.keyboard.press("Control+Enter")
    showing(ann, "It waits for a second")

    bob = reviewer("Bob")
    showing(bob, "ticket 0")
    assert not re.search("Ann|Out of date", bob.content())
    bob.keyboard.press("a")
    bob.get_by_role("link", name="1 disagreement").click()
    showing(bob, "Out of date")
    showing(bob, "Agreement 0%, kappa 0.00")
    assert labels() == {}
    bob.get_by_role("button", name="Go with Ann").click()
    showing(bob, "No disagreements left")
    assert labels() == {"t0": (reply("Ann's answer"), "Bob")}


@pytest.mark.parametrize("width", [1280, 390])
def test_review_opens_at_the_judged_turn_with_its_signals_and_save_in_view(reviewer, width):
    ann = reviewer("Ann")
    ann.set_viewport_size({"width": width, "height": 800})
    ann.reload()
    for part in ("ticket 0", "I cannot", "Accept"):
        expect(ann.get_by_text(part).first).to_be_in_viewport()
    expect(ann.get_by_text("The rules.")).to_be_hidden()
    ann.keyboard.press("c")
    ann.get_by_label("Reply").fill("line\n" * 60)
    ann.keyboard.type("x")
    expect(ann.get_by_role("button", name="Save and go on")).to_be_in_viewport()
    assert ann.locator("#review").evaluate("review => review.scrollWidth") <= width


def test_a_trajectory_is_shown_as_steps_and_corrected(page, add_waiting, project, labels):
    step = {"name": "get_order", "arguments": {"id": 7}}
    observed = {"tool_calls": [step], "answer": None}
    metadata = {"observed_output": observed, "tool_results": [step | {"result": "lost"}]}
    add_waiting(0, metadata=metadata)
    page.goto(f"/datasets/{project}/review")
    expect(page.locator(".tool-call")).to_contain_text("get_order")
    expect(page.locator(".message").last).to_contain_text("lost")
    correct(page, "It is lost.")
    showing(page, "Nothing left to review")
    assert labels() == {"t0": (observed | {"answer": "It is lost."}, "Tester")}


def test_accepting_all_takes_only_what_was_shown(page, add_waiting, project, labels):
    add_waiting(0, 1)
    page.goto(f"/datasets/{project}?review=needs_review&search=ticket")
    expect(page.get_by_role("cell", name="wrong 1")).to_be_visible()
    add_waiting(2)
    page.get_by_role("searchbox").fill("ticket 1")
    expect(page.get_by_role("button", name="Accept all that match")).to_be_disabled()
    page.get_by_role("searchbox").fill("ticket")
    page.get_by_role("button", name="Accept all that match").click()
    expect(page.locator("#confirmation")).to_contain_text("Accept 2 examples?")
    page.locator("#confirmation").get_by_role("button", name="Accept").click()
    expect(page.get_by_text("Accepted 2 examples")).to_be_visible()
    assert list(labels()) == ["t0", "t1"]


def test_the_editor_forgets_cancelled_text_and_asks_on_a_conflict(page, client, project):
    page.expected_statuses.add(409)
    client.datasets.add(project, [{"id": "a", "input": {"q": "a"}, "output": {"a": "old"}}])
    page.goto(f"/datasets/{project}/examples/a")
    dialog = page.get_by_role("dialog")
    page.keyboard.press("e")
    dialog.get_by_label("Metadata").fill('{"cancelled": true}')
    dialog.get_by_role("button", name="Cancel").click()
    page.get_by_role("button", name="Edit", exact=True).click()
    dialog.get_by_label("Expected output").fill('{"a": "mine"}')
    client.datasets.edit(project, "a", output={"a": "theirs"}, reviewer="Ann")
    page.keyboard.press("Control+Enter")
    expect(page.locator("#editor-conflict")).to_contain_text(re.compile("by Ann.*theirs", re.S))
    dialog.get_by_role("button", name="Save mine anyway").click()
    expect(page.get_by_text("Saved as v3")).to_be_visible()
    saved = client.datasets.example(project, "a")
    assert (saved["output"], saved["metadata"]) == ({"a": "mine"}, {})


def test_a_deleted_example_and_a_mistyped_version_are_explained_in_place(
    page, add_waiting, client, project
):
    page.expected_statuses.add(404)
    add_waiting(0)
    client.datasets.remove(project, "t0", reviewer="Ann")
    for address, message in (
        ("/examples/t0", "deleted in v2 by Ann"),
        ("/review?example=t0", "deleted in v2 by Ann"),
        ("/examples/t9", "no example 't9'"),
        ("?version=v9", "no version v9"),
        ("/diff?old=v1&new=latset", "Did you mean 'latest'"),
    ):
        page.goto(f"/datasets/{project}{address}")
        expect(page.locator(".notice:visible")).to_contain_text(message)
        expect(page.get_by_role("heading", level=1)).to_have_text(project)
    expect(page.get_by_label("to", exact=True)).to_have_value("latset")


def test_an_upload_is_previewed_and_deletes_only_when_asked(page, client, project):
    examples = [{"input": {"Question": q}, "output": {"Price, net": "1"}} for q in "abc"]
    client.datasets.add(project, examples)
    text = b'question,"Price, net",Review\na,2,Looks fine\nb,1,\n'
    page.goto(f"/datasets/{project}")
    page.keyboard.press("u")
    dialog = page.locator("#upload")
    dialog.get_by_label("Examples that are here already").select_option("update")
    dialog.get_by_role("button", name="Cancel").click()
    page.keyboard.press("u")
    expect(dialog.get_by_label("Examples that are here already")).to_have_value("append")
    dialog.locator("[type=file]").set_input_files(
        {"name": "a.csv", "mimeType": "text/csv", "buffer": text}
    )
    expect(dialog.get_by_role("cell", name="Looks fine")).to_be_visible()
    dialog.get_by_label("Use of Review").select_option("")
    dialog.get_by_label("Examples that are here already").select_option("update")
    expect(dialog).to_contain_text("1 updated, 1 deleted.")
    dialog.get_by_role("button", name="Upload").click()
    assert client.datasets.get(project)["version_number"] == 1
    page.locator("#confirmation").get_by_role("button", name="Delete").click()
    expect(page.locator("#upload-report")).to_contain_text("columns were left out: 'Review'")
    outputs = [example["output"] for example in client.datasets.examples(project)]
    assert outputs == [{"Price, net": "2"}, {"Price, net": "1"}]
