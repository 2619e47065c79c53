import json

import pytest
from playwright.sync_api import expect

from spanmill.web.links import project_url, trace_url
from tests.support.corpus import EXPECTED, send_recording
from tests.support.otlp import request, span

CALL = "llm.output_messages.0.message.tool_calls.0.tool_call.function"
CHAT = {
    "llm.input_messages.0.message.role": "user",
    "llm.input_messages.0.message.content": "Where is my parcel?",
    "llm.output_messages.0.message.role": "assistant",
    f"{CALL}.name": "look_up",
    f"{CALL}.arguments": '{"parcel": 9007199254740993}',
    "order.id": 2**63 - 1,
}
DOCUMENT = {
    "retrieval.documents.0.document.content": "Lost after ten days.",
    "retrieval.documents.0.document.score": 0.875,
}


@pytest.fixture
def trace(server, project):
    root = span("agent", "AGENT", {"input.value": "hello"}, ms=4000)
    plan = span("plan", "LLM", CHAT, parent=root, at=1, ms=1000)
    search = span("search", "RETRIEVER", DOCUMENT, parent=plan, at=1.5)
    tool = span("look_up", "TOOL", parent=root, at=3, error=TimeoutError("no answer"))
    server.send(request(project, root, plan, search, tool))
    return {each.name: each for each in (root, plan, search, tool)}


def details(page):
    return page.get_by_role("region", name="Span details")


def test_a_span_id_alone_opens_its_conversation_with_exact_numbers(page, trace):
    span_id = trace["plan"].span_id.hex()
    page.goto(f"/spans/{span_id}")
    expect(page.locator(".message-role")).to_have_text(["user", "assistant"])
    expect(page.locator(".tool-call")).to_contain_text('"parcel": 9007199254740993')
    expect(page.get_by_role("link", name="Replay")).to_have_attribute(
        "href", f"/playground?span={span_id}"
    )
    bar = page.get_by_role("treeitem", selected=True).locator(".step-bar")
    assert bar.evaluate("bar => [bar.style.left, bar.style.width]") == ["25%", "25%"]

    page.keyboard.press("2")
    page.get_by_label("Find an attribute").fill("order")
    expect(details(page).get_by_role("row")).to_have_text(["order.id 9223372036854775807"])


def test_the_keyboard_walks_the_tree_and_the_address_follows(page, trace):
    page.goto(f"/traces/{trace['agent'].trace_id.hex()}")
    expect(page.locator(".step-name")).to_have_text(["agent", "plan", "search", "look_up"])
    page.keyboard.press("j")
    page.keyboard.press("j")
    expect(details(page)).to_contain_text("Lost after ten days.")
    expect(details(page)).to_contain_text("score 0.875")
    page.keyboard.press("ArrowLeft")
    page.keyboard.press("ArrowLeft")
    expect(page.locator(".step-name")).to_have_text(["agent", "plan", "look_up"])
    page.keyboard.press("e")
    expect(page.get_by_role("region", name="Error")).to_have_text("TimeoutError no answer")
    page.reload()
    expect(page.get_by_role("treeitem", selected=True)).to_contain_text("look_up")


def test_annotating_in_place_and_adding_to_a_dataset(page, trace, server, client, project):
    span_id = trace["plan"].span_id.hex()
    client.spans.annotate([span_id], "quality", label="fine", annotator_kind="LLM")
    page.goto(f"/spans/{span_id}")
    page.keyboard.press("n")
    page.keyboard.type("bad")
    page.get_by_label("Score").fill("0")
    page.keyboard.press("Enter")
    expect(page.get_by_role("list", name="Annotations")).to_contain_text("bad")
    stored = server.http.get(f"/v1/projects/{project}/span_annotations?span_ids={span_id}")
    results = [(a["result"]["label"], a["result"]["score"]) for a in stored.json()["data"]]
    assert results == [("bad", 0), ("fine", None)]

    page.keyboard.press("a")
    page.keyboard.type(f"{project}\n")
    expect(page.get_by_role("list", name="Datasets")).to_have_text(f"In {project} needs review")
    expect(page.get_by_role("tree").get_by_label("In a dataset")).to_have_count(1)

    page.get_by_label("Remove the annotation quality").last.click()
    page.get_by_role("button", name="Remove", exact=True).click()
    expect(page.get_by_role("list", name="Annotations")).not_to_contain_text("bad")


def test_a_trace_of_5000_spans_draws_only_what_is_in_view(page, server, project):
    root = span("root", ms=6000)
    children = [span(f"child {n}", parent=root, at=n / 1000) for n in range(4999)]
    server.send(request(project, root, *children))
    page.goto(f"/spans/{children[-1].span_id.hex()}")
    expect(page.get_by_role("treeitem", selected=True)).to_be_in_viewport()
    assert page.get_by_role("treeitem").count() < 100
    page.get_by_label("Find a span").fill("child 2345")
    page.keyboard.press("Enter")
    expect(details(page).get_by_role("heading", name="child 2345")).to_be_visible()


