"""Prompts, the playground, and the whole loop that ends in it."""

import json

import pytest
from playwright.sync_api import expect

import spanmill
from tests.support.model_api import KEY, ModelApi
from tests.support.otlp import request, span
from tests.support.server import Server

BIG = 2**53 + 1
HOSTILE = "</textarea></script>\"'><img src=x onerror=alert(1)><b id=injected>{{7*7}}"


@pytest.fixture(scope="module")
def model_api():
    api = ModelApi()
    yield api
    api.stop()


@pytest.fixture(scope="module")
def server(model_api, tmp_path_factory):
    own = Server(tmp_path_factory.mktemp("playground") / "data", env=model_api.environment)
    yield own
    own.stop()


@pytest.fixture
def client(server, model_api):
    model_api.reset()
    with spanmill.Client(server.url) as connected:
        yield connected


def chat_span(question, answer, **fields):
    attributes = {
        "llm.provider": "openai",
        "llm.model_name": "echo",
        "llm.invocation_parameters": json.dumps({"temperature": 0.5, "seed": BIG}),
        "llm.input_messages.0.message.role": "system",
        "llm.input_messages.0.message.content": "Repeat it.\r\nExactly.",
        "llm.input_messages.1.message.role": "user",
        "llm.input_messages.1.message.content": question,
        "llm.output_messages.0.message.role": "assistant",
        "llm.output_messages.0.message.content": answer,
    }
    return span("answer", "LLM", attributes, **fields)


def start_run(page, model, name):
    page.get_by_label("Model", exact=True).fill(model)
    page.get_by_role("button", name="Run on a dataset").click()
    page.get_by_label("Experiment name").fill(name)
    page.get_by_role("button", name="Start the run").click()
    expect(page.locator("#progress")).to_contain_text(name)


def test_the_whole_loop(page, server, client, project):
    questions = [f"parcel {n}" for n in range(8)]
    server.send(request(project, *(chat_span(q, "no idea", error="unhelpful") for q in questions)))

    page.goto(f"/projects/{project}/failures")
    page.get_by_role("row").get_by_role("button", name="Add to dataset").click()
    page.get_by_role("dialog").get_by_role("button", name="Add to dataset").click()
    page.get_by_role("link", name="Review").click()

    for done in range(8):
        expect(page.get_by_text(f"{done} of 8 reviewed")).to_be_visible()
        question = page.get_by_role("region", name="Input").locator(".prose").last.inner_text()
        page.keyboard.press("c")
        page.keyboard.insert_text(question)
        page.keyboard.press("Control+Enter")
    page.get_by_role("link", name="Run an experiment").click()

    page.get_by_role("link", name="Run a prompt").first.click()
    page.get_by_label("The system message").fill("Repeat it.")
    for model in ("echo", "shout"):
        start_run(page, model, f"with-{model}")
        expect(page.locator("#progress")).to_contain_text("Completed")
    page.get_by_role("link", name="See the results").click()
    page.get_by_label("Compare with").select_option(label="with-echo")
    expect(page.get_by_role("heading", name="with-shout is worse than with-echo")).to_be_visible()
    row = page.locator(".outputs tbody tr").first
    expect(row.locator("ins")).to_have_text("PARCEL")
    expect(row.get_by_role("link", name="Trace")).to_have_count(2)

    row.get_by_role("link", name="Source").click()
    page.get_by_role("link", name="Replay").click()
    page.get_by_label("The user message").fill("a better idea")
    page.keyboard.press("Control+Enter")
    expect(page.get_by_role("region", name="Original")).to_contain_text("no idea")
    expect(page.locator("#reply ins")).to_have_text("a better")

    page.get_by_role("button", name="Save as a prompt").click()
    page.keyboard.type(project)
    page.keyboard.press("Enter")
    page.get_by_role("link", name="Open", exact=True).click()
    expect(page.locator(".conversation")).to_contain_text("a better idea")


