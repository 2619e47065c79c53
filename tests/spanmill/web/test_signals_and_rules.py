"""The Signals page, and the states of a rule that its pages must show."""

from playwright.sync_api import expect

from tests.support.otlp import request, span


def test_a_signal_is_added_turned_off_and_removed(page, server, project):
    server.send(request(project, span("slow", ms=900), span("raised", error="boom")))
    page.expected_statuses = {400, 422}
    page.goto(f"/projects/{project}/failures")
    page.get_by_role("link", name="Signals").click()
    page.get_by_role("button", name="New signal").click()
    dialog = page.get_by_role("dialog")
    dialog.get_by_label("Name").fill("slow")
    dialog.get_by_label("Filter").fill("latency > 500")
    dialog.get_by_role("button", name="Add the signal").click()
    expect(dialog.get_by_role("alert")).to_contain_text("latency_ms")
    dialog.get_by_label("Filter").fill("latency_ms > 500")
    dialog.get_by_role("button", name="Add the signal").click()
    slow, raised = (page.get_by_role("listitem", name=name) for name in ("slow", "exception"))
    expect(slow.get_by_role("link")).to_have_text("1 span")
    raised.get_by_role("button", name="Turn off").click()
    expect(raised.get_by_role("button", name="Turn on")).to_be_visible()
    slow.get_by_role("button", name="Remove").click()
    page.get_by_role("dialog").get_by_role("button", name="Remove").click()
    expect(slow).to_have_count(0)


def test_buttons_act_on_the_rule_that_was_saved_and_its_counts_are_live(
    page, server, client, project
):
    server.send(request(project, span()))
    client.rules.create(f"a-{project}", project, project=project, where="name == 'never'")
    page.goto(f"/datasets/{project}/rules")
    page.get_by_role("button", name="New rule").click()
    dialog = page.get_by_role("dialog")
    dialog.get_by_label("Name").fill(f"b-{project}")
    dialog.get_by_label("Project", exact=True).fill(f"{project}x")
    dialog.get_by_role("button", name="Create the rule").click()
    expect(page.locator("#rules .notice")).to_contain_text(f"Did you mean '{project}'?")
    expect(page.get_by_role("link", name=f"b-{project}")).to_contain_text("Check it")
    expect(page.get_by_text("The rule is running")).to_have_count(0)

    page.get_by_role("button", name="Edit", exact=True).click()
    dialog.get_by_label("Filter").fill("name == 'cancelled'")
    dialog.get_by_role("button", name="Cancel").click()
    page.get_by_role("button", name="Edit", exact=True).click()
    client.rules.update(f"b-{project}", cap=50)
    dialog.get_by_label("Name").fill(f"c {project}&")
    dialog.get_by_label("Project", exact=True).fill(project)
    dialog.get_by_role("button", name="Save").click()
    expect(page.get_by_role("heading", name=f"c {project}&")).to_be_visible()
    server.send(request(project, span("new", "CHAIN", {"input.value": "Hi"})))
    expect(page.get_by_role("link", name=f"c {project}&")).to_contain_text("1 added")
    expect(page.locator("#rules")).to_contain_text("up to 50 examples")
    page.get_by_role("button", name="Pause").click()
    expect(page.get_by_role("button", name="Resume")).to_be_visible()
    statuses = [rule["status"] for rule in client.rules.list() if rule["dataset"] == project]
    assert statuses == ["active", "paused"]


def test_a_rule_whose_dataset_was_deleted_stays_in_sight(page, server, client, project):
    rule = client.rules.create(project, project)
    server.http.delete(f"/v1/datasets/{rule['dataset_id']}").raise_for_status()
    page.goto("/datasets")
    page.locator(".notice", has_text=project).get_by_role("button", name="Delete the rule").click()
    page.get_by_role("dialog").get_by_role("button", name="Delete").click()
    expect(page.locator(".notice", has_text=project)).to_have_count(0)
    assert project not in [each["name"] for each in client.rules.list()]
