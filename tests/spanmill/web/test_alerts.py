"""The Alerts page."""

from contextlib import closing

from playwright.sync_api import expect

from tests.support.receiver import Receiver


def test_an_alert_is_made_tested_and_changed(open_tab, client, project):
    page = open_tab("Ada")
    page.goto(f"/projects/{project}/alerts")
    with closing(Receiver()) as receiver:
        page.get_by_role("button", name="New alert").click()
        form = page.get_by_role("dialog", name="New alert")
        form.get_by_label("Name").fill(project)
        form.get_by_label("When").select_option("rate")
        form.get_by_label("Filter").fill("latency_ms > 5000")
        form.get_by_label("Above, in percent").fill("7")
        form.get_by_label("Webhook address").fill(receiver.url)
        form.get_by_role("button", name="Create the alert").click()
        expect(page.locator(".properties")).to_contain_text("Over 7% of traces match in 15 min")
        assert "T0PSECRET" not in page.content()

        receiver.status = 500
        page.get_by_role("button", name="Send a test").click()
        expect(page.get_by_label("History")).to_contain_text("The receiver answered 500.")
        expect(page.get_by_role("navigation", name="Alerts")).to_contain_text("Failing")
    page.get_by_role("button", name="Show the signing secret").click()
    expect(page.locator(".properties")).to_contain_text(client.alerts.signing_secret(project))

    page.get_by_role("button", name="Edit").click()
    form = page.get_by_role("dialog", name="Edit the alert")
    form.get_by_label("Name").fill(f"{project} 2")
    form.get_by_label("When").select_option("new-failure")
    form.get_by_role("button", name="Save").click()
    expect(page.locator(".properties")).to_contain_text("A new failure")
    expect(page.get_by_role("heading", name=f"{project} 2")).to_be_visible()
    client.alerts.delete(f"{project} 2")
