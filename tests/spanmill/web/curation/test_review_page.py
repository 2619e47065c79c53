import pytest
from playwright.sync_api import expect

from tests.support.otlp import request, span

BIG = 2**53 + 1


@pytest.fixture
def review(page, server, project):
    """Three failed spans to review. The last gave no output."""
    gave = {"output.value": f'{{"desk": "billing", "order": {BIG}}}'}
    spans = [
        span("route", "CHAIN", {"input.value": f"ticket {n}"} | (gave if n < 2 else {}), error="no")
        for n in range(3)
    ]
    for one in spans:
        server.send(request(project, one))
        body = {"project": project, "dataset": project, "span_ids": [one.span_id.hex()]}
        assert server.http.post("/v1/promotions", json=body).is_success
    page.goto(f"/datasets/{project}/review")

    def press(key, then):
        page.keyboard.press(key)
        expect(page.locator("#review")).to_contain_text(then)

    return press


def outcomes(client, project):
    return [(one["review"], one["output"]) for one in client.datasets.examples(project)]


def test_each_decision_is_a_key_and_moves_on(page, review, client, project):
    review("a", "ticket 1")
    page.keyboard.press("c")
    page.keyboard.type("a refund")
    review("Control+Enter", "2 of 3 reviewed")
    review("r", "Nothing left to review")
    assert outcomes(client, project) == [
        ("accepted", {"desk": "billing", "order": BIG}),
        ("corrected", {"desk": "a refund", "order": BIG}),
    ]


def test_undo_goes_back_through_the_decisions_even_after_a_reload(page, review, client, project):
    review("a", "ticket 1")
    review("r", "ticket 2")
    page.reload()
    review("u", "ticket 1")
    review("u", "0 of 3 reviewed")
    expect(page.get_by_role("button", name="Undo")).to_be_disabled()
    assert outcomes(client, project) == [("needs_review", {})] * 3


def test_skipped_examples_come_round_again(page, review):
    review("j", "ticket 1")
    review("j", "ticket 2")
    page.reload()
    expect(page.get_by_role("region", name="Input")).to_contain_text("ticket 2")
    review("r", "ticket 0")


def test_a_held_key_decides_once(page, review, client, project):
    page.keyboard.down("a")
    expect(page.get_by_text("ticket 1")).to_be_visible()
    page.keyboard.down("a")
    page.keyboard.up("a")
    review("j", "ticket 2")
    assert [state for state, _ in outcomes(client, project)].count("accepted") == 1


def test_a_span_without_output_is_corrected_in_the_shape_of_the_others(
    page, review, client, project
):
    review("a", "ticket 1")
    review("j", "The span gave no output.")
    page.keyboard.press("c")
    review("Control+Enter", "Write the expected output")
    page.get_by_text("As JSON").click()
    page.get_by_label("Expected output as JSON").fill(f'{{"desk": "x", "order": {BIG + 2}}}')
    expect(page.get_by_role("textbox", name="desk")).to_have_value("x")
    review("Control+Enter", "2 of 3 reviewed")
    assert outcomes(client, project)[2] == ("corrected", {"desk": "x", "order": BIG + 2})


def test_all_that_match_are_rejected_at_once_and_one_is_brought_back(page, review, client, project):
    page.goto(f"/datasets/{project}?review=needs_review&search=billing")
    page.get_by_role("button", name="Reject all that match").click()
    page.locator("#confirmation").get_by_role("button", name="Reject").click()
    expect(page.get_by_text("No examples match")).to_be_visible()
    assert len(outcomes(client, project)) == 1

    page.get_by_label("Review state").select_option("rejected")
    page.get_by_role("link", name="ticket 0").click()
    page.get_by_role("button", name="Bring back").click()
    expect(page.get_by_text("Brought the example back")).to_be_visible()
    assert len(outcomes(client, project)) == 2
