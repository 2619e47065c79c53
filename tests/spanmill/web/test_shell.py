import pytest
from playwright.sync_api import expect

from tests.support.otlp import request, span


def test_an_unknown_address_gets_a_page_in_a_browser_and_json_elsewhere(page, server):
    page.expected_statuses.add(404)
    response = page.goto("/nowhere")
    assert response.status == 404
    assert "default-src 'none'" in response.headers["content-security-policy"]
    expect(page.get_by_text("There is no page at this address.")).to_be_visible()
    assert server.http.get("/nowhere").json() == {"detail": "Not Found"}


def test_the_theme_follows_the_system_until_it_is_switched(page):
    page.expected_statuses.add(404)
    page.emulate_media(color_scheme="dark")
    page.goto("/nowhere")
    expect(page.locator("body")).to_have_css("background-color", "rgb(14, 15, 18)")
    page.get_by_label("Switch between light and dark").click()
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", "rgb(249, 249, 251)")


def test_the_question_mark_lists_the_shortcuts(page):
    page.expected_statuses.add(404)
    page.goto("/nowhere")
    page.keyboard.press("?")
    expect(page.get_by_role("dialog")).to_contain_text("Go to Datasets")


def test_scripts_keep_numbers_exact_and_get_the_servers_message(page):
    page.expected_statuses.add(404)
    page.goto("/nowhere")
    text = '{"id":9007199254740993,"whole":1.0,"small":7}'
    script = """async (text) => {
        const { api, parseJson } = await import("/static/js/api.js");
        const refusal = await api("GET", "/v1/nowhere").catch((error) => error.message);
        return [JSON.stringify(parseJson(text)), `${parseJson(text).id}`, refusal];
    }"""
    assert page.evaluate(script, text) == [text, "9007199254740993", "Not Found"]


@pytest.mark.parametrize("view", ["spans", "failures"])
def test_no_control_is_shown_before_its_script_has_run(page, server, project, view):
    server.send(request(project, span("parcel", error="lost")))
    held = []
    page.route("**/promote.js", lambda route: held.append(route))
    page.goto(f"/projects/{project}/{view}", wait_until="commit")
    button = page.locator("[data-promote]", has_text="to dataset").first
    button.wait_for(state="attached")
    page.wait_for_timeout(300)
    assert not button.is_visible()
    held[0].continue_()
    button.click()
    expect(page.get_by_role("dialog")).to_be_visible()
