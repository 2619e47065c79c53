import pytest
from playwright.sync_api import expect

from tests.support.otlp import request, span


def failed(number):
    error = TimeoutError(f"depot {number} did not answer")
    return span("look_up", "TOOL", {"input.value": f"parcel {number}"}, at=number, error=error)


@pytest.fixture
def group(page, server, project):
    other = span("parse", "TOOL", {"input.value": "x"}, error=KeyError("city"))
    server.send(request(project, *map(failed, range(3)), other, span("look_up", "TOOL")))
    page.goto(f"/projects/{project}/failures")
    return page.get_by_role("row").filter(has_text="TimeoutError")


def test_a_group_leads_to_exactly_its_spans(page, group):
    expect(page.locator("tbody .number")).to_have_text(["3", "1"])
    group.get_by_role("link", name="TimeoutError").click()
    expect(page.locator("tbody .row-link")).to_have_text(["look_up"] * 3)


def test_a_group_becomes_a_dataset(page, group, client, project):
    group.get_by_role("button", name="Add to dataset").click()
    dialog = page.get_by_role("dialog")
    expect(dialog.locator(".stat")).to_have_text(
        ["Matching spans3", "New examples3", "Need review3"]
    )
    dialog.get_by_role("button", name="Add to dataset").click()
    expect(page.get_by_text(f"Added 3 examples to {project}-regressions.")).to_be_visible()
    assert len(list(client.datasets.examples(f"{project}-regressions"))) == 3

    group.get_by_role("button", name="Add to dataset").click()
    expect(dialog.get_by_text("Nothing new to add")).to_be_visible()


def test_a_group_becomes_a_rule_without_the_time_range(page, group, server, project):
    group.get_by_role("button", name="Make a rule").click()
    page.get_by_label("Rule name").fill(project)
    page.get_by_label("Take, in percent").fill("50")
    page.get_by_label("Stop after").fill("20")
    page.get_by_role("button", name="Create the rule").click()
    expect(page.get_by_text(f"The rule “{project}” is running.")).to_be_visible()

    rule = server.http.get(f"/v1/rules/{project}").json()["data"]
    assert (rule["rate"], rule["cap"], rule["backfill"]) == (0.5, 20, True)
    assert "TimeoutError" in rule["where"]
    assert "start_time" not in rule["where"]
