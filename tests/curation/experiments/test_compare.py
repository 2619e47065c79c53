import itertools
import math

import pytest
from pydantic import TypeAdapter

from curation.contract.comparisons import ComparedExample, Comparison
from curation.contract.experiments import ScoredExperiment
from spanmill import RequestError
from tests.support import otlp
from tests.support.experiments import ABSENT, CRASH, Suite


def report(client, *experiments, **options):
    [candidate] = client.experiments.compare(*experiments, **options)["candidates"]
    return candidate | {"evaluators": {e["name"]: e for e in candidate["evaluators"]}}


def pick(record, keys):
    return tuple(record[key] for key in keys.split())


def shown(client, *experiments, **options):
    return [
        r["example"]["id"] for r in client.experiments.compare_examples(*experiments, **options)
    ]


def test_verdicts_counts_and_tests(new_suite, client):
    suite = new_suite(14)
    old = suite.experiment(right=[1] * 13 + [0], style=[0.5] * 14, noise=[0, 1] * 7)
    new = suite.experiment(right=[0] * 11 + [1] * 3, style=[0.6, 0.8] * 7, noise=[1, 0] * 7)
    found = report(client, old, new)
    right, style, noise = pick(found["evaluators"], "right style noise")
    assert pick(right, "verdict test improved regressed unchanged") == ("worse", "exact", 1, 11, 2)
    assert right["p_value"] == pytest.approx(3 * 2 * 13 / 2**12)
    assert right["low"] < right["difference"] == pytest.approx(-10 / 14) and right["high"] < 0
    assert pick(style, "verdict test difference") == ("better", "permutation", pytest.approx(0.2))
    assert noise["verdict"] == "no clear difference" and noise["low"] < 0 < noise["high"]
    assert found["verdict"] == "worse"


def test_more_tests_ask_for_more_evidence(new_suite, client):
    suite = new_suite(6)
    old, new = (suite.experiment(a=[score] * 6, b=[1] * 6) for score in (1, 0))
    assert report(client, old, new, ignore=["b"])["verdict"] == "worse"
    both = report(client, old, new)["evaluators"]["a"]
    assert pick(both, "verdict too_small") == ("no clear difference", True)
    twice = client.experiments.compare(old, new, new, ignore=["b"])
    assert [c["verdict"] for c in twice["candidates"]] == ["no clear difference"] * 2


def test_three_crashed_tasks_in_four_do_not_read_as_perfect(new_suite, client):
    suite = new_suite(4)
    old = suite.experiment(right=[1] * 4)
    new = suite.experiment(outputs=["ok", CRASH, CRASH, CRASH], right=[1, 1, ABSENT, CRASH])
    summary = report(client, old, new)["evaluators"]["right"]["candidate"]
    assert pick(summary, "mean scored crashed missing") == (0.25, 1, 3, 0)
    assert shown(client, old, new, show="crashed") == ["e1", "e2", "e3"]


def test_an_evaluators_crash_is_a_missing_score_and_never_a_bad_one(new_suite, client):
    suite = new_suite(9)
    old, new = suite.experiment(right=[1] * 9), suite.experiment(right=[1] + [CRASH] * 8)
    right = report(client, old, new)["evaluators"]["right"]
    assert pick(right["candidate"], "mean scored missing evaluator_errors") == (1, 1, 8, 8)
    assert pick(right, "verdict pairs regressed") == ("no clear difference", 1, 0)
    assert shown(client, old, new, show="failed") == []
    assert len(shown(client, old, new, show="crashed")) == 8


