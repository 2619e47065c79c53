import pytest
from playwright.sync_api import expect

from tests.support.experiments import ABSENT, CRASH, Suite


@pytest.fixture
def suite(server, project):
    return Suite(server, project, 30, splits=["easy"] * 20 + ["hard"] * 10)


@pytest.fixture
def pair(suite):
    """The candidate gets the last ten wrong, and crashes on the very last."""
    old = suite.experiment("old", ["it is right"] * 30, correct=[1] * 30)
    outputs = ["it is right"] * 20 + ["it is wrong"] * 9 + [CRASH]
    return old, suite.experiment("new", outputs, correct=[1] * 20 + [0] * 10)


def test_the_list_charts_scores_and_leads_to_the_verdict(page, phoenix, suite, pair):
    page.goto(phoenix.experiments.get_dataset_experiments_url(suite.id))
    expect(page.get_by_role("img", name="correct", exact=True)).to_be_visible()
    expect(page.get_by_role("row").filter(has_text="new")).to_contain_text("0.667")
    page.get_by_role("link", name="Compare", exact=True).click()

    expect(page.get_by_role("heading", name="new is worse than old")).to_be_visible()
    row = page.locator(".verdict").get_by_role("row").filter(has_text="correct")
    expect(row).to_contain_text("−0.333")
    drawn = row.locator(".range").bounding_box()
    assert drawn["x"] + drawn["width"] < row.locator(".zero").bounding_box()["x"] + 3
    expect(page.get_by_text("1 candidate run crashed.")).to_be_visible()


def test_the_regressions_switch_has_an_address_and_outputs_are_diffed(page, suite, pair):
    page.goto(f"/datasets/{suite.id}/compare?experimentId={pair[0]}&experimentId={pair[1]}")
    rows = page.locator(".outputs tbody tr")
    expect(rows).to_have_count(25)
    page.keyboard.press("r")
    expect(rows).to_have_count(10)
    assert "show=regressed" in page.url
    expect(rows.first).to_contain_text("it broke")
    expect(rows.last.locator("del, ins")).to_have_text(["right", "wrong"])
    expect(rows.last).to_contain_text("correct 0 (−1)")
    page.go_back()
    expect(rows).to_have_count(25)

    rows.first.get_by_role("link").first.click()
    expect(page.locator(".run-columns > *")).to_contain_text(["it is right", "it broke"])


def test_the_verdict_is_broken_down_and_an_evaluator_is_turned_round(page, suite, pair):
    page.goto(f"/datasets/{suite.id}/compare?experimentId=old&experimentId=new&by=nonsense")
    expect(page.locator("#verdict").get_by_role("alert")).to_contain_text("Group by 'split'")
    page.get_by_label("Break down by").fill("split")
    page.keyboard.press("Enter")
    expect(page.locator(".group").filter(has_text="hard").first).to_contain_text("Worse")

    page.get_by_role("button", name="correct").click()
    page.get_by_label("A lower score is better").check()
    page.keyboard.press("Control+Enter")
    expect(page.get_by_role("row").filter(has_text="Lower is better")).to_contain_text("Better")


def test_the_printed_address_shows_one_experiment_and_offers_the_baseline(
    page, phoenix, suite, pair
):
    page.goto(f"/datasets/{suite.id}/experiments")
    page.get_by_label("Tag old").click()
    page.keyboard.press("Enter")
    expect(page.get_by_label("Remove the tag baseline")).to_be_visible()

    page.goto(phoenix.experiments.get_experiment_url(suite.id, pair[1]))
    expect(page.locator(".stat").filter(has_text="Crashed")).to_have_text("Crashed1")
    page.get_by_role("link", name="Failed").click()
    expect(page.locator(".outputs .row-link")).to_have_text([str(n) for n in range(20, 30)])
    page.get_by_role("link", name="Compare with the baseline").click()
    expect(page.get_by_role("heading", name="new is worse than old")).to_be_visible()


