from datetime import UTC, datetime

import pytest
from playwright.sync_api import expect

from spanmill.web.links import project_url, trace_url
from tests.support.otlp import EPOCH, SECOND, request, span


def numbered(count, **options):
    return [
        span(
            f"s{n}",
            "CHAIN",
            {"input.value": f"question {n}", "app.tier": "gold"},
            ms=count - n,
            **{"at": n} | options,
        )
        for n in range(count)
    ]


def names(page):
    return page.locator("tbody .row-link")


def test_the_filter_completes_fields_values_attributes_and_annotations(
    page, server, client, project
):
    first, second = numbered(2)
    server.send(request(project, first, second))
    client.spans.annotate([first.span_id.hex()], f"{project}'s", label="bad")
    page.goto(f"/projects/{project}/spans")
    page.keyboard.press("/")
    for typed, offered in (
        ("span_k", "span_kind"),
        (" == 'CH", "CHAIN"),
        (" and app.t", "app.tier"),
        (f" == 'gold' and annotations['{project}", f"{project}'s"),
        (".la", "label"),
    ):
        page.keyboard.type(typed)
        expect(page.locator("#completions code").first).to_have_text(offered)
        page.keyboard.press("Tab")
    page.keyboard.type(" == 'bad'\n")
    expect(names(page)).to_have_text(["s0"])
    expect(page.get_by_role("combobox", name="Filter")).to_have_value(
        "span_kind == 'CHAIN' and app.tier == 'gold' and "
        f"annotations['{project}\\'s'].label == 'bad'"
    )


def test_a_mistake_is_underlined_as_it_is_typed_and_after_it_is_sent(page, server, project):
    server.send(request(project, span()))
    page.goto(f"/projects/{project}/spans")
    page.get_by_role("combobox", name="Filter").fill("name == '😀😀' and status == 'ERROR'")
    expect(page.locator("mark")).to_have_text("status")
    page.keyboard.press("Enter")
    expect(page.get_by_text("The filter has a mistake")).to_be_visible()
    expect(page.locator("mark")).to_have_text("status")
    expect(page.locator("#filter-note")).to_contain_text("status_code")


@pytest.mark.parametrize("options", [{}, {"at": 0}], ids=["distinct times", "equal times"])
def test_paging_shows_every_span_once_in_both_directions(page, server, project, options):
    server.send(request(project, *numbered(120, **options)))
    page.goto(f"/projects/{project}/spans")
    expect(page.locator("#matched")).to_have_text("120 spans")
    pages = [names(page).all_inner_texts()]
    for link in ("Next", "Next", "Previous", "Previous"):
        with page.expect_navigation():
            page.get_by_role("link", name=link).click()
        pages.append(names(page).all_inner_texts())
    assert sorted(pages[0] + pages[1] + pages[2]) == sorted(f"s{n}" for n in range(120))
    assert pages[3:] == [pages[1], pages[0]]
    expect(page.locator("[rel=prev]")).to_have_count(0)


def test_sorting_by_latency(page, server, project):
    server.send(request(project, *numbered(3)))
    page.goto(f"/projects/{project}/spans")
    expect(names(page)).to_have_text(["s2", "s1", "s0"])
    page.get_by_role("link", name="Latency").click()
    expect(names(page)).to_have_text(["s0", "s1", "s2"])


def test_rows_chosen_by_keyboard_are_added_with_a_mapping(page, server, client, project):
    server.send(request(project, *numbered(4)))
    page.goto(f"/projects/{project}/spans")
    for key in "jxjjxa":
        page.keyboard.press(key)
    dialog = page.get_by_role("dialog", name="Add 2 selected spans to a dataset")
    dialog.get_by_label("Dataset").fill(project)
    dialog.get_by_text("Mapping and splits").click()
    dialog.get_by_label("Input", exact=True).fill("ticket=input.value +")
    page.expected_statuses.add(422)
    expect(dialog.locator("#preview .notice")).to_contain_text("at character")
    dialog.get_by_label("Input", exact=True).fill("ticket=input.value")
    expect(dialog.get_by_label("Preview")).to_contain_text('"ticket": "question 3"')
    page.keyboard.press("Control+Enter")

    expect(page.get_by_role("img", name=f"In {project}")).to_have_count(2)
    inputs = sorted(example["input"]["ticket"] for example in client.datasets.examples(project))
    assert inputs == ["question 1", "question 3"]


def test_adding_everything_keeps_to_the_filter_and_the_time_range(page, server, client, project):
    old = span("old", "CHAIN", {"input.value": "old"}, at=-7200)
    server.send(request(project, old, *numbered(60)))
    page.goto(project_url(project, "spans", where="name != 's7' # not this one"))
    page.get_by_role("button", name="Custom").click()
    since = datetime.fromtimestamp(EPOCH // SECOND - 60, UTC)
    page.get_by_label("From").fill(f"{since:%Y-%m-%dT%H:%M}")
    with page.expect_navigation():
        page.keyboard.press("Enter")
    expect(page.locator("#matched")).to_have_text("59 spans")

    page.get_by_label("Select this page").check()
    expect(page.get_by_role("button", name="Add 50 to dataset")).to_be_visible()
    page.get_by_role("button", name="Select all that match").click()
    page.get_by_role("button", name="Add all to dataset").click()
    page.get_by_role("dialog").get_by_role("button", name="Add to dataset").click()
    expect(page.get_by_text("Added 59 examples")).to_be_visible()


@pytest.mark.parametrize("name", ["a/traces/b?c#d %2F <i>é", "..", "two\nlines"])
def test_a_project_can_have_any_name(page, server, name):
    sent = span("the one", error="no")
    server.send(request(name, sent))
    page.goto(project_url(name, "failures"))
    for role, label in (("link", "exception"), ("button", "Apply"), ("link", "the one")):
        with page.expect_navigation():
            page.get_by_role(role, name=label).click()
    page.get_by_role("link", name="Events").click()
    expect(page.get_by_text("This span has no events")).to_be_visible()


def test_a_bad_address_gets_a_page_that_says_why(server, project):
    sent = span()
    server.send(request(project, sent))
    for address, status, words in (
        (project_url(f"{project}x", "spans"), 404, "Did you mean"),
        (project_url(project, "spans", after="junk"), 422, "cursor"),
        (project_url(project, "spans", range="year"), 422, "range"),
        (
            project_url(project, "failures", **{"from": "0001-01-01", "to": "9999-12-31"}),
            200,
            "No failures here",
        ),
        (
            project_url(project, "charts", **{"from": "9999-01-01", "to": "0001-01-01"}),
            200,
            "No spans",
        ),
        (
            project_url(project, "charts", **{"from": "0001-01-01", "to": "9999-01-01"}),
            200,
            "Volume",
        ),
        (project_url(project, "spans", where="in_dataset('absent')"), 200, "has a mistake"),
        (project_url(project, "conversation", id="\0"), 404, "no session"),
        (trace_url(project, sent.trace_id.hex(), "f" * 16), 404, "no span"),
        ("/traces/xyz", 404, "32 hex digits"),
        (f"/spans/{'f' * 16}", 404, "no span"),
    ):
        response = server.http.get(address)
        assert (response.status_code, words in response.text) == (status, True), address
        assert response.headers["content-type"].startswith("text/html")


def test_pages_stay_out_of_the_openapi_document(server):
    paths = server.http.get("/openapi.json").json()["paths"]
    assert "/v1/promotions" in paths
    assert [path for path in paths if path == "/" or path.startswith("/projects")] == []