def test_an_experiment_has_one_score_and_one_mean_in_any_order(new_suite, client):
    suite = new_suite(3)
    crashed = suite.experiment(outputs=[CRASH, "a", "b"], steps=[ABSENT, 4, 4])
    made = [crashed, suite.experiment(steps=[8, 16, 4]), suite.experiment(steps=[5, 4, 4])]
    client.experiments.mark_evaluator(suite.name, "steps", lower_is_better=True)
    means, scores = set(), set()
    for order in itertools.permutations(made):
        for one in client.experiments.compare(*order)["candidates"]:
            [steps] = (result for result in one["evaluators"] if result["name"] == "steps")
            means.add((order[0], steps["baseline"]["mean"]))
            means.add((one["experiment"]["id"], steps["candidate"]["mean"]))
        for row in client.experiments.compare_examples(*order):
            for one in row["candidates"]:
                steps = one["scores"]["steps"]
                scores.add((order[0], row["example"]["id"], steps["baseline"]))
                scores.add((one["experiment_id"], row["example"]["id"], steps["candidate"]))
    means |= {
        (one["id"], one["scores"]["steps"]["mean"]) for one in client.experiments.list(suite.name)
    }
    assert (len(means), len(scores)) == (3, 9)
    assert (crashed, 8) in means and (crashed, "e0", 16) in scores


def test_the_figures_of_a_cancelled_run_add_up(new_suite, client):
    suite = new_suite(30, outputs=[{}] * 2 + [{"a": 1}] * 27 + [{}])
    old = suite.experiment(right=[1] * 6 + [0] * 24)
    new = suite.experiment(outputs=["ok"] * 9 + [ABSENT] * 21, right=[1] * 30)
    found = report(client, old, new)
    right = found["evaluators"]["right"]
    assert pick(found, "compared not_run without_expected_output") == (9, 21, 2)
    figures = right["baseline"]["mean"], right["candidate"]["mean"], right["difference"]
    assert figures == pytest.approx((2 / 3, 1, 1 / 3))


def test_two_experiments_of_one_name_are_told_apart(new_suite, client, project):
    suite = new_suite(1)
    made = [suite.experiment(name) for name in ("twin", "twin", "single")]
    labels = [client.experiments.get(one)["label"] for one in made]
    assert len(set(labels)) == 3 and labels[2] == "single"
    assert [client.experiments.get(label, dataset=project)["id"] for label in labels] == made


def test_of_several_repetitions_the_one_that_went_wrong_is_shown(new_suite, client):
    suite = new_suite(2)
    old = suite.experiment(right=[1, 1])
    outputs = ["fine", "fine", CRASH, "good", "bad", "good"]
    new = suite.experiment(outputs=outputs, repetitions=3, right=[1, 1, ABSENT, 1, 0, 1])
    rows = client.experiments.compare_examples(old, new, show="failed")
    assert [row["candidates"][0]["shown_repetition"] for row in rows] == [3, 2]


def test_trajectories_are_set_side_by_side(new_suite, client):
    def trajectory(*calls):
        return {"tool_calls": [{"name": name, "arguments": {"n": n}} for name, n in calls]}

    suite = new_suite(1)
    old = suite.experiment(outputs=[trajectory(("find", 1), ("check", 1), ("refund", 5))])
    new = suite.experiment(outputs=[trajectory(("find", 1.0), ("refund", 50), ("mail", 1))])
    [row] = client.experiments.compare_examples(old, new)
    calls = row["candidates"][0]["tool_calls"]
    assert [pick(call, "name change") for call in calls] == [
        ("find", "same"),
        ("check", "removed"),
        ("refund", "arguments"),
        ("mail", "added"),
    ]
    assert pick(calls[2], "old_arguments new_arguments") == ('{"n":5}', '{"n":50}')


def test_an_experiment_that_only_crashed_scores_zero(new_suite, client):
    suite = new_suite(8)
    old, new = suite.experiment(right=[1] * 8), suite.experiment(outputs=[CRASH] * 8)
    right = report(client, old, new)["evaluators"]["right"]
    assert (right["candidate"]["mean"], right["verdict"]) == (0, "worse")


