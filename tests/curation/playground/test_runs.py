import json
import signal
import subprocess
import sys
import time

import pytest
from phoenix.client import Client

import spanmill
from spanmill.client import RequestError
from tests.support import otlp
from tests.support.model_api import KEY
from tests.support.model_events import COMPLETION_TOKENS, PROMPT_TOKENS
from tests.support.server import environment

ECHO = {"provider": "openai", "model": "echo"}


def upload(server, name, pairs, **options):
    """Flat examples from (note, desk) pairs. A desk of None is not labelled yet."""
    inputs = [{"note": note} for note, _ in pairs]
    outputs = [{} if desk is None else {"desk": desk} for _, desk in pairs]
    return Client(base_url=server.url).datasets.create_dataset(
        name=name, inputs=inputs, outputs=outputs, **options
    )


def save_prompt(mill, name, model="echo", provider="openai", user="{{note}}"):
    messages = [{"role": "system", "content": "Name a desk."}, {"role": "user", "content": user}]
    return mill.prompts.save(name, {"provider": provider, "model": model, "messages": messages})


def records(server, experiment):
    runs = server.http.get(f"/v1/experiments/{experiment['id']}/json").json()
    for run in runs:
        run["by"] = {evaluation["name"]: evaluation for evaluation in run["annotations"]}
    return sorted(runs, key=lambda run: (json.dumps(run["input"]), run["repetition_number"]))


def counts(progress):
    return tuple(progress[f"{kind}_run_count"] for kind in ("successful", "failed", "missing"))


def until(condition):
    while not condition():
        time.sleep(0.02)


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
def test_a_run_is_a_scored_and_traced_experiment(mill, model_server, spans_of, project, provider):
    pairs = [("billing", "billing"), ("go to Sales", "sales"), ("new", None), ("!broken ", "x")]
    upload(model_server, project, pairs)
    save_prompt(mill, project, provider=provider)
    judge = {"kind": "judge", "provider": "local", "model": "judge"}
    evaluators = ["exact_match", "contains", {"kind": "regex", "value": " "}, judge]
    done = mill.playground.run(project, project, evaluators=evaluators, name="first")

    assert (done["state"], counts(done)) == ("completed", (3, 1, 0))
    assert done["metadata"]["prompt"] == f"{project}@1"
    means = {name: done["scores"][name]["mean"] for name in ("exact_match", "regex", "judge")}
    assert means == pytest.approx({"exact_match": 1 / 3, "regex": 0.25, "judge": 2 / 3})
    assert "exact_match has no expected output for 1 of 4" in done["notes"][0]

    broken, right, wordy, unlabelled = records(model_server, done)
    assert "answered 500" in broken["error"]
    assert done["first_failure"] == broken["error"]
    assert KEY not in json.dumps(broken)
    assert (right["output"], wordy["by"]["exact_match"]["explanation"]) == (
        "billing",
        "Expected: sales",
    )
    for name in ("exact_match", "contains", "judge"):
        found = unlabelled["by"][name]
        assert (found["score"], found["error"]) == (None, "The example has no expected output yet.")
    tokens = right["prompt_token_count"], right["completion_token_count"]
    assert tokens == (PROMPT_TOKENS, COMPLETION_TOKENS)
    (span,) = spans_of(done["project_name"], right["trace_id"])
    assert span["attributes"]["output.value"] == "billing"
    assert len(spans_of("evaluators", right["by"]["judge"]["trace_id"])) == 1


def test_promoted_examples_run_under_a_new_system_prompt(mill, model_server, model_api, project):
    tools = [{"type": "function", "function": {"name": "find"}}]
    for text in ("order 7", "order 8"):
        turns = [{"role": "system", "content": "Old."}, {"role": "user", "content": text}]
        mill.playground.replay(provider="openai", model="tool", messages=turns, tools=tools)
    where = "llm.model_name == 'tool' and 'Old.' in input.value"
    promotion = {"project": "playground", "where": where, "dataset": project}
    assert model_server.http.post("/v1/promotions", json=promotion).json()["data"]["added"] == 2
    system = [{"role": "system", "content": "New."}]
    mill.prompts.save(project, {"provider": "anthropic", "model": "tool", "messages": system})

    same = mill.playground.run(project, project, evaluators=["exact_match", "json_equal"])
    assert [score["mean"] for score in same["scores"].values()] == [1, 1]
    assert model_api.requests[-1].body["system"] == [{"type": "text", "text": "New."}]
    talking = mill.playground.run(project, **ECHO, evaluators=["exact_match", "contains"])
    assert [score["mean"] for score in talking["scores"].values()] == [0, 0]
    assert model_api.requests[-1].body["messages"][0]["content"] == "Old."
    output = records(model_server, talking)[0]["output"]
    assert output == {"messages": [{"role": "assistant", "content": "order 7"}]}


