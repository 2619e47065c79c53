"""Topics on a real server, with the real model from Hugging Face."""

import json
import shutil
import sqlite3
import time
from contextlib import closing

import pytest
from huggingface_hub import hf_hub_download

import spanmill
from tests.support.otlp import request, span
from tests.support.questions import QUESTIONS, send_questions


def groups(topics):
    return sorted(sorted(topic["span_ids"]) for topic in topics)


def cached(server):
    with closing(sqlite3.connect(server.data_dir / "curation.sqlite")) as db:
        return db.execute("SELECT count(*) FROM embeddings").fetchone()[0]


def test_each_intent_is_a_topic_with_its_failures_and_coverage(server, client, project):
    ids = send_questions(server, project)
    client.promotions.run(project, project=project, where="'forgot' in question", root=True)
    client.promotions.run(
        project, project=project, where="span_kind == 'LLM' and 'link' in question"
    )

    done = server.cli("topics", "-p", project, "--dataset", project, "--json")
    order, warranty, password = topics = json.loads(done.stdout)
    assert groups(topics) == sorted(map(sorted, ids.values()))
    for topic, word in ((order, "order"), (warranty, "warranty"), (password, "password")):
        assert word in topic["name"].lower()
    assert set(warranty["questions"]) < set(QUESTIONS["warranty"])
    assert (warranty["count"], warranty["failure_rate"], warranty["covered"]) == (5, 0.4, 0)
    assert warranty["signals"] == [{"name": "truncated", "count": 2}]
    assert (password["failed"], password["covered"]) == (0, 2)
    assert "truncated 2" in server.cli("topics", "-p", project).stdout


def test_the_same_questions_give_the_same_topics_in_any_order(server, client, project):
    questions = [question for same in QUESTIONS.values() for question in same] + ["Bonjour"]
    reports = []
    for name, asked in ((project, questions), (f"{project}-2", questions[::-1])):
        server.send(request(name, *(span("a", "AGENT", {"input.value": text}) for text in asked)))
        reports.append([(t["name"], t["count"]) for t in client.topics.group(name)["topics"]])
    assert reports[0] == reports[1]
    assert reports[0][-1] == ("Other", 1)


def test_topics_follow_what_is_asked_and_not_the_product(server, client, project):
    asked = [
        "Is my {} under warranty?",
        "My {} was never delivered",
        "Sell me the {} cheaper",
    ]
    things = ["tent", "bicycle", "piano", "oven", "camera", "guitar"]
    rows = [[span("a", "AGENT", {"input.value": q.format(t)}) for t in things] for q in asked]
    server.send(request(project, *(each for row in rows for each in row)))
    expected = sorted(sorted(each.span_id.hex() for each in row) for row in rows)
    assert groups(client.topics.group(project)["topics"]) == expected


def test_a_sample_is_stated_and_so_are_spans_without_a_question(server, client, project):
    send_questions(server, project)
    report = client.topics.group(project, "span_kind == 'LLM'", sample=4)
    assert (report["matched"], report["sampled"]) == (15, 4)
    assert sum(topic["count"] for topic in report["topics"]) == 4
    assert "4 of the 15" in report["warnings"][0]

    server.send(request(project, span("look_up", "TOOL", {"input.value": "{}"})))
    report = client.topics.group(project, "span_kind == 'TOOL'")
    assert report["topics"] == []
    assert "has a question" in report["warnings"][0]


def test_like_ranks_a_filters_matches_by_meaning(server, client, project):
    ids = send_questions(server, project)
    found = client.spans.query(project, like="I cannot log in", limit=4)
    assert set(found["span_id"]) == set(ids["password"])
    assert found["similarity"].is_monotonic_decreasing

    arguments = ("query", "-p", project, "'blender' not in question and parent_id is None")
    done = server.cli(*arguments, "--like", "guarantee", "-n", 3, "-s", "question", "--json")
    assert {row["question"] for row in json.loads(done.stdout)} == set(QUESTIONS["warranty"][2:])


def test_erasure_deletion_and_retention_reach_the_cache(start_server):
    server = start_server(config="[retention]\nevery_seconds = 0.2\nprojects.old.max_days = 1")
    with spanmill.Client(server.url) as client:
        ids = send_questions(server, "shop")
        steps = list(client.topics.prepare("shop"))
        assert (steps[0], steps[-1]) == ({"done": 0, "total": 14}, {"done": 14, "total": 14})
        assert list(client.topics.prepare("shop")) == [{"done": 14, "total": 14}]

        client.admin.erase("shop", "'password' in question", confirm=True)
        assert cached(server) == 10
        server.http.delete(f"/v1/spans/{ids['warranty'][0]}").raise_for_status()
        assert cached(server) == 9

        # An annotation spares the old span from retention, until it is deleted.
        old = span("a", "AGENT", {"input.value": "Do you sell kettles?"}, at=-2 * 86_400)
        client.spans.annotate(old.span_id.hex(), "keep", label="yes", must_exist=False)
        server.send(request("old", old))
        assert client.topics.group("old")["sampled"] == 1
        assert cached(server) == 10
        [annotation] = client.spans.annotations("old", [old.span_id.hex()])
        client.spans.delete_annotation(annotation["id"])
        while cached(server) != 9:
            time.sleep(0.1)
        assert client.spans.count("old") == 0


def test_a_model_from_a_folder_and_what_to_do_without_one(start_server, tmp_path):
    folder = tmp_path / "model"
    server = start_server(env={"SPANMILL_TOPICS__MODEL": str(folder), "HF_HUB_OFFLINE": "1"})
    with spanmill.Client(server.url) as client:
        send_questions(server, "shop")
        with pytest.raises(spanmill.SpanmillError, match=r"set topics\.model"):
            client.topics.group("shop")
        folder.mkdir()
        with pytest.raises(spanmill.RequestError, match=r"needs the files tokenizer\.json"):
            list(client.topics.prepare("shop"))
        for name in ("tokenizer.json", "onnx/model_quantized.onnx"):
            shutil.copy(hf_hub_download("Xenova/all-MiniLM-L6-v2", name), folder)
        assert len(client.topics.group("shop")["topics"]) == 3
