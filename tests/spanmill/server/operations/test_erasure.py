"""Erasure reaches all that came from a trace, and compaction takes its last bytes off the disk."""

import json
import os
import pty

import pytest

import spanmill
from collector.errors import UnavailableError
from collector.store.interface import Annotation
from curation.contract.promotions import Promotion
from spanmill.server.services import open_services
from spanmill.server.settings import Settings
from tests.support.experiments import TIMES
from tests.support.model_api import ModelApi
from tests.support.otlp import log_record, logs_request, request, span
from tests.support.stored import listed_spans, readable_bytes

WHERE = "user.id == 'ada'"


def secret(place):
    """Each place gets its own word, so that a failure names the place that leaks."""
    return f"Qz{place}Xw7"


def conversation(user, text, session=None):
    about = {"user.id": user, "session.id": session or user, "input.value": text}
    root = span("agent", "AGENT", about)
    chat = {"llm.input_messages.0.message.role": "user", "llm.provider": "openai"}
    return root, span(
        "call", "LLM", chat | {"llm.input_messages.0.message.content": text}, parent=root
    )


def post(server, path, body):
    response = server.http.post(path, json=body)
    assert response.status_code == 200, response.text
    return response.json()["data"]


def annotate(server, kind, explanation, **target):
    body = {"name": "remark", "annotator_kind": "HUMAN", "result": {"explanation": explanation}}
    post(server, f"/v1/{kind}_annotations?sync=true", {"data": [body | target]})


def places_on_disk(folder, places):
    content = [readable_bytes(path) for path in folder.rglob("*") if path.is_file()]
    return {place for place in places if any(secret(place).encode() in data for data in content)}


def run_experiment(server, dataset, outputs):
    """One run for each example, and one evaluation of it, each with a trace that repeats it."""
    dataset_id = server.http.get("/v1/datasets", params={"name": dataset}).json()["data"][0]["id"]
    examples = server.http.get(f"/v1/datasets/{dataset_id}/examples").json()["data"]["examples"]
    experiment = post(server, f"/v1/datasets/{dataset_id}/experiments", {})["id"]
    for example in examples:
        output, verdict = outputs(example)
        task, judge = (span(attributes={"input.value": text}) for text in (output, verdict))
        server.send(request("runs", task, judge))
        run = {"dataset_example_id": example["node_id"], "repetition_number": 1, "output": output}
        run |= TIMES | {"trace_id": task.trace_id.hex()}
        run_id = post(server, f"/v1/experiments/{experiment}/runs", run)["id"]
        evaluation = {
            "experiment_run_id": run_id,
            "name": "judge",
            "trace_id": judge.trace_id.hex(),
        }
        evaluation |= TIMES | {"result": {"score": 1, "explanation": verdict}}
        post(server, "/v1/experiment_evaluations", evaluation)
    return experiment


@pytest.fixture
def model_api():
    api = ModelApi()
    yield api
    api.stop()