def test_a_promoted_failure_cannot_pass_before_it_is_reviewed(mill, model_server, project):
    attributes = {
        f"llm.{side}_messages.0.message.{field}": value
        for side, role in (("input", "user"), ("output", "assistant"))
        for field, value in (("role", role), ("content", "wrong"))
    }
    model_server.send(otlp.request(project, otlp.span("chat", "LLM", attributes, error="Bad")))
    promotion = {"project": project, "where": "status_code == 'ERROR'", "dataset": project}
    model_server.http.post("/v1/promotions", json=promotion).raise_for_status()

    done = mill.playground.run(project, **ECHO, evaluators=["exact_match", "contains"])
    assert counts(done) == (1, 0, 0)
    assert [(score["mean"], score["missing"]) for score in done["scores"].values()] == [
        (None, 1)
    ] * 2


def test_a_dataset_that_awaits_review_says_so(mill, model_server, project):
    model_server.send(
        otlp.request(project, otlp.span(attributes={"input.value": "a"}, error="Bad"))
    )
    mill.promotions.run(project, project=project)
    with pytest.raises(RequestError, match=r"Every example awaits review \(1\)"):
        mill.playground.start(project, **ECHO, splits=["reviewed"])


def test_a_broken_judge_or_model_is_never_a_green_run(mill, model_server, project):
    upload(model_server, project, [("a", "a"), ("b", "b")])
    options = ("--provider", "openai", "--model", "echo", "--eval", "judge", "--json")
    done = model_server.cli("run", "--dataset", project, *options, "--judge-model", "broken")
    run = json.loads(done.stdout)
    assert (done.returncode, run["state"]) == (3, "unfinished")
    assert "2 scores are missing" in done.stderr and "answered 500" in run["error"]
    assert (run["scores"]["judge"]["mean"], run["scores"]["judge"]["missing"]) == (None, 2)
    assert mill.playground.run(project, provider="openai", model="broken")["state"] == "failed"


def test_replies_that_were_cut_off_are_counted_and_marked(mill, model_server, project):
    upload(model_server, project, [("!truncated a", "a"), ("b", "b")])
    done = mill.playground.run(project, **ECHO)
    assert done["notes"] == ["1 of 2 runs: The reply was cut off at the token limit."]
    notes = {run["output"]: run["note"] for run in mill.experiments.runs(done["id"])}
    assert notes == {"!truncated a": "The reply was cut off at the token limit.", "b": None}


def test_a_run_of_an_edited_prompt_is_not_listed_as_the_saved_version(mill, model_server, project):
    upload(model_server, project, [("a", "a")])
    chat = save_prompt(mill, project)["chat"]
    edits = [{"chat": chat}, {"parameters": {"seed": 1}}, {"messages": chat["messages"][1:]}]
    runs = [mill.playground.run(project, project, **edit) for edit in edits]
    assert [run["description"] for run in runs] == [
        f"{project}@1{mark} on echo" for mark in ("", " (edited)", " (edited)")
    ]

    # Saving for Anthropic adds a token limit, renames `stop` and changes the role.
    chat |= {"provider": "anthropic", "parameters": {"stop": ["."]}}
    chat["messages"][0]["role"] = "developer"
    mill.prompts.save(project, chat)
    assert mill.playground.run(project, project, chat=chat)["description"] == f"{project}@2 on echo"


