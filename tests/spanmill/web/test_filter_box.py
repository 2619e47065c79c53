import pytest
from playwright.sync_api import expect

from spanmill.web.links import project_url
from tests.support.otlp import request, span


@pytest.fixture
def spans(server, project):
    texts = ["I can't log in", "A refund, please"]
    made = [span(f"turn {n}", "AGENT", {"input.value": text}) for n, text in enumerate(texts)]
    made[0].trace_id = bytes.fromhex("07") + made[0].trace_id[1:]  # Python reads it as octal.
    server.send(request(project, *made))
    return made


def test_an_id_opens_its_trace(server, project, spans):
    trace_id, span_id = spans[0].trace_id.hex(), spans[0].span_id.hex()
    for typed in (trace_id, f" 0x{trace_id.upper()}", span_id, f"00-{trace_id}-{span_id}-01"):
        for page in ("spans", "failures"):
            reply = server.http.get(project_url(project, page, where=typed))
            assert f"/traces/{trace_id}" in reply.headers["location"]
    unknown = server.http.get(project_url(project, "spans", where="07" * 16))
    assert "No trace or span has this id" in unknown.text


@pytest.mark.parametrize("typed", ["span_kind", "latency_ms >", "name == 'x", "status is None x"])
def test_a_wrong_filter_is_not_taken_for_words(server, project, spans, typed):
    assert (
        "The filter has a mistake"
        in server.http.get(project_url(project, "spans", where=typed)).text
    )


def test_words_are_searched_for_and_tabs_keep_the_filter_and_range(page, project, spans):
    page.goto(project_url(project, "spans", range="30d"))
    box = page.get_by_role("combobox", name="Filter")
    for typed, found in (("refund", "turn 1"), ("can't log in", "turn 0")):
        box.fill(typed)
        box.blur()
        expect(page.locator("#filter-note")).to_have_text("Press Enter to search for this text.")
        with page.expect_navigation():
            box.press("Enter")
        expect(page.locator(".row-link")).to_have_text([found])

    where = box.input_value()
    for tab in ("Conversations", "Overview", "Failures", "Spans"):
        with page.expect_navigation():
            page.get_by_role("navigation", name="Views").get_by_role("link", name=tab).click()
    expect(box).to_have_value(where)
    expect(page.get_by_role("link", name="30d")).to_have_attribute("aria-current", "page")
