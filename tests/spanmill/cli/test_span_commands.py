import csv
import json
import subprocess

import pytest
from pyarrow import parquet

from tests.support.corpus import CORPUS
from tests.support.otlp import request, span
from tests.support.traffic import send_traffic


@pytest.fixture(scope="module")
def traffic(server):
    return send_traffic(server)


def test_the_table_says_when_it_is_cut(server, traffic):
    done = server.cli("query", "-p", traffic.project, "status_code == 'ERROR'", "-n", 2)
    assert [line.split()[2] for line in done.stdout.splitlines()[2:]] == ["hours", "depot"]
    assert "newest 2 of 3 spans" in done.stderr


def test_stats_and_new_failures_by_release(server, project):
    old = span("agent", None, {"release": "1"})
    new = span("agent", None, {"release": "2"}, error=KeyError("sku"))
    server.send(request(project, old, new))
    rows = json.loads(
        server.cli("stats", "-p", project, "--by", "release", "name", "--json").stdout
    )
    assert [(row["key"], row["failure_rate"]) for row in rows] == [
        (["1", "agent"], 0),
        (["2", "agent"], 1),
    ]
    shown = server.cli("failures", "-p", project, "--new-in", "release == '2'").stdout
    assert "1 × agent  KeyError: 'sku'" in shown
    assert "50% of 2 traces went wrong" in shown


def test_mistakes_are_named(server, traffic):
    done = server.cli("query", "-p", traffic.project[:-1])
    assert done.returncode == 2 and f"Did you mean '{traffic.project}'?" in done.stderr
    done = server.cli("query", "-p", traffic.project, "--where", "span_kind == LLM")
    assert done.returncode == 2 and "span_kind == LLM\n               ^^^\n" in done.stderr


def test_files(server, project, tmp_path):
    attributes = {"input.value": "=cmd()\né", "n": 2**53 + 1, "metadata": '{"k": 1}'}
    server.send(request(project, span("a", None, attributes), span("b", at=-1)))
    paths = {form: tmp_path / f"spans.{form}" for form in ("csv", "jsonl", "parquet")}
    for path in paths.values():
        assert "Wrote 2 spans" in server.cli("query", "-p", project, "-o", path).stderr
    with paths["csv"].open(newline="", encoding="utf-8") as file:
        rows = {"csv": next(csv.DictReader(file))}
    rows["jsonl"] = json.loads(paths["jsonl"].read_bytes().splitlines()[0])
    rows["parquet"] = parquet.read_table(paths["parquet"]).to_pylist()[0]
    assert {
        form: [row[f"attributes.{key}"] for key in attributes] for form, row in rows.items()
    } == {
        "csv": ["'=cmd()\né", "9007199254740993", '{"k":1}'],
        "jsonl": ["=cmd()\né", 2**53 + 1, {"k": 1}],
        "parquet": ["=cmd()\né", 2**53 + 1, '{"k":1}'],
    }


def test_a_printed_filter_survives_the_shell(server, client, project):
    spans = [span(name, error="broken \x1b[31m") for name in ('$HOME "`a`" \\', "it's!so")]
    server.send(request(project, *spans))
    printed = server.cli("failures", "-p", project).stdout
    options = [line for line in printed.splitlines() if line.startswith("  --where ")]
    assert len(options) == 2 and "\x1b" not in printed
    for option in options:
        words = subprocess.check_output(["sh", "-c", f"printf '%s\\n' {option}"], text=True)
        assert client.spans.count(project, words.splitlines()[1]) == 1


def test_annotate_then_show_the_tree(server):
    sent = send_traffic(server)
    by_id = server.cli(
        "annotate", "-", "--name", "q", "--label", "bad", input=sent.span_ids["answer"]
    )
    assert by_id.stdout == "Annotated 1 span.\n"
    options = ["--name", "speed", "--score", 0.5, "--target", "trace", "--annotator-kind", "code"]
    by_filter = server.cli("annotate", "-p", sent.project, "-w", "latency_ms > 500", *options)
    assert by_filter.stdout == "Annotated 2 traces.\n"
    shown = server.cli("trace", sent.span_ids["search"]).stdout
    title, facts, question, answer, *steps = shown.splitlines()
    assert (question, answer) == ("Question: Where is parcel 17?", "Answer: In Oslo")
    assert title == f"Trace {sent.trace_ids['locate']}"
    assert facts.endswith("4.00s · 3 spans · 42 tokens · cost unknown  [speed: 0.5]")
    assert [step[18:] for step in steps] == [
        "locate  AGENT  4.00s",
        "├─ search  RETRIEVER  200ms",
        "└─ answer  LLM  900ms  tiny-1  42 tokens  [q: bad]",
        "     bad_feedback: q: bad",
    ]


def test_import_goes_on_past_a_bad_file(server, client, project, tmp_path):
    (bad := tmp_path / "notes.json").write_text("hello")
    done = server.cli("import", bad, CORPUS / "genai-openai-v2", "-p", project)
    assert done.returncode == 2 and f"{bad}, line 1" in done.stderr
    count = client.spans.count(project)
    assert count > 0 and done.stdout == f"Imported {count} spans from 3 files into {project}.\n"
    [row] = (line for line in server.cli("projects").stdout.splitlines() if project in line)
    assert row.split()[2] == str(count)