@pytest.mark.parametrize("usual", [0, 0.02, 200])
def test_a_crash_is_never_a_gain_when_lower_is_better(new_suite, client, usual):
    suite = new_suite(8)
    old = suite.experiment(harm=[usual] * 8)
    new = suite.experiment(outputs=[CRASH] * 8, harm=[0] * 4 + [ABSENT] * 4)
    harm = report(client, old, new, lower_is_better=["harm"])["evaluators"]["harm"]
    assert pick(harm, "verdict regressed") == ("worse", 8)


def test_marks_on_the_dataset_are_remembered(new_suite, client, project):
    suite = new_suite(8)
    old = suite.experiment(harm=[0.5] * 8, judge=["bad"] * 8)
    new = suite.experiment(harm=[0.1] * 8, judge=["good", "fine"] * 4)
    harm, judge = pick(report(client, old, new)["evaluators"], "harm judge")
    assert (harm["verdict"], judge["verdict"], judge["relabelled"]) == ("worse", "not compared", 8)
    assert judge["candidate"]["labels"] == {"good": 4, "fine": 4}
    client.experiments.mark_evaluator(project, "harm", lower_is_better=True)
    client.experiments.mark_evaluator(project, "judge", pass_labels=["good", "fine"])
    assert {e["verdict"] for e in report(client, old, new)["evaluators"].values()} == {"better"}
    assert client.experiments.get(new)["scores"]["judge"]["mean"] == 1


def test_gaps_are_counted_and_left_out_of_the_pairs(new_suite, client):
    suite = new_suite(5)
    old = suite.experiment(right=[0, 0, 0, 1, 1])
    new = suite.experiment(outputs=[ABSENT, *"abcd"], right=[1, ABSENT, math.nan, 1, 1])
    right = report(client, old, new)["evaluators"]["right"]
    assert pick(right["candidate"], "scored not_a_number missing") == (2, 1, 2)
    assert pick(right, "pairs difference") == (2, 0)
    rows = client.experiments.compare_examples(old, new)
    assert [row["candidates"][0]["status"] for row in rows] == ["missing"] * 3 + ["unchanged"] * 2


def test_repetitions_are_averaged_first_and_flaky_examples_listed(new_suite, client):
    suite = new_suite(3)
    old = suite.experiment(right=[1] * 3)
    new = suite.experiment(repetitions=3, right=[0, ABSENT, ABSENT, 1, 0, 1, 1, 1, 1])
    found = report(client, old, new)
    right = found["evaluators"]["right"]
    assert (right["pairs"], right["candidate"]["mean"]) == (3, pytest.approx((0 + 2 / 3 + 1) / 3))
    [flaky] = found["flaky"]
    assert (flaky["example"]["id"], flaky["side"], flaky["results"]) == (
        "e1",
        "candidate",
        [1, 0, 1],
    )
    assert shown(client, old, new, show="flaky") == ["e1"]


def test_versions_are_compared_on_what_is_the_same_in_both(new_suite, client):
    suite = new_suite(4)
    old = suite.experiment(right=[1, 1, 1, 1])
    suite.upload([{"n": n} for n in (1, 2, 3, 4, 5)], outputs=[{"fixed": True}, {}, {}, {}, {}])
    new = suite.experiment(right=[0, 1, 0, 0, 0])
    found = report(client, old, new)
    assert found["left_out"] == {"changed": 1, "only_in_baseline": 1, "only_in_candidate": 2}
    assert (found["compared"], found["evaluators"]["right"]["difference"]) == (2, -0.5)
    assert shown(client, old, new) == ["e3", "e2"]


def test_groups_by_split_and_by_metadata(new_suite, client):
    metadata = [{"user": {"plan": "gold"}}] * 4 + [{}] * 12
    suite = new_suite(16, splits=["hard"] * 8 + [["easy", "quick"]] * 8, metadata=metadata)
    old, new = suite.experiment(right=[1] * 16), suite.experiment(right=[0] * 8 + [1] * 8)

    def groups(by):
        found = report(client, old, new, by=by)["groups"]
        return [
            (g["name"], g["examples"], *pick(g["evaluators"][0], "regressed verdict"))
            for g in found
        ]

    unclear = "no clear difference"
    assert groups("split") == [
        ("easy", 8, 0, unclear),
        ("hard", 8, 8, "worse"),
        ("quick", 8, 0, unclear),
    ]
    assert groups("metadata.user.plan") == [("gold", 4, 4, unclear), (None, 12, 4, unclear)]
    with pytest.raises(RequestError, match=r"Did you mean 'metadata\.user'"):
        groups("metadata.users")


