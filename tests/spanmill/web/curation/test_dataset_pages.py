import json

import pytest
from playwright.sync_api import expect

from tests.support.otlp import request, span

BIG = 2**53 + 1


@pytest.fixture
def cases(client, project):
    """Sixty examples, of which every tenth is in the split `test`."""
    rows = [
        {"id": f"c{n}", "input": {"q": f"question {n}"}, "output": {"a": f"answer {n}"}}
        | {"splits": ["train" if n % 10 else "test"]}
        for n in range(60)
    ]
    client.datasets.add(project, rows)
    return f"/datasets/{project}"


def rows_of(page):
    return page.locator("tbody .row-link")


def confirm(page, verb):
    page.locator("#confirmation").get_by_role("button", name=verb).click()


def test_examples_are_paged_searched_and_filtered_by_split(page, cases, project):
    page.goto(f"/datasets?search={project}")
    page.get_by_role("link", name=project).click()
    expect(page.get_by_text("1–50 of 60")).to_be_visible()
    page.get_by_role("link", name="Next").click()
    expect(rows_of(page)).to_have_text([f"question {n}" for n in range(50, 60)])

    page.get_by_label("Split", exact=True).select_option("test")
    expect(rows_of(page)).to_have_count(6)
    page.get_by_role("link", name="question 10").click()
    page.get_by_role("link", name="Next example").click()
    expect(page.get_by_role("region", name="Input")).to_contain_text("question 20")

    page.goto(cases)
    page.get_by_label("Search examples").fill("ANSWER 42")
    page.keyboard.press("Enter")
    expect(rows_of(page)).to_have_text(["question 42"])


def test_editing_keeps_big_integers_exact_and_refuses_bad_json(page, client, project):
    given = {"order": BIG, "huge": 10**30, "ratio": 1.0, "q": "old"}
    client.datasets.add(project, [{"id": "one", "input": given, "metadata": {"n": -BIG}}])
    page.goto(f"/datasets/{project}/examples/one")
    expect(page.get_by_role("region", name="Input")).to_contain_text(str(BIG))
    page.keyboard.press("e")
    dialog = page.get_by_role("dialog")
    expect(dialog).to_be_visible()
    box = dialog.get_by_label("Input")
    box.fill(box.input_value().replace("old", "new"))
    dialog.get_by_label("Expected output").fill("[1]")
    page.keyboard.press("Control+Enter")
    expect(dialog.get_by_role("alert")).to_contain_text("must be a JSON object")
    dialog.get_by_label("Expected output").fill(f'{{"total": {BIG + 2}}}')
    page.keyboard.press("Control+Enter")
    expect(page.get_by_text("Saved as v2")).to_be_visible()

    saved = client.datasets.example(project, "one")
    assert json.dumps(saved["input"]) == json.dumps(given | {"q": "new"})
    assert (saved["output"], saved["metadata"]) == ({"total": BIG + 2}, {"n": -BIG})


def test_a_dataset_is_made_filled_by_hand_renamed_and_deleted(page, server, client, project):
    page.goto("/datasets")
    page.keyboard.press("n")
    page.keyboard.type(project)
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Add an example").click()
    page.get_by_role("dialog").get_by_label("Input").fill(f'{{"n": {BIG}}}')
    page.keyboard.press("Control+Enter")
    expect(rows_of(page)).to_have_text([str(BIG)])

    page.get_by_role("button", name="Dataset settings").click()
    page.get_by_role("dialog").get_by_label("Name").fill(f"{project}/b")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text(f"{project}/b")
    page.get_by_role("button", name="Dataset settings").click()
    page.get_by_role("button", name="Delete dataset").click()
    confirm(page, "Delete")
    expect(page.get_by_text("Deleted the dataset")).to_be_visible()
    assert server.http.get("/v1/datasets", params={"search": project}).json()["data"] == []


def test_selected_rows_get_splits_and_are_deleted(page, cases, client, project):
    page.goto(cases)
    page.get_by_label("Select c1", exact=True).click()
    page.get_by_label("Select c3", exact=True).click(modifiers=["Shift"])
    page.get_by_role("button", name="Set splits").click()
    page.keyboard.type("hard, test")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Set the splits")).to_be_visible()
    hard = client.datasets.examples(project, splits=["hard"])
    assert [example["id"] for example in hard] == ["c1", "c2", "c3"]

    page.get_by_label("Select c0", exact=True).click()
    page.get_by_role("button", name="Delete", exact=True).click()
    confirm(page, "Delete")
    expect(page.get_by_text("1–50 of 59")).to_be_visible()
    expect(page.locator("[data-select]:checked")).to_have_count(0)


