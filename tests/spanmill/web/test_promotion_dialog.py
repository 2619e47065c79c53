from playwright.sync_api import expect

from collector.contract.options import options_in
from curation.contract.promotions import PromotionOptions
from tests.support.otlp import request, span

KEY = "sk-proj-" + "a1B2" * 10


def asked(text, **options):
    return span("agent", "AGENT", {"input.value": text, "output.value": "Done."}, **options)


def test_a_cancelled_dialog_leaves_no_setting_behind(page, server, client, project):
    failures = [
        asked(f"{name} {KEY}", error=error("x")) for name, error in enumerate((OSError, KeyError))
    ]
    server.send(request(project, *failures))
    page.goto(f"/projects/{project}/failures")
    buttons, dialog = page.locator("[data-promote=once]"), page.get_by_role("dialog")
    buttons.first.click()
    dialog.get_by_label("Mask").select_option("none")
    dialog.get_by_text("Mapping and splits").click()
    dialog.get_by_label("Input", exact=True).fill("ticket=input.value")
    dialog.get_by_role("button", name="Cancel").click()

    buttons.last.click()
    dialog.get_by_label("Dataset").fill(project)
    dialog.get_by_role("button", name="Add to dataset").click()
    expect(page.get_by_text("Added 1 example")).to_be_visible()
    [example] = client.datasets.examples(project)
    assert "<SECRET_" in example["input"]["input"]


def test_add_all_applies_a_typed_filter_and_offers_every_option(page, server, client, project):
    server.send(request(project, asked("order ORD-1"), asked("order ORD-2"), asked("other")))
    page.goto(f"/projects/{project}/spans")
    page.get_by_label("Filter", exact=True).fill("'order' in input.value")
    page.get_by_role("button", name="Add all to dataset").click()
    dialog = page.get_by_role("dialog")
    dialog.get_by_label("Dataset").fill(project)
    for option in options_in(
        PromotionOptions, ("project", "where", "span_ids", "examine", "preview")
    ):
        expect(dialog.locator(f"[name={option.name}]").first).to_be_enabled()
    dialog.get_by_label("Merge near-duplicates too").check()
    dialog.get_by_text("More options").click()
    dialog.get_by_label("Also hide").fill(r"order=ORD-\d+")
    dialog.get_by_label("Send to review").select_option("all")
    dialog.get_by_role("button", name="Add to dataset").click()

    expect(page.get_by_text("Added 1 example")).to_be_visible()
    [example] = client.datasets.examples(project)
    assert (example["span_count"], example["review"]) == (2, "needs_review")
    assert "<ORDER_" in example["input"]["input"]


def test_a_failure_group_is_not_added_without_the_typed_filter(page, server, project):
    server.send(request(project, *(asked(text, error=OSError("x")) for text in ("order", "other"))))
    page.goto(f"/projects/{project}/failures")
    page.locator("#filter [name=where]").fill("'order' in input.value")
    page.locator("[data-promote=once]").click()
    expect(page.get_by_text("Applied the filter that you typed")).to_be_visible()
    page.locator("[data-promote=once]").click()
    page.get_by_role("dialog").get_by_label("Dataset").fill(project)
    page.get_by_role("dialog").get_by_role("button", name="Add to dataset").click()
    expect(page.get_by_text(f"Added 1 example to {project}.")).to_be_visible()


def test_nothing_new_makes_no_dataset(page, server, project):
    server.send(request(project, span("no content")))
    page.goto(f"/projects/{project}/spans")
    page.get_by_role("button", name="Add all to dataset").click()
    page.get_by_role("dialog").get_by_label("Dataset").fill(project)
    page.get_by_role("dialog").get_by_role("button", name="Add to dataset").click()
    expect(page.get_by_text("There was nothing new to add")).to_be_visible()
    assert server.http.get(f"/v1/datasets/{project}").status_code == 404


def test_the_failed_span_links_to_its_roots_example(page, server, client, project):
    root = asked("run")
    failed = span("lookup", "TOOL", {"input.value": "7"}, parent=root, error="boom")
    server.send(request(project, root, failed))
    options = {"project": project, "where": "status_code == 'ERROR'"}
    client.promotions.run(project, root=True, **options)
    page.goto(f"/projects/{project}/traces/{root.trace_id.hex()}?span={failed.span_id.hex()}")
    expect(page.get_by_label("Datasets").get_by_role("link", name=project)).to_be_visible()
    assert client.promotions.run(project, **options)["added"] == 1


def test_a_conversation_is_added_from_its_page_on_a_phone(page, server, client, project):
    turns = [asked(text, at=at) for at, text in enumerate(["Hello", "Where is my parcel?"])]
    for turn in turns:
        turn.attributes.add(key="session.id").value.string_value = "it's 7"
    server.send(request(project, *turns))
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(f"/projects/{project}/conversations")
    page.get_by_role("link", name="it's 7").click()
    page.get_by_role("button", name="Add to dataset").click()
    dialog = page.get_by_role("dialog")
    dialog.get_by_label("Dataset").fill(project)
    dialog.get_by_label("At most").fill("5")
    expect(dialog.get_by_label("What the sample covers")).to_contain_text("no signal")
    assert dialog.locator(".groups").bounding_box()["width"] > 250
    dialog.get_by_role("button", name="Add to dataset").click()

    expect(page.get_by_text("Added 1 example")).to_be_visible()
    [example] = client.datasets.examples(project)
    assert (len(example["input"]["messages"]), example["span_count"]) == (3, 2)
