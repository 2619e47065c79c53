from playwright.sync_api import expect

from tests.support.otlp import request, span

CALL = {"llm.token_count.prompt": 1000, "llm.token_count.completion": 100}


def test_an_empty_server_says_what_to_do_and_notices_what_arrives(page, start_server):
    own = start_server()
    page.goto(own.url)
    expect(page.get_by_text(f"OTEL_EXPORTER_OTLP_ENDPOINT={own.url}")).to_be_visible()

    own.send(request("first", span(span_id=b"\0" * 8)))
    expect(page.get_by_text("The span id is not 8 bytes")).to_be_visible()

    own.send(request("first", span()))
    expect(page.get_by_text("The first span has arrived.")).to_be_visible()
    expect(page.get_by_role("region", name="first").get_by_role("figure")).to_have_count(4)


def test_the_charts_show_volume_errors_latency_and_cost(page, server, project):
    paid = CALL | {"llm.cost.total": 0.25}
    spans = [span("call", "LLM", paid, ms=2000) for _ in range(3)] + [span(ms=2000, error="no")]
    server.send(request(project, *spans))
    page.goto(f"/projects/{project}/overview")
    expect(page.locator("figcaption strong")).to_have_text(["4", "25%", "p50 2 s", "$0.75"])

    page.locator(".chart-slot", has_text="Spans 4").click()
    expect(page.locator("#matched")).to_have_text("4 spans")


def test_a_split_leads_to_the_spans_of_each_row(page, server, project):
    calls = [span("call", "LLM", CALL | {"llm.model_name": model}) for model in ("a", "a", "it's")]
    server.send(request(project, *calls))
    page.goto(f"/projects/{project}/overview")
    page.get_by_label("Split by", exact=True).last.fill("llm.model_name")
    page.get_by_role("button", name="Split").click()
    expect(page.locator(".split .row-link")).to_have_text(["a", "it's"])
    page.get_by_role("link", name="it's").click()
    expect(page.locator("#matched")).to_have_text("1 span")


def test_the_overview_and_its_links_keep_to_the_filter(page, server, project):
    calls = [span(name, "LLM", CALL, error="boom") for name in ("kept", "kept", "other")]
    server.send(request(project, *calls))
    page.goto(f"/projects/{project}/overview?by=span_kind&where=name == 'kept'")
    expect(page.locator(".overview .stats dd").first).to_have_text("2")
    expect(page.locator(".split td").nth(1)).to_have_text("2")
    page.locator(".signal-counts a").click()
    expect(page.locator(".failures code")).to_have_text(["kept"])
    page.go_back()
    page.locator(".split .row-link").click()
    expect(page.locator("#matched")).to_have_text("2 spans")


def test_an_unknown_price_is_not_shown_as_free(page, server, project):
    server.send(request(project, span("call", "LLM", CALL | {"llm.model_name": "home-made"})))
    page.goto(f"/projects/{project}/overview")
    expect(page.locator("figcaption strong").last).to_have_text("unknown")


def test_old_spans_show_without_choosing_a_range(page, server, project):
    server.send(request(project, span(at=-90 * 86_400)))
    page.goto(f"/projects/{project}/spans")
    expect(page.locator("#matched")).to_have_text("1 span")


def test_signing_in_and_out(page, start_server):
    key = "an-admin-key-that-is-long-enough"
    own = start_server(config=f'[access]\nrequire_keys = true\nadmin_key = "{key}"')
    page.goto(f"{own.url}/projects/default/spans")
    page.get_by_label("API key").fill(key)
    page.keyboard.press("Enter")
    expect(page.get_by_text("No spans match")).to_be_visible()
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("API key")).to_be_visible()