def test_a_span_of_5_mb_is_cut_on_the_page_and_whole_behind_a_link(page, server, project):
    text, structure = "word " * 500_000, json.dumps(list(range(350_000)))
    sent = span("large", "CHAIN", {"input.value": text, "output.value": structure})
    server.send(request(project, sent))
    assert len(server.http.get(project_url(project, "spans")).content) < 100_000
    assert len(page.goto(f"/spans/{sent.span_id.hex()}").body()) < 300_000
    links = page.get_by_role("link", name="Open all of it").all()
    assert [server.http.get(link.get_attribute("href")).text for link in links] == [text, structure]


def test_span_content_stays_text(page, server, client, project):
    markup = "</script></textarea>'\"><img id=planted src=/static/logo.svg>"
    image = "llm.input_messages.0.message.contents.0.message_content.image.image.url"
    attributes = {
        markup: markup,
        "session.id": markup,
        "input.value": json.dumps({markup: markup}),
        "llm.input_messages.0.message.role": markup,
        image: f"{server.url}/static/logo.svg",
        f"{CALL}.name": markup,
    }
    sent = span(markup, "LLM", attributes, error=ValueError(markup))
    server.send(request(project, sent))
    client.spans.annotate([sent.span_id.hex()], "check", label=markup, explanation=markup)
    trace = trace_url(project, sent.trace_id.hex())
    for address in (
        *(f"{trace}?tab={tab}" for tab in ("content", "attributes", "events")),
        *(project_url(project, name) for name in ("spans", "failures", "conversations")),
        project_url(project, "spans", where=markup),
        project_url(project, "conversation", id=markup),
    ):
        page.goto(address)
        expect(page.locator("main")).to_contain_text("<img id=planted")
        expect(page.locator("main img")).to_have_count(0)


def test_a_signal_shows_its_evidence_and_can_be_dismissed(page, server, project):
    root = span("agent", "AGENT", {"input.value": "Where is it?", "output.value": "Soon."})
    tool = span("find", "TOOL", {"output.value": '{"error": "no such order"}'}, parent=root)
    server.send(request(project, root, tool))
    page.goto(project_url(project, "spans"))
    expect(page.get_by_role("row", name="find")).to_contain_text("tool_error")
    page.goto(trace_url(project, root.trace_id.hex()))
    page.get_by_role("button", name="1 failed").click()
    expect(page.get_by_role("list", name="Signals")).to_contain_text("no such order")
    page.get_by_role("button", name="Dismiss tool_error").click()
    expect(page.locator("#next-failure")).to_be_hidden()
    page.reload()
    page.get_by_role("button", name="Restore tool_error").click()
    expect(page.get_by_role("tree").get_by_label("Failed")).to_have_count(1)


@pytest.mark.parametrize("width", [1280, 390])
def test_deep_names_and_all_buttons_fit(page, server, project, width):
    chain = [span("agent", "AGENT", {"session.id": "s", "input.value": "long " * 99})]
    for _ in range(30):
        chain.append(span("RunnableSequence", "LLM", parent=chain[-1], error="no answer"))
    server.send(request(project, *chain))
    page.set_viewport_size({"width": width, "height": 800})
    page.goto(f"/spans/{chain[-1].span_id.hex()}")
    name = page.get_by_role("treeitem", selected=True).locator(".step-name")
    assert name.evaluate("name => name.scrollWidth <= name.clientWidth")
    pages = ("spans", {}), ("conversations", {}), ("conversation", {"id": "s"})
    for address in (page.url, *(project_url(project, name, **query) for name, query in pages)):
        page.goto(address)
        expect(page.locator("h1")).to_be_visible()
        edges = page.locator("a:visible, button:visible").evaluate_all(
            "all => all.map((each) => each.getBoundingClientRect().right)"
        )
        assert max(*edges, page.evaluate("document.documentElement.scrollWidth")) <= width, address


def test_every_recorded_span_can_be_shown(server, client, project):
    for folder in EXPECTED:
        send_recording(server, folder, project)
    spans = server.http.get(f"/v1/projects/{project}/spans?limit=1000").json()["data"]
    assert len(spans) > 100
    # Each kind of span that a library makes, once.
    for each in {(s["name"], s["status_code"]): s["context"] for s in spans}.values():
        address = project_url(project, f"traces/{each['trace_id']}/details", span=each["span_id"])
        assert server.http.get(address).status_code == 200, address