@pytest.mark.parametrize("store", ["duckdb", "chdb"])
def test_erasure_and_compaction_leave_no_word_in_any_file(start_server, model_api, tmp_path, store):
    server = start_server(env=model_api.environment, store=store)
    mill = spanmill.Client(server.url)
    root, call = conversation("ada", secret("input"), session=secret("session"))
    root.attributes.add(key=secret("key")).value.int_value = 1
    downstream = span("db", "RETRIEVER", {"statement": secret("service")}, parent=call)
    downstream.attributes.add(key="retrieval.documents.0.document.id").value.string_value = "d"
    other, other_call = conversation("bob", secret("kept"))
    server.send(request("p", root, call, other, other_call))
    server.send(request("backend", downstream))
    annotate(server, "span", secret("span"), span_id=call.span_id.hex())
    annotate(server, "trace", secret("trace"), trace_id=root.trace_id.hex())
    annotate(server, "session", secret("mood"), session_id=secret("session"))
    annotate(
        server, "document", secret("doc"), span_id=downstream.span_id.hex(), document_position=0
    )
    annotate(server, "span", "stays", span_id=other_call.span_id.hex())

    mill.rules.create("calls", "cases", project="p", where="span_kind == 'LLM'", backfill=True)
    mill.rules.wait("calls")
    (hers,) = (e for e in mill.datasets.examples("cases") if secret("input") in str(e["input"]))
    mill.datasets.edit("cases", hers["id"], output={"label": secret("label")})
    experiment = run_experiment(
        server,
        "cases",
        lambda e: (secret("run"), secret("judge")) if e["id"] == hers["id"] else ("ok", "fine"),
    )
    mill.promotions.run("second-hand", project="runs")
    mill.datasets.remove("cases", hers["id"])
    mill.datasets.restore("cases", "v2")
    *_, replay = mill.playground.stream(call.span_id.hex(), provider="openai", model="echo")
    assert replay["type"] == "done"
    # A restart moves what is in the logs into the files proper.
    server.stop()
    server.start()
    mill = spanmill.Client(server.url)

    counts = {"traces": 4, "spans": 6, "annotations": 4, "examples": 3, "runs": 1, "evaluations": 1}
    preview = mill.admin.erase("p", WHERE)
    assert (preview["id"], preview["counts"]) == (None, counts)
    assert preview["spans_by_project"] == {"p": 2, "backend": 1, "runs": 2, "playground": 1}
    assert mill.admin.erase("p", WHERE, confirm=True) == preview | {"id": 1}
    assert mill.admin.erase("p", WHERE, confirm=True)["matched_traces"] == 0

    places = {"input", "session", "key", "service", "span", "trace", "mood", "doc"}
    places |= {"label", "run", "judge"}
    assert places_on_disk(server.data_dir, places) == places
    with (tmp_path / "backup.tar").open("wb") as file:
        mill.admin.backup(file)
    assert b"Qzinput" not in (tmp_path / "backup.tar").read_bytes()
    assert "Compacted" in server.cli("compact").stdout
    assert places_on_disk(server.data_dir, {*places, "kept"}) == {"kept"}
    assert "ada" not in json.dumps(mill.admin.erasures())
    (record,) = mill.admin.erasures()
    assert (record["counts"], record["finished"]) == (counts, True)
    assert record["compacted_at"] > record["created_at"]

    mill.rules.wait("calls")
    for version in mill.datasets.versions("cases"):
        examples = list(mill.datasets.examples("cases", version=version["number"]))
        # The rule made the first version, empty.
        assert len(examples) == version["example_count"] == min(1, version["number"] - 1)
        assert all(secret("kept") in str(example["input"]) for example in examples)
    assert [run["output"] for run in mill.experiments.runs(experiment)] == ["ok"]
    assert [mill.spans.count(name) for name in ("p", "runs", "backend")] == [2, 2, 0]
    assert mill.spans.count("p", "annotations['remark'].explanation == 'stays'") == 1


def test_the_command_previews_unless_confirmed(server, project):
    server.send(request(project, *conversation("ada", "a"), *conversation("bob", "b")))
    erase = ["erase", "--project", project, "--where"]
    shown = server.cli(*erase, WHERE, input="y\n")
    assert f"2 in {project}" in shown.stdout
    assert "Nothing was erased" in shown.stdout
    assert server.cli(*erase, " ", "--yes").returncode == 2
    assert len(listed_spans(server, project)) == 4

    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"y\n")
    assert "Erased 1 trace " in server.cli(*erase, WHERE, stdin=terminal).stdout
    os.close(keyboard)
    os.close(terminal)
    assert len(listed_spans(server, project)) == 2
    assert project in server.cli("erase", "--list").stdout


def test_an_example_goes_with_any_of_its_spans_and_with_a_link_that_came_first(
    server, client, project
):
    hers, his = conversation("ada", "same"), conversation("bob", "same")
    upload = {"action": "create", "name": f"{project}-early", "inputs": [{"q": 1}, {"q": 2}]}
    post(
        server,
        "/v1/datasets/upload?sync=true",
        upload | {"span_ids": [hers[1].span_id.hex(), None]},
    )
    server.send(request(project, *hers, *his))
    assert client.promotions.run(project, project=project, where="name == 'call'")["added"] == 1

    erased = client.admin.erase(project, WHERE, confirm=True)
    assert erased["examples_by_dataset"] == {project: 1, f"{project}-early": 1}
    assert list(client.datasets.examples(project)) == []
    assert [e["input"] for e in client.datasets.examples(f"{project}-early")] == [{"q": 2}]