def test_versions_are_compared_tagged_browsed_and_restored(page, cases, client, project):
    client.datasets.edit(project, "c1", output={"a": "answer one"})
    client.datasets.remove(project, "c2")
    page.goto(f"{cases}/diff?old=1")
    expect(page.locator("article .badge")).to_have_text(["Updated", "Removed"])
    expect(page.locator("del")).to_have_text("1")
    expect(page.locator("ins")).to_have_text("one")

    page.goto(f"{cases}/versions")
    page.get_by_label("Tag v1").click()
    page.keyboard.type("release/4")
    page.keyboard.press("Enter")
    expect(page.get_by_label("Remove the tag release/4")).to_be_visible()
    page.goto(f"{cases}?version=release/4")
    expect(page.get_by_text("An old version cannot be edited.")).to_be_visible()
    expect(page.get_by_text("1–50 of 60")).to_be_visible()

    page.goto(f"{cases}/versions")
    page.get_by_label("Restore v1").click()
    confirm(page, "Restore")
    expect(rows_of(page)).to_have_text(["v4", "v3", "v2", "v1"])
    assert client.datasets.example(project, "c1")["output"] == {"a": "answer 1"}


def test_removing_a_tag_named_with_dots_calls_no_other_address(page, cases, server, project):
    assert server.http.put(f"/v1/datasets/{project}/tags/%2E%2E", json={}).is_success
    page.goto(f"{cases}/versions")
    page.get_by_label("Remove the tag ..").click()
    expect(page.get_by_text("A browser cannot send the name")).to_be_visible()


def test_a_file_is_uploaded_and_exported(page, project):
    file = {"name": f"{project}.csv", "mimeType": "text/csv", "buffer": b"q,a\n007,x\n008,\n"}
    page.goto("/datasets")
    page.keyboard.press("u")
    dialog = page.get_by_role("dialog")
    dialog.locator("[type=file]").set_input_files(file)
    expect(dialog.get_by_role("alert")).to_contain_text("Choose which columns are the input")
    dialog.get_by_label("Use of q").select_option("input")
    dialog.get_by_label("Use of a").select_option("output")
    dialog.get_by_role("button", name="Upload").click()
    expect(page.get_by_text("Read 2 rows: 2 added.")).to_be_visible()
    expect(rows_of(page)).to_have_text(["007", "008"])

    page.get_by_role("button", name="Export").click()
    page.get_by_label("OpenAI fine-tuning").check()
    with page.expect_download() as download:
        page.get_by_role("button", name="Download").click()
    assert download.value.suggested_filename == f"{project}-v1.openai.jsonl"
    assert json.loads(download.value.path().read_text())["messages"][0]["content"] == "007"
    expect(page.get_by_text("Exported 1 example. Left out 1 with no input")).to_be_visible()


def test_a_rule_is_made_shows_its_history_and_is_paused(page, server, client, project):
    server.send(request(project, span("a", "TOOL", {"input.value": "parcel"}, error="late")))
    client.datasets.create(project)
    page.goto(f"/datasets/{project}/rules")
    page.keyboard.press("n")
    dialog = page.get_by_role("dialog")
    dialog.get_by_label("Name").fill(f"{project}/late")
    dialog.get_by_label("Project", exact=True).fill(project)
    dialog.get_by_label("Filter").fill("status_code == 'ERROR'")
    dialog.get_by_role("button", name="Create the rule").click()
    expect(page.get_by_text("The rule is running")).to_be_visible()
    for _ in range(200):
        if rows_of(page).count():
            break
        page.reload()

    page.get_by_role("button", name="Pause").click()
    expect(page.get_by_role("button", name="Resume")).to_be_visible()
    page.get_by_role("button", name="Edit").click()
    dialog.get_by_label("Take, in percent").fill("25")
    page.keyboard.press("Enter")
    expect(page.get_by_text("25% of matches")).to_be_visible()

    page.get_by_role("link", name="v2").click()
    page.get_by_role("link", name="parcel").click()
    page.locator("[data-key=t]").click()
    assert f"/projects/{project}/traces/" in page.url


@pytest.mark.parametrize(
    ("address", "status"),
    [
        ("?version=v9", 404),
        ("?offset=-1", 422),
        ("?offset=99999999999999999999", 422),
        ("?offset=999&split=none&review=&search=%00", 200),
        ("/examples/none", 404),
        ("/versions?offset=999", 200),
        ("/diff?old=none", 404),
        ("/review?after=999999&split=none", 200),
        ("/rules?rule=none", 200),
        ("/experiments?search=none", 200),
        ("/compare", 307),
        ("/compare?experimentId=none", 404),
        ("/compare/verdict", 422),
    ],
)
def test_an_odd_address_gets_a_page(server, cases, address, status):
    response = server.http.get(cases + address)
    assert response.status_code == status
    assert response.is_redirect or "text/html" in response.headers["content-type"]
