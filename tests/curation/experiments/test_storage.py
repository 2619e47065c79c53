import math

import pytest

from curation.datasets.admission import Candidate
from curation.datasets.content import new_content
from curation.datasets.model import Link
from curation.experiments.model import NewRun, StoredEvaluation
from spanmill import RequestError
from spanmill.server.services import open_services
from spanmill.server.settings import Settings
from tests.support.experiments import CRASH, TIMES, Suite


def test_nan_leaves_a_run_readable_and_is_counted(new_suite, client, phoenix):
    outputs = [{"value": math.nan, "big": 2**70}, "a", "b"]
    experiment = new_suite(3).experiment(outputs=outputs, quality=[math.nan, 0.5, -math.inf])
    runs = phoenix.experiments.get_experiment(experiment_id=experiment)["task_runs"]
    assert runs[-1]["output"] == {"value": None, "big": 2**70}
    summary = client.experiments.get(experiment)["scores"]["quality"]
    assert (summary["mean"], summary["scored"], summary["not_a_number"]) == (0.5, 1, 2)


def test_an_evaluation_replaces_its_namesake_and_the_scores_follow(new_suite, client):
    suite = new_suite(1)
    experiment = suite.experiment(quality=[CRASH])
    assert client.experiments.get(experiment)["scores"]["quality"]["evaluator_errors"] == 1
    [run] = client.experiments.runs(experiment)
    assert suite.evaluate(run["id"], "quality", 0.25) == suite.evaluate(run["id"], "quality", 0.75)
    assert client.experiments.get(experiment)["scores"]["quality"]["mean"] == 0.75


@pytest.mark.parametrize(
    ("change", "status"),
    [
        ({"repetition_number": 2}, 422),
        ({"repetition_number": 0}, 422),
        ({"repetition_number": 10**30}, 422),
        ({"dataset_example_id": "nonsense"}, 404),
        ({"error": "\ud800"}, 422),
        ({"output": "\ud800"}, 422),
        ({"start_time": "soon"}, 422),
    ],
)
def test_a_bad_run_is_refused(new_suite, client, change, status):
    suite = new_suite(1)
    experiment = suite.post(f"/v1/datasets/{suite.id}/experiments", {})["id"]
    run = TIMES | {"dataset_example_id": suite.examples[0]["node_id"]} | change
    assert suite.send(f"/v1/experiments/{experiment}/runs", run).status_code == status
    assert client.experiments.get(experiment)["missing_run_count"] == 1


def test_a_run_must_be_of_an_example_in_the_splits(new_suite):
    suite = new_suite(2, splits=["a", "b"])
    path = f"/v1/datasets/{suite.id}/experiments"
    assert suite.send(path, {"splits": ["c"]}).status_code == 404
    runs = f"/v1/experiments/{suite.post(path, {'splits': ['a']})['id']}/runs"
    replies = [
        suite.send(runs, TIMES | {"dataset_example_id": e["node_id"]}) for e in suite.examples
    ]
    assert [reply.status_code for reply in replies] == [200, 404]


def test_lists_are_paged(new_suite, server):
    suite = new_suite(1)
    made = [suite.experiment() for _ in range(4)]
    path = f"/v1/datasets/{suite.id}/experiments"
    first = server.http.get(path, params={"limit": 2}).json()
    second = server.http.get(path, params={"limit": 2, "cursor": first["next_cursor"]}).json()
    assert [experiment["id"] for experiment in first["data"] + second["data"]] == made[::-1]
    assert second["next_cursor"] is None
    assert server.http.get(path, params={"cursor": "x"}).status_code == 422


def test_a_tag_moves_and_is_looked_up_in_the_candidates_dataset(new_suite, server, client, project):
    suite, other = new_suite(1), Suite(server, f"{project}/other", 1)
    first, second, third = (suite.experiment(f"{project}-{n}") for n in range(3))
    for experiment in (first, second, other.experiment()):
        client.experiments.tag(experiment)
    assert [e["tags"] for e in client.experiments.list(project)] == [[], ["baseline"], []]
    assert client.experiments.compare("baseline", third)["baseline"]["id"] == second
    assert client.experiments.get("baseline", dataset=other.name)["dataset_id"] == other.id
    with pytest.raises(RequestError, match="same experiment"):
        client.experiments.compare("baseline", second)
    with pytest.raises(RequestError, match="different datasets"):
        client.experiments.compare(first, other.experiment())
    assert client.experiments.untag(second, "baseline")["tags"] == []


def test_an_ambiguous_name_is_refused_with_the_choices(new_suite, client, project):
    suite = new_suite(1)
    twins = [suite.experiment(project), suite.experiment(project)]
    with pytest.raises(RequestError, match="more than one") as refusal:
        client.experiments.get(project)
    assert all(twin in str(refusal.value) for twin in twins)
    client.experiments.tag(twins[0], project)
    assert client.experiments.get(f"tag:{project}")["id"] == twins[0]
    with pytest.raises(RequestError, match=f"Did you mean '{project}'"):
        client.experiments.get(f"{project}x")


def test_a_commit_names_its_newest_experiment(new_suite, client, project):
    suite = new_suite(1)
    made = [suite.experiment(metadata={"git_sha": sha}) for sha in ("abc1", "abc1", "abd2")]
    assert client.experiments.get("git:abc", dataset=project)["id"] == made[1]
    with pytest.raises(RequestError, match="more than one"):
        client.experiments.get("git:ab", dataset=project)


def test_erasing_an_example_takes_its_runs_and_their_trace_links(tmp_path):
    with open_services(Settings(data_dir=tmp_path)) as services:
        experiments, datasets = services.experiments, services.datasets
        datasets.add(
            "cases", [Candidate(new_content({"n": n}, {}, {}), Link(n * 16)) for n in "ab"]
        )
        experiment = experiments.create("cases")
        kept, erased = datasets.examples.ids(datasets.get("cases").latest)
        for example, score in ((kept, 1), (erased, 0)):
            times = {"start_time": 0, "end_time": 1}
            run = NewRun(example_id=example, output=None, trace_id=f"run{score}", **times)
            evaluation = StoredEvaluation(name="ok", score=score, trace_id=f"judge{score}", **times)
            experiments.runs.evaluate(experiments.runs.record(experiment.id, run), evaluation)
        assert experiments.runs.linked_trace_ids() == {"run0", "run1", "judge0", "judge1"}
        assert experiments.comparisons.scores(experiments.get(experiment.id))["ok"]["mean"] == 0.5
        datasets.history.erase([erased])
        assert experiments.runs.linked_trace_ids() == {"run1", "judge1"}
        assert experiments.comparisons.scores(experiments.get(experiment.id))["ok"]["mean"] == 1
        datasets.delete(experiment.dataset_id)
        assert experiments.runs.linked_trace_ids() == set()
