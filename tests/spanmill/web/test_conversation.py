import json
from pathlib import Path

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from playwright.sync_api import expect

from spanmill.web.links import project_url
from tests.collector.model.test_chat import langchain
from tests.support.corpus import CORPUS
from tests.support.otlp import key_values, request, span


def turn(question, answer=None, **options):
    said = {"session.id": "a/b", "input.value": question} | (
        {"output.value": answer} if answer else {}
    )
    return span("turn", "AGENT", said, **options)


def tool(parent, result, **options):
    values = {"tool.name": "find_order", "input.value": '{"id": 7}', "output.value": result}
    return span("find_order", "TOOL", values, parent=parent, **options)


def test_a_conversation_reads_turn_by_turn(page, server, project):
    said = [langchain("human", "Where is it?"), langchain("ai", "In Oslo")]
    states = (json.dumps({"messages": messages}) for messages in (said[:1], said))
    turns = [turn("Hello", "Hi"), turn(*states, at=1)]
    server.send(request(project, *reversed(turns)))
    page.goto(f"/spans/{turns[1].span_id.hex()}")
    with page.expect_navigation():
        page.get_by_role("link", name="Conversation").click()
    expect(page.locator(".message .prose")).to_have_text(["Hello", "Hi", "Where is it?", "In Oslo"])

    page.get_by_role("button", name="Annotate").click()
    page.keyboard.type("resolved\n")
    expect(page.get_by_role("list", name="Annotations")).to_contain_text("resolved")

    page.get_by_role("link", name="Conversations").click()
    expect(page.get_by_role("row").last).to_contain_text("a/b Hello 2")


def test_the_list_keeps_to_the_filter_and_the_time_range(page, server, project):
    def opening(session, **options):
        return span("turn", "AGENT", {"session.id": session, "input.value": "Hi"}, **options)

    long_ago, lately = opening("long", at=-3 * 86_400), opening("long")
    old = opening("old", at=-2 * 86_400)
    steps = [tool(long_ago, "lost parcel", at=-3 * 86_400), tool(old, "found", at=-2 * 86_400)]
    server.send(request(project, long_ago, lately, old, *steps))
    for query, listed in {
        "range=all": ["old", "long"],
        "range=24h": ["long"],
        "range=all&where=span_kind == 'TOOL'": ["old", "long"],
        "range=all&where=lost parcel": ["long"],
        "range=24h&where=lost parcel": [],
    }.items():
        page.goto(f"/projects/{project}/conversations?{query}")
        expect(page.locator(".sessions .row-link")).to_have_text(listed)
    page.goto(f"/projects/{project}/conversations?where=name ==")
    expect(page.get_by_text("The filter has a mistake")).to_be_visible()


def test_a_crashed_turn_shows_its_error_and_steps_and_no_answer(page, server, project):
    root = turn("Where is it?", error=KeyError("sku"), ms=3000)
    call = span("plan", "LLM", {"input.value": "Go", "output.value": "Let me look."}, parent=root)
    failed = span("render", "CHAIN", parent=root, at=2, error=KeyError("sku"))
    server.send(request(project, root, call, tool(root, "shipped", at=1), failed))
    page.goto(project_url(project, "conversation", id="a/b"))
    expect(page.locator(".message-role")).to_have_text(["user"])
    expect(page.get_by_role("group", name="Error")).to_contain_text("KeyError: 'sku'")
    expect(page.get_by_text("shipped")).to_be_hidden()
    page.get_by_text("2 steps: find_order").click()
    expect(page.get_by_text("shipped")).to_be_visible()

    page.get_by_role("link", name="Open the trace").click()
    expect(page.get_by_role("treeitem", selected=True)).to_contain_text("render")


def test_failed_turns_are_reached_across_pages_and_can_be_dismissed(page, server, project):
    turns = [turn(f"Question {n * 7919}", "Fine.", at=n) for n in range(40)]
    errors = [tool(turns[n], "Error: no such order", at=n) for n in (3, 35)]
    server.send(request(project, *turns, *errors))
    page.goto(f"/spans/{turns[33].span_id.hex()}")
    page.get_by_role("link", name="Conversation").click()
    current = page.locator("article:target")
    expect(current).to_contain_text("Turn 34")
    for number in (36, 4):
        page.get_by_role("button", name="Next failed turn").click()
        expect(current).to_contain_text(f"Turn {number}")
        expect(current.get_by_role("list", name="Signals")).to_contain_text("no such order")

    page.get_by_role("button", name="Dismiss tool_error").click()
    expect(page.get_by_role("button", name="Next failed turn")).to_have_text("Next failed turn 1")
    page.get_by_role("button", name="Undo").click()
    expect(current.get_by_role("list", name="Signals")).to_be_visible()


def test_openais_own_instrumentation_shows_text_and_tool_runs(page, server, project):
    recorded = b"".join(map(Path.read_bytes, (CORPUS / "openinference-openai-chat").iterdir()))
    groups = ExportTraceServiceRequest.FromString(recorded).resource_spans
    calls = [each for group in groups for scope in group.scope_spans for each in scope.spans]
    calls = [call for call in calls if "A-1042" in str(call.attributes)]
    for call in calls:
        call.attributes.extend(key_values({"session.id": "order"}))
    server.send(request(project, *calls))
    page.goto(project_url(project, "conversation", id="order"))
    turns = page.locator(".turns")
    expect(turns.locator(".answered").first).to_contain_text("Calls lookup_order(")
    expect(turns.locator(".answered .prose")).to_contain_text(["Order A-1042 has shipped"])
    expect(turns.get_by_text("Where is my order A-1042?")).to_have_count(1)
    expect(turns).not_to_contain_text("choices")