@pytest.mark.parametrize("provider", ["openai", "official", "anthropic"])
def test_a_trajectory_is_replayed_with_its_recorded_results(mill, project, provider):
    calls = [{"name": name, "arguments": {"order": 7}} for name in ("find", "refund")]
    results = [call | {"result": f"{call['name']}-ok"} for call in calls]
    tools = [{"type": "function", "function": {"name": call["name"]}} for call in calls]
    examples = [
        {
            "input": {"input": asked},
            "output": {"tool_calls": calls, "answer": "find-ok refund-ok"},
            "metadata": {"tool_results": results, "tools": tools, "instructions": "Help."},
        }
        for asked in ("find refund", "refund find", "find")
    ]
    mill.datasets.add(project, examples)
    any_order = {"kind": "trajectory", "name": "any_order", "ignore_order": True}
    evaluators = ["trajectory", any_order, "exact_match"]
    done = mill.playground.run(project, provider=provider, model="agent", evaluators=evaluators)
    means = {name: round(score["mean"] * 3) for name, score in done["scores"].items()}
    assert means == {"trajectory": 1, "any_order": 2, "exact_match": 1}
    runs = mill.experiments.runs(done["id"])
    short, _, right = sorted(runs, key=lambda run: len(run["output"]["tool_calls"]))
    assert short["output"] == {"tool_calls": calls[:1], "answer": "find-ok"}
    assert 'Missing: refund({"order":7}).' in [e["explanation"] for e in short["evaluations"]]
    assert right["usage"]["completion_tokens"] == 3 * COMPLETION_TOKENS


def test_splits_repetitions_and_rate_limits(mill, model_server, model_api, project):
    examples = [
        {"input": {"note": f"n{n}"}, "output": {}, "splits": "hard" if n else "easy"}
        for n in range(4)
    ]
    Client(base_url=model_server.url).datasets.create_dataset(name=project, examples=examples)
    done = mill.playground.run(
        project, provider="openai", model="rate-limited", splits=["hard"], repetitions=2
    )
    assert counts(done) == (6, 0, 0)
    assert [run["output"] for run in records(model_server, done)] == [
        "n1",
        "n1",
        "n2",
        "n2",
        "n3",
        "n3",
    ]
    assert len(model_api.requests) == 6 + 3 * 2


def test_a_plan_that_cannot_work_costs_nothing(mill, model_server, model_api, project):
    dataset = upload(model_server, project, [("a", "b")])
    save_prompt(mill, project, user="{{text}}")
    mapped = {"prompt": project, "variables": {"text": "note"}}
    for options, cause in (
        ({"prompt": project}, "no field 'text'. It has: note"),
        ({"prompt": project, "variables": {"txet": "note"}}, "no variable 'txet'"),
        (mapped | {"parameters": {"temprature": 0}}, "Did you mean 'temperature'"),
        (mapped | {"splits": ["hard"]}, "no split"),
        (mapped | {"repetitions": 2**70}, "Repetitions must be"),
        (mapped | {"evaluators": [{"kind": "regex", "value": "("}]}, "RE2"),
        (mapped | {"evaluators": [{"kind": "contains", "field": "dsek"}]}, "under 'dsek'"),
        (mapped | {"evaluators": [{"kind": "judge", "provider": "unset"}]}, "no key for unset"),
        ({"provider": "openai"}, "needs a model"),
    ):
        with pytest.raises(RequestError, match=cause):
            mill.playground.start(project, **options)
    assert not model_api.requests
    assert model_server.http.get(f"/v1/datasets/{dataset.id}/experiments").json()["data"] == []


def test_a_wrong_model_stops_the_run_early(mill, model_server, model_api, project):
    upload(model_server, project, [(f"n{n}", "x") for n in range(20)])
    done = mill.playground.run(project, provider="openai", model="missing", concurrency=1)
    assert (done["state"], counts(done), len(model_api.requests)) == ("failed", (0, 1, 19), 1)
    assert "does not exist" in done["error"]


def test_cancel_ends_calls_in_flight_and_resume_does_the_rest(
    mill, model_server, model_api, project
):
    upload(model_server, project, [(note, note) for note in ("a", "!held b", "!held c", "d")])
    started = mill.playground.start(project, **ECHO, evaluators=["exact_match"], concurrency=2)
    until(lambda: len(model_api.requests) == 3)
    progress = mill.playground.progress(started["id"])
    assert (progress["state"], counts(progress)) == ("running", (1, 0, 3))

    cancelled = mill.playground.cancel(started["id"])
    assert (cancelled["state"], counts(cancelled)) == ("cancelled", (1, 0, 3))
    assert model_api.abandoned.wait(30)
    model_api.release.set()
    done = mill.playground.wait(mill.playground.resume(started["id"])["id"])
    assert (done["state"], counts(done), len(model_api.requests)) == ("completed", (4, 0, 0), 6)
    assert done["scores"]["exact_match"]["mean"] == 1