def test_a_replay_sends_what_was_not_edited_as_it_was(page, server, client, model_api, project):
    original = chat_span("hello", "hi")
    server.send(request(project, original))
    page.goto(f"/playground?span={original.span_id.hex()}")
    page.get_by_label("Temperature").fill("0")
    page.get_by_role("button", name="Add a message").click()
    page.keyboard.press("Control+Enter")
    expect(page.locator("#reply .conversation")).to_contain_text("hello")

    sent = model_api.requests[-1].body
    assert (sent["temperature"], sent["seed"]) == (0, BIG)
    assert [m["content"] for m in sent["messages"]] == ["Repeat it.\r\nExactly.", "hello"]
    assert KEY not in page.content()
    assert model_api.url not in page.content()


def test_a_reply_streams_in_can_be_stopped_and_can_fail(page, client, model_api):
    page.goto("/playground")
    page.get_by_label("Model", exact=True).fill("held")
    page.get_by_label("The user message").fill("{{first}} second third")
    page.get_by_label("first").fill("early")
    page.keyboard.press("Control+Enter")
    expect(page.locator("#reply .prose")).to_have_text("early")
    page.get_by_role("button", name="Stop").click()
    expect(page.get_by_text("Stopped.")).to_be_visible()
    assert model_api.abandoned.wait(20)

    page.get_by_label("Model", exact=True).fill("missing")
    page.keyboard.press("Control+Enter")
    expect(page.locator("#reply").get_by_role("alert")).to_contain_text("does not exist")


def test_a_dataset_run_is_cancelled_and_resumed_at_its_address(page, client, model_api, project):
    client.datasets.add(project, [{"input": {"q": q}, "output": {"a": q}} for q in ("a b", "c d")])
    page.goto(f"/playground?dataset={project}")
    page.get_by_label("The user message").fill("{{q}}")
    start_run(page, "held", "slow")
    page.get_by_role("button", name="Cancel the run").click()
    expect(page.locator("#progress")).to_contain_text("Cancelled")

    page.reload()
    expect(page.get_by_label("The user message")).to_have_value("{{q}}")
    model_api.release.set()
    page.get_by_role("button", name="Resume").click()
    expect(page.locator("#progress .stat")).to_have_text("exact_match1")


def test_a_prompts_versions_are_diffed_tagged_and_added_to(page, client, project):
    for text in ("Be brief.", "Be kind."):
        messages = [{"role": "system", "content": text}]
        client.prompts.save(project, {"provider": "openai", "model": "echo", "messages": messages})
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(f"/prompts?search={project}")
    assert page.locator(".prompts").evaluate("table => table.parentNode.scrollWidth") <= 390
    page.get_by_role("link", name=project).click()
    page.get_by_role("link", name="Changes").click()
    expect(page.locator("del, ins")).to_have_text(["Be brief.", "Be kind."])

    page.goto(f"/prompts/{project}?version=1")
    page.keyboard.press("t")
    page.keyboard.type("production")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Tagged v1")).to_be_visible()
    page.goto(f"/prompts/{project}?version=production")
    page.get_by_role("link", name="Open in the playground").click()
    expect(page.get_by_label("The system message")).to_have_value("Be brief.")
    page.keyboard.press("s")
    page.keyboard.press("Enter")
    page.get_by_role("link", name="Open", exact=True).click()
    expect(page.get_by_role("heading", name="v3")).to_be_visible()


def save(page, name=None, tags=None):
    page.get_by_role("button", name="Save as a prompt").click()
    for label, text in (("Prompt name", name), ("Tags", tags)):
        if text:
            page.get_by_label(label).first.fill(text)
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.locator("#save")).to_be_hidden()


