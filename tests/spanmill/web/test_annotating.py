import pytest
from playwright.sync_api import expect

from tests.support.otlp import request, span


@pytest.fixture
def address(server, project):
    root = span("agent", "AGENT", {"input.value": "Hello", "output.value": "Hi"})
    server.send(request(project, root, span("step", parent=root)))
    return f"/spans/{root.span_id.hex()}"


def annotate(tab, **fields):
    tab.get_by_role("button", name="Annotate").click()
    for name, text in fields.items():
        tab.get_by_label(name.capitalize(), exact=True).fill(text)
    tab.get_by_role("button", name="Save").click()
    expect(tab.locator("#annotate")).to_be_hidden()


def listed(tab):
    return tab.get_by_role("list", name="Annotations").get_by_role("listitem")


def test_annotating_again_keeps_your_own_fields_and_a_colleagues_annotation(open_tab, address):
    ann, ben = open_tab("Ann"), open_tab("Ben")
    for tab in (ann, ben):
        tab.goto(address)
    annotate(ann, label="  bad ", explanation="Wrong\ndate")
    annotate(ben, label="good")
    expect(listed(ben)).to_have_text(["quality bad Wrong date Ann", "quality good Ben"])
    expect(ben.get_by_label("Remove the annotation")).to_have_count(1)

    expect(listed(ann).first).to_contain_text("Ann")
    annotate(ann, score="0")
    expect(listed(ann)).to_have_text(
        ["quality bad 0 Wrong date Ann", "quality good Ben"], use_inner_text=True
    )
    ann.get_by_role("button", name="Annotate").click()
    expect(ann.get_by_label("Explanation")).to_have_value("Wrong\ndate")
    expect(ann.get_by_label("Label", exact=True)).to_have_value("bad")
    ann.get_by_label("Name", exact=True).fill("tone")
    expect(ann.get_by_label("Explanation")).to_have_value("")


def test_an_older_tab_erases_nothing_and_a_click_beside_the_draft_is_harmless(open_tab, address):
    first, older = open_tab("Ann"), open_tab("Ann")
    for tab in (first, older):
        tab.goto(address)
    annotate(first, label="bad", explanation="Wrong date")
    older.get_by_role("button", name="Annotate").click()
    older.keyboard.type("un")
    older.get_by_role("heading", name="agent").last.click()
    older.keyboard.type("usual")
    older.get_by_role("button", name="Save").click()
    expect(older.locator("#annotate [role=alert]")).to_contain_text("to “bad, Wrong date”")
    older.get_by_role("button", name="Save").click()
    expect(listed(older)).to_have_text(["quality unusual Wrong date Ann"])


def test_a_draft_outlasts_a_change_of_tab_or_span(open_tab, address):
    tab = open_tab()
    tab.goto(address)
    tab.get_by_role("button", name="Annotate").click()
    tab.get_by_label("Your name").fill("Cy")
    tab.keyboard.press("Enter")
    tab.get_by_label("Explanation").fill("Half a thought")
    tab.get_by_role("link", name="Attributes").click()
    expect(tab.get_by_label("Find an attribute")).to_be_visible()
    expect(tab.get_by_label("Explanation")).to_have_value("Half a thought")

    tab.get_by_role("treeitem").last.click()
    expect(tab.locator("#annotate")).to_be_hidden()
    tab.get_by_role("treeitem").first.click()
    tab.get_by_role("button", name="Save").click()
    tab.get_by_role("link", name="Content", exact=True).click()
    expect(listed(tab)).to_have_text(["quality Half a thought Cy"])