def test_candidates_that_cover_different_examples_leave_each_experiment_one_mean(page, suite):
    suite.experiment("old", right=[1] * 6 + [0] * 24)
    suite.experiment("whole", right=[1] * 15 + [0] * 15)
    suite.experiment("cancelled", ["ok"] * 9 + [ABSENT] * 21, right=[1] * 30)
    means = {"old": "0.2", "whole": "0.5", "cancelled": "1 (21 missing)"}
    for order, figures in (
        (("old", "whole", "cancelled"), ["0.2", "0.5", "+0.3", "On 9 examples", "+0.333"]),
        (("cancelled", "old", "whole"), ["On 9 examples", "−0.333", "On 9 examples", "0"]),
    ):
        page.goto(f"/datasets/{suite.id}/compare?experimentId=" + "&experimentId=".join(order))
        own = page.get_by_role("region", name="Means").locator("[data-label=right]")
        expect(own).to_have_text([means[name] for name in order])
        shown = ".verdict td:is([colspan], [data-label=Baseline], [data-label=Candidate], :has(b))"
        expect(page.locator(shown)).to_have_text(figures)


def test_odd_results_are_shown_and_never_dropped(page, server, project):
    suite = Suite(server, project, 3)
    suite.experiment("a", [None, "", {"n": 2**53 + 1}], score=[1, 0.5, 0], tone=["calm"] * 3)
    suite.experiment("b", ["x", ABSENT, []], score=[float("nan"), ABSENT, CRASH], tone=["rude"] * 3)
    suite.upload([{"n": 0}, {"n": 1, "changed": True}, {"n": 2}])
    suite.experiment("c", repetitions=2, score=[0, 1] * 3)
    page.goto(f"/datasets/{suite.id}/compare?experimentId=a&experimentId=b&experimentId=c")
    for text in ("1 candidate run did not run.", "Left out: 1 that changed", "2 flaky"):
        expect(page.locator("#verdict")).to_contain_text(text)
    for text in ("Not run", "Left out", "score crashed", "tone rude", str(2**53 + 1)):
        expect(page.locator(".outputs")).to_contain_text(text)

    page.goto(f"/datasets/{suite.id}/experiments")
    expect(page.get_by_role("img", name="1 not a number, 2 missing")).to_be_visible()
    page.get_by_label("Delete b").click()
    page.locator("#confirmation").get_by_role("button", name="Delete").click()
    expect(page.locator("tbody .row-link")).to_have_text(["c", "a"])
    assert "score-charts" in server.http.get(f"/datasets/{suite.id}/experiments?scored=1").text


def test_what_went_wrong_is_in_view_at_any_width(page, server, project):
    suite = Suite(server, project, 2)
    calls = [{"tool_calls": [{"name": name, "arguments": {}}]} for name in ("find", "refund")]
    made = [
        suite.experiment("twin", [calls[0]] * 2, right=[1, 1]),
        suite.experiment("twin", [calls[1]] * 2, right=[1, CRASH]),
        suite.experiment("thrice", ["a", "a", CRASH, *"aaa"], repetitions=3, right=[1] * 6),
        suite.experiment("last", right=[1, 1]),
    ]
    address = f"/datasets/{suite.id}/compare?" + "&".join(f"experimentId={one}" for one in made)
    page.goto(address)
    for text in ("1 of 3 crashed", "it broke", "Not called find", "Added refund"):
        expect(page.locator(".outputs")).to_contain_text(text)
    expect(page.locator(".retry")).to_contain_text("lacks 1 score, because an evaluator crashed")
    assert len(set(page.locator(".chip .truncate").all_inner_texts())) == 4
    for width in (1280, 390):
        page.set_viewport_size({"width": width, "height": 800})
        for cell in page.locator(".outputs td, .verdict td").all():
            box = cell.bounding_box()
            assert box["x"] + box["width"] <= width
        assert page.evaluate("document.documentElement.scrollWidth") == width


def test_a_playground_with_no_model_says_how_to_configure_one(page):
    page.goto("/playground")
    expect(page.get_by_role("region", name="Reply")).to_contain_text("OPENAI_API_KEY=")
    expect(page.get_by_role("button", name="Run on a dataset")).to_be_disabled()


def test_the_verdict_loads_though_the_page_opens_further_down(page, suite, pair):
    """As after a reload, when the browser goes back to where one was."""
    page.set_viewport_size({"width": 1366, "height": 400})
    query = f"experimentId={pair[0]}&experimentId={pair[1]}"
    page.add_init_script("addEventListener('DOMContentLoaded', () => scrollTo(0, 10000))")
    page.goto(f"/datasets/{suite.id}/compare?{query}")
    expect(page.get_by_role("heading", name="new is worse than old")).to_be_visible()