def test_examples_come_worst_first_in_pages(new_suite, client):
    suite = new_suite(5)
    old = suite.experiment(quality=[0.5] * 5)
    new, other = (
        suite.experiment(quality=[0.5, 0.9, 0.4, 0.1, 0.3]),
        suite.experiment(quality=[0] + [0.5] * 4),
    )
    assert shown(client, old, new, page_size=2) == ["e3", "e4", "e2", "e1", "e0"]
    assert shown(client, old, new, show="regressed") == ["e3", "e4", "e2"]
    assert shown(client, old, new, show="improved") == ["e1"]
    assert shown(client, old, new, other, show="regressed") == ["e0", "e3", "e4", "e2"]


def test_an_example_shows_its_diff_usage_and_links(server, client, project):
    def call(prompt):
        tokens = {"llm.token_count.prompt": prompt, "llm.token_count.completion": 10}
        return otlp.span("call", "LLM", tokens | {"llm.model_name": "gpt-4o"})

    source, before, after = otlp.span(), call(100), call(300)
    server.send(otlp.request(project, source, before, after))
    suite = Suite(server, project, 1, span_ids=[source.span_id.hex()])
    old = suite.experiment(outputs=["It is in Oslo"], traces=[before.trace_id.hex()], right=[1])
    new = suite.experiment(outputs=["It is in Rome"], traces=[after.trace_id.hex()], right=[0])

    [row] = client.experiments.compare_examples(old, new)
    [outcome] = row["candidates"]
    assert pick(row["example"]["source"], "span_id project") == (source.span_id.hex(), project)
    assert [pick(piece, "change text") for piece in outcome["diff"]] == [
        ("same", "It is in "),
        ("removed", "Oslo"),
        ("added", "Rome"),
    ]
    assert pick(outcome["scores"]["right"], "status difference") == ("regressed", -1)
    [run] = outcome["runs"]
    assert pick(run, "trace_id latency_ms") == (after.trace_id.hex(), 250)
    assert pick(run["usage"], "project total_tokens") == (project, 310)
    totals = report(client, old, new)["totals"]
    assert (totals["baseline"]["total_tokens"], totals["candidate"]["total_tokens"]) == (110, 310)
    assert 0 < totals["baseline"]["cost"] < totals["candidate"]["cost"] == run["usage"]["cost"]


def test_replies_are_as_the_contract_says(new_suite, client):
    suite = new_suite(2, splits=["a", "b"])
    old = suite.experiment(outputs=[{"tool_calls": []}, CRASH], right=[1, 0], tone=["calm"] * 2)
    outputs = [{"tool_calls": [{"name": "find"}]}] * 4
    new = suite.experiment(outputs=outputs, repetitions=2, right=[1, 0, CRASH, math.nan])
    for kind, reply in (
        (Comparison, client.experiments.compare(old, new, by="split", fail_on_regression=True)),
        (list[ComparedExample], list(client.experiments.compare_examples(old, new))),
        (ScoredExperiment, client.experiments.get(new)),
    ):
        assert TypeAdapter(kind).validate_python(reply, strict=True) == reply


def test_experiments_without_runs_compare_to_nothing(new_suite, client):
    suite = new_suite(2)
    old, new = (suite.experiment(outputs=[ABSENT] * 2) for _ in range(2))
    assert pick(report(client, old, new, by="split"), "verdict evaluators") == ("not compared", {})
    assert shown(client, old, new) == ["e0", "e1"]