def test_saving_moves_no_tag_unasked_and_a_reload_shows_what_was_saved(
    page, server, client, project
):
    original = chat_span("hello", "hi")
    server.send(request(project, original))
    page.goto(f"/playground?span={original.span_id.hex()}")
    page.get_by_label("The user message").fill("hello {{who}}")
    page.get_by_label("who", exact=True).fill("Ada")
    page.keyboard.press("Control+Enter")
    expect(page.locator("#reply .conversation")).to_contain_text("hello Ada")
    save(page, project, "production")
    page.get_by_label("The user message").fill("a draft")
    save(page)
    assert client.prompts.get(f"{project}@production")["number"] == 1
    page.reload()
    expect(page.get_by_label("The user message")).to_have_value("a draft")
    expect(page.locator("#restored")).to_be_hidden()


def test_unsaved_edits_outlast_another_prompt(page, client, project):
    for name in "ab":
        messages = [{"role": "user", "content": name}]
        chat = {"provider": "openai", "model": "echo", "messages": messages}
        client.prompts.save(f"{project}-{name}", chat)
    page.goto(f"/playground?prompt={project}-a")
    page.get_by_label("The user message").fill("precious")
    page.get_by_label("Start from a prompt").select_option(f"{project}-b")
    page.get_by_role("button", name="Open it").click()
    expect(page.get_by_label("The user message")).to_have_value("b")
    page.go_back()
    expect(page.get_by_label("The user message")).to_have_value("precious")
    page.get_by_role("button", name="Discard them").click()
    expect(page.get_by_label("The user message")).to_have_value("a")


def test_unsaved_edits_outlast_the_sign_in(page, start_server, model_api):
    def sign_in(tab, key):
        tab.get_by_label("API key").fill(key)
        tab.get_by_role("button", name="Sign in").click()
        expect(tab.get_by_label("API key")).to_be_hidden()

    admin_key = "a-long-enough-configured-key"
    config = f"access = {{require_keys = true, admin_key = '{admin_key}'}}"
    guarded = start_server(config=config, env=model_api.environment)
    with spanmill.Client(guarded.url, api_key=admin_key) as admin:
        page.goto(f"{guarded.url}/playground")
        sign_in(page, admin.admin.create_key("writer", ["write"]))
        page.get_by_label("Model", exact=True).fill("shout")
        page.get_by_label("The user message").fill("precious")
        admin.admin.revoke_key("writer")
    page.expected_statuses.add(401)
    page.locator("#run").click()
    expect(page.locator("#reply")).to_contain_text("Your sign-in has ended")
    with page.expect_popup() as opened:
        page.get_by_role("link", name="Sign in").click()
    sign_in(opened.value, admin_key)
    page.locator("#run").click()
    expect(page.locator("#reply .conversation")).to_contain_text("PRECIOUS")
    expect(page.get_by_text("You are signed out")).to_be_hidden()


def test_a_run_survives_a_failed_poll_and_its_prompt(page, client, model_api, project):
    client.datasets.add(project, [{"input": {"q": "a b"}, "output": {"a": "a b"}}])
    messages = [{"role": "user", "content": "{{q}}"}]
    saved = client.prompts.save(
        project, {"provider": "openai", "model": "held", "messages": messages}
    )
    judge = {"kind": "judge", "value": "Be kind.", "model": "broken"}
    run = client.playground.start(project, project, evaluators=["contains", judge])
    client.prompts.delete(project)
    page.expected_statuses.add(503)
    page.goto(f"/playground?run={run['id']}&prompt={saved['id']}")
    expect(page.locator("#progress")).to_contain_text("Running")
    page.route("**/playground/runs/*", lambda route: route.fulfill(status=503))
    expect(page.locator("#progress")).to_contain_text("out of date")
    page.unroute("**/playground/runs/*")
    model_api.release.set()
    expect(page.get_by_role("button", name="Retry the missing scores")).to_be_visible()
    expect(page.locator("#progress .badge")).to_have_text("Unfinished")

    page.set_viewport_size({"width": 390, "height": 800})
    for button in page.locator("main .button:visible").all():
        box = button.bounding_box()
        assert box["x"] + box["width"] <= 390
    page.get_by_role("button", name="Run on a dataset").click()
    chosen = page.locator("[name=kind]:checked").evaluate_all("all => all.map(one => one.value)")
    assert chosen == ["contains", "judge"]
    expect(page.locator("[name=judge]")).to_have_value("Be kind.")