def stocked(services):
    root, call = conversation("ada", "hello")
    services.ingest.export(request("p", root, call).SerializeToString())
    services.store.annotate([Annotation("span", root.span_id.hex(), "erase", "yes")])
    services.promoter.promote(Promotion(project="p", dataset="cases"))


@pytest.mark.parametrize("step", ["delete_annotations", "delete"])
def test_an_erasure_that_is_cut_short_ends_at_the_next_start(tmp_path, monkeypatch, step):
    settings = Settings(data_dir=tmp_path / "data")
    with open_services(settings) as services:
        stocked(services)
        real = getattr(services.store, step)

        def and_crash(*arguments):
            real(*arguments)
            raise KeyboardInterrupt

        monkeypatch.setattr(services.store, step, and_crash)
        with pytest.raises(KeyboardInterrupt):
            # This filter no longer matches once the first step is done.
            services.erasures.erase("p", "annotations['erase'].label == 'yes'", True)
        assert [record["finished"] for record in services.erasures.records()] == [False]
    with open_services(settings) as services:
        assert [record["finished"] for record in services.erasures.records()] == [True]
        assert services.finder.count("p") == 0
        assert services.datasets.get("cases").latest.example_count == 0


def test_a_promotion_under_way_cannot_bring_back_what_was_erased(tmp_path, monkeypatch):
    with open_services(Settings(data_dir=tmp_path / "data")) as services:
        stocked(services)
        commit = services.promoter.commit

        def after_an_erasure(*arguments, **options):
            services.erasures.erase("p", WHERE, True)
            return commit(*arguments, **options)

        monkeypatch.setattr(services.promoter, "commit", after_an_erasure)
        with pytest.raises(UnavailableError):
            services.promoter.promote(Promotion(project="p", dataset="late"))
        assert services.datasets.links.all_linked().trace_ids == set()


@pytest.mark.parametrize("deletion", ["span", "project"])
def test_deleting_a_source_keeps_its_example(server, client, project, deletion):
    _, call = conversation("ada", "hello")
    server.send(request(project, call))
    client.promotions.run(project, project=project)
    path = f"/v1/spans/{call.span_id.hex()}" if deletion == "span" else f"/v1/projects/{project}"
    server.http.delete(path).raise_for_status()
    (example,) = client.datasets.examples(project)
    assert "hello" in str(example["input"])
    assert [source["status"] for source in client.datasets.sources(project, example["id"])] == [
        "gone"
    ]


def inputs(client, dataset):
    return sorted(e["input"]["messages"][0]["content"] for e in client.datasets.examples(dataset))


@pytest.mark.parametrize("deletion", ["root", "trace", "project"])
def test_erasure_reaches_examples_whose_spans_are_gone(server, client, project, deletion):
    users = [f"{project}-{n}" for n in range(5)]
    traces = [conversation(user, user, session=f"s-{user}") for user in users]
    server.send(request(project, *(each for both in traces for each in both)))
    client.promotions.run(project, project=project, where="name == 'call'")
    paths = {
        "root": [f"/v1/spans/{root.span_id.hex()}" for root, _ in traces],
        "trace": [f"/v1/traces/{root.trace_id.hex()}" for root, _ in traces],
        "project": [f"/v1/projects/{project}"],
    }
    for path in paths[deletion]:
        server.http.delete(path).raise_for_status()

    by_text = client.admin.erase(project, "'nobody' in input.value")
    assert any("(5 in this project)" in warning for warning in by_text["warnings"])
    filters = [
        f"user.id == '{users[0]}'",
        f"session.id in ['s-{users[1]}', 'other']",
        f"trace_id == '{traces[2][0].trace_id.hex()}' or user.id == 'nobody'",
        f"span_id == '{traces[3][0].span_id.hex()}'",
    ]
    for erased, where in enumerate(filters, 1):
        assert client.admin.erase(project, where, confirm=True)["counts"]["examples"] == 1
        assert inputs(client, project) == users[erased:]