def test_resume_asks_a_failed_judge_again_but_not_the_model(mill, model_server, model_api, project):
    upload(model_server, project, [("a", "a")])
    first = mill.playground.run(project, **ECHO, evaluators=["judge"])
    assert "The judge gave no verdict" in records(model_server, first)[0]["by"]["judge"]["error"]

    question = model_api.requests[-1].body["messages"][-1]["content"]
    model_api.answers[question] = '{"explanation": "Same.", "verdict": "PASS"}'
    done = mill.playground.wait(mill.playground.resume(first["id"])["id"])
    assert (done["scores"]["judge"]["mean"], len(model_api.requests)) == (1, 3)


def test_deleting_the_experiment_ends_its_run(mill, model_server, model_api, project):
    upload(model_server, project, [("!held a", "a"), ("b", "b")])
    started = mill.playground.start(project, **ECHO, concurrency=1)
    until(lambda: model_api.requests)
    model_server.http.delete(f"/v1/experiments/{started['id']}").raise_for_status()
    model_api.release.set()
    with pytest.raises(RequestError, match="no experiment"):
        mill.playground.cancel(started["id"])


def test_a_restart_leaves_a_run_unfinished(start_server, model_api, project):
    server = start_server(env=model_api.environment)
    upload(server, project, [("a", "a"), ("!held b", "b"), ("c", "c")])
    with spanmill.Client(server.url) as own:
        run = own.playground.start(project, **ECHO, evaluators=["contains"], concurrency=1)["id"]
    for calls, how in ((2, signal.SIGKILL), (3, signal.SIGTERM)):
        until(lambda calls=calls: len(model_api.requests) == calls)
        assert server.stop(how) == (0 if how == signal.SIGTERM else -how)
        server.start()
        with spanmill.Client(server.url) as own:
            found = own.playground.progress(run)
            assert (found["state"], counts(found)) == ("unfinished", (1, 0, 2))
            if how == signal.SIGTERM:
                model_api.release.set()
            own.playground.resume(run)
    with spanmill.Client(server.url) as own:
        assert own.playground.wait(run)["scores"]["contains"]["mean"] == 1


def test_the_command_runs_and_reports(mill, model_server, model_api, project):
    upload(model_server, project, [("billing", "BILLING"), ("a:b=c", "sales")])
    save_prompt(mill, project, user="{{text}}")
    arguments = (
        "run",
        project,
        "--dataset",
        project,
        "--var",
        "text=note",
        "--name",
        f"{project}/1",
    )
    checks = ("--eval", "exact_match", "--eval", "odd:regex=B=C|[:;]")
    done = model_server.cli(*arguments, *checks, "--model", "shout", "--param", "temperature=0")
    assert done.returncode == 0, done.stderr
    assert "is completed: 2 runs answered, 0 failed." in done.stdout
    rows = [line.split() for line in done.stdout.splitlines()]
    assert ["exact_match", "0.500", "2", "0", "0", "0"] in rows
    assert ["odd", "0.500", "2", "0", "0", "0"] in rows
    assert model_api.requests[-1].body["temperature"] == 0

    again = model_server.cli("run", "--resume", f"{project}/1", "--json")
    assert counts(json.loads(again.stdout)) == (2, 0, 0)
    assert model_server.cli("run", "--resume", f"{project}/1", "--model", "echo").returncode == 2
    failed = model_server.cli(*arguments, "--model", "missing")
    assert (failed.returncode, "does not exist" in failed.stderr) == (3, True)


def test_ctrl_c_cancels_the_run(model_server, model_api, project):
    upload(model_server, project, [("one two", "x")])
    command = [sys.executable, "-m", "spanmill", "run", "--url", model_server.url, "--json"]
    command += ["--dataset", project, "--provider", "openai", "--model", "held"]
    with subprocess.Popen(command, env=environment(), stdout=subprocess.PIPE) as process:
        until(lambda: model_api.requests)
        process.send_signal(signal.SIGINT)
        assert json.load(process.stdout)["state"] == "cancelled"
    assert process.returncode == 130