def test_a_judge_is_tried_created_and_checked(page, server, client, project):
    turns = [
        span("turn", "AGENT", {"input.value": HOSTILE, "output.value": answer})
        for answer in ("fine", f"wrong {HOSTILE}")
    ]
    server.send(request(project, *turns))
    client.spans.annotate(turns[0].span_id.hex(), "right", label="fail")
    page.goto(f"/projects/{project}/failures")
    page.get_by_role("link", name="Judges").click()
    page.get_by_role("button", name="New judge").click()
    for label, text in (("Name", "right"), ("Criteria", "It is right."), ("Model", "critic")):
        page.get_by_label(label).first.fill(text)
    page.get_by_label("Provider").select_option("openai")
    page.get_by_label("stored already").check()
    expect(page.get_by_role("button", name="Create")).to_be_disabled()
    page.get_by_role("button", name="Try on 5 spans").click()
    expect(page.locator("#judge-preview")).to_contain_text("Judge: fail")
    page.get_by_role("button", name="Create").click()

    expect(page.get_by_role("region", name="Check")).to_contain_text("do not trust")
    client.judges.wait("right")
    page.get_by_role("button", name="Check it").click()
    page.get_by_role("button", name="Check", exact=True).click()
    expect(page.get_by_role("region", name="Check")).to_contain_text("People: fail")
    expect(page.get_by_role("region", name="Failures")).to_contain_text(f"It said wrong {HOSTILE}")
    page.get_by_role("button", name="Pause").click()
    expect(page.get_by_role("region", name="State")).to_contain_text("Paused")


def test_hostile_text_stays_text_on_every_page(page, server, client, project):
    def post(path, **body):
        response = server.http.post(path, json=body)
        assert response.is_success, response.text
        return response.json()["data"]

    name, original = HOSTILE + project, chat_span(HOSTILE, HOSTILE, error=HOSTILE)
    server.send(request(name, original))
    recipe = {"project": name, "dataset": name, "splits": {HOSTILE: 1}}
    made = post("/v1/promotions", **recipe, description=HOSTILE)["dataset_id"]
    post("/v1/rules", **recipe, name=name)
    [example] = (one["node_id"] for one in client.datasets.examples(made))
    client.datasets.edit(made, example, output={HOSTILE: HOSTILE})
    client.datasets.tag(made, HOSTILE)
    chat = {
        "provider": "openai",
        "model": HOSTILE,
        "messages": [{"role": "system", "content": HOSTILE}],
    }
    for _ in range(2):
        post("/v1/playground/prompts", name=project, chat=chat, description=HOSTILE)
    run = {"dataset": made, "name": HOSTILE, "evaluators": [{"kind": "contains", "name": HOSTILE}]}
    runs = [post("/v1/playground/runs", **run, prompt=project)["id"] for _ in range(2)]
    for one in runs:
        page.goto(f"/playground?run={one}")
        expect(page.locator("#progress")).to_contain_text("Completed")

    both = f"experimentId={runs[0]}&experimentId={runs[1]}"
    views = (
        *("", f"/examples/{example}", f"/review?example={example}", "/versions", "/diff", "/rules"),
        *("/experiments", f"/compare?{both}&by=split", f"/compare/examples/{example}?{both}"),
    )
    for address in (
        *(f"/datasets/{made}{view}" for view in views),
        *("/datasets", "/prompts", f"/prompts/{project}", f"/prompts/{project}?against=1"),
        f"/playground?span={original.span_id.hex()}",
    ):
        page.goto(address)
        expect(page.locator(".waiting")).to_have_count(0)
        assert HOSTILE[:30] in page.locator("main").inner_text(), address
        assert page.locator("#injected, img[src=x]").count() == 0, address

    expect(page.get_by_label("The user message")).to_have_value(HOSTILE)
    page.keyboard.press("Control+Enter")
    expect(page.locator("#reply .conversation .prose")).to_have_text(HOSTILE)
