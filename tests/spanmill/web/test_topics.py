from playwright.sync_api import expect

from tests.support.otlp import request, span
from tests.support.questions import QUESTIONS, send_questions


def test_a_failing_topic_that_the_dataset_lacks_is_added(page, server, client, project):
    send_questions(server, project)
    client.promotions.run(project, project=project, where="'password' in question", root=True)
    page.goto(f"/projects/{project}/failures")
    page.get_by_role("link", name="Topics").click()
    page.get_by_label("Covered by").select_option(project)
    page.wait_for_url("**dataset=**")
    page.get_by_role("link", name="Most failures").click()
    page.wait_for_url("**sort=failed**")

    worst = page.locator(".topics tbody tr").first
    for text in ("arranty", "40%", "truncated 2", "none"):
        expect(worst).to_contain_text(text)
    page.set_viewport_size({"width": 390, "height": 800})
    for cell in worst.locator("td.fit").all():
        assert cell.evaluate("cell => cell.scrollWidth <= cell.clientWidth + 1")
    worst.get_by_role("button", name="Add to dataset").click()
    page.locator("#promote-submit").click()
    expect(worst.locator("[data-label='in the dataset']")).to_have_text("5")


def test_find_similar_from_a_span_and_from_an_example(page, server, client, project):
    ids = send_questions(server, project)
    markup = "<b>password</b> help"
    server.send(request(project, span("agent", "AGENT", {"input.value": markup})))
    page.goto(f"/spans/{ids['password'][0]}")
    page.get_by_role("link", name="Find similar").click()
    rows = page.locator(".topics .row-link")
    expect(rows.first).to_have_text(QUESTIONS["password"][0])
    assert set(rows.all_inner_texts()[:5]) == {*QUESTIONS["password"], markup}

    client.promotions.run(project, project=project, span_ids=ids["warranty"][:1])
    [example] = client.datasets.examples(project)
    page.goto(f"/datasets/{project}/examples/{example['node_id']}")
    page.get_by_role("link", name="Find similar").click()
    expect(rows.first).to_have_text(QUESTIONS["warranty"][0])


def test_a_topic_opens_its_own_spans(page, server, project):
    send_questions(server, project)
    page.goto(f"/projects/{project}/topics")
    page.locator(".topics .row-link", has_text="arranty").click()
    page.wait_for_url("**topic=**")
    rows = page.locator(".topics .row-link")
    expect(rows).to_have_count(5)
    assert set(rows.all_inner_texts()) == set(QUESTIONS["warranty"])
    page.get_by_role("link", name="All topics").click()
    expect(page.get_by_role("columnheader", name="Failing")).to_be_visible()
    page.goto(f"/projects/{project}/topics?topic={'0' * 16}")
    expect(page.get_by_text("The topics have changed")).to_be_visible()