def test_one_example_is_erased_by_its_id_and_does_not_come_back(server, client, project):
    server.send(request(project, *conversation("ada", "a"), *conversation("bob", "b")))
    promotion = {"project": project, "where": "name == 'call'"}
    for dataset in (project, f"{project}-2"):
        client.promotions.run(dataset, **promotion)
    (hers,) = (e["id"] for e in client.datasets.examples(project) if "'a'" in str(e["input"]))

    assert "Say which dataset" in server.cli("erase", "--example", hers, "--yes").stderr
    erased = client.admin.erase_example(hers, project, confirm=True)
    assert (erased["counts"]["spans"], erased["examples_by_dataset"]) == (0, {project: 1})
    assert client.promotions.run(project, **promotion)["added"] == 0
    assert (inputs(client, project), inputs(client, f"{project}-2")) == (["b"], ["a", "b"])
    assert [v["example_count"] for v in client.datasets.versions(project)] == [1]


def test_erasing_one_user_keeps_a_rejection_that_is_shared(server, client, project):
    server.send(request(project, *conversation("ada", "same"), *conversation("bob", "same")))
    promotion = {"project": project, "where": "name == 'call'", "review": "all"}
    client.promotions.run(project, **promotion)
    (example,) = client.datasets.examples(project)
    client.datasets.review(project, "reject", example["id"])

    client.admin.erase(project, WHERE, confirm=True)
    server.send(request(project, *conversation("eve", "same")))
    assert client.promotions.run(project, **promotion)["added"] == 0
    assert list(client.datasets.examples(project, version=1)) == []


def test_reused_ids_cost_other_users_nothing(server, client, project):
    first = conversation("ada", "ada")
    for at, user in enumerate(["ada", "bob", "eve"]):
        spans = conversation(user, user)
        for each, model in zip(spans, first, strict=True):
            each.trace_id, each.span_id = model.trace_id, model.span_id
            each.parent_span_id = model.parent_span_id
            each.start_time_unix_nano = model.start_time_unix_nano + at * 1000
        server.send(request(project, *spans))
    client.promotions.run(project, project=project, where="name == 'call'")
    assert any(project in w and "random.seed" in w for w in client.admin.status()["warnings"])

    erased = client.admin.erase(project, "user.id == 'bob'", confirm=True)
    assert (erased["counts"]["spans"], erased["counts"]["examples"]) == (2, 1)
    assert inputs(client, project) == ["ada", "eve"]
    assert client.spans.count(project, "'bob' in llm.input_messages[0].message.content") == 0
    assert client.spans.count(project) == 4


def test_waiting_annotations_are_erased_and_another_projects_session_is_not(tmp_path):
    with open_services(Settings(data_dir=tmp_path)) as services:
        store = services.store
        for project in ("shop", "bank"):
            services.ingest.export(request(project, *conversation("42", "Hi")).SerializeToString())
            store.annotate([Annotation("session", "42", "mood", project, project=project)])
        store.annotate(
            [Annotation("session", "43", "n", "l"), Annotation("span", "ab" * 8, "n", "l")]
        )
        for where in ("user.id == '42'", "session.id == '43'", f"span_id == '{'ab' * 8}'"):
            assert services.erasures.erase("shop", where, True)["counts"]["annotations"] == 1
        assert [each.label for each in store.annotations("session")] == ["bank"]
        assert store.annotations("span") == []


def test_log_records_that_wait_for_their_span_are_erased_by_its_ids(tmp_path):
    first, second, other = span(), span(), span()
    with open_services(Settings(data_dir=tmp_path)) as services:
        logs = logs_request(*map(log_record, (first, second, other)))
        services.ingest.export(logs.SerializeToString(), None, "logs")
        where = f"trace_id == '{first.trace_id.hex()}' or span_id == '{second.span_id.hex()}'"
        assert services.erasures.erase("default", where, True)["counts"]["log_records"] == 2
        assert services.store.logs.listed()["span_id"].to_pylist() == [other.span_id.hex()]
