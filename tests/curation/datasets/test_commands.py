"""`spanmill datasets`, against the real server."""

import json

import pytest
from click.testing import CliRunner

from spanmill.cli.main import main
from tests.support.otlp import request, span


@pytest.fixture
def run(server):
    def invoke(*arguments, exit_code=0, **options):
        command = ["datasets", *map(str, arguments), "--url", server.url]
        result = CliRunner().invoke(main, command, catch_exceptions=False, **options)
        assert result.exit_code == exit_code, result.output
        return result.output

    return invoke


def test_import_edit_and_export(server, run, name, tmp_path):
    path = tmp_path / "cases.csv"
    path.write_text("Case;Question;Answer;Note\nc1;Zip?;007;x\nc2;\x1b[31mRed;;y\n")
    columns = "--input", "question", "--output", "answer", "--id", "case"
    imported = server.cli("datasets", "import", path, "--name", name, *columns)
    assert (imported.returncode, imported.stdout) == (0, f"2 added. {name} v1 has 2 examples.\n")
    assert "left out: 'Note'" in imported.stderr
    assert "Nothing changed" in run("import", path, "--name", name, *columns)
    assert name in run("list")
    assert '{"answer":"007"}' in (shown := run("show", name))
    assert "\x1b" not in shown

    run("tag", name, "first")
    run("tag", name, "mistake")
    run("tag", name, "mistake", "--remove")
    assert "first" in (versions := run("versions", name)) and "mistake" not in versions
    run("edit", name, "c2", "--output", "answer=red", "--output", "sure:=true")
    run("split", name, "c2", "--to", "test")
    run("remove", name, "c1")
    assert run("diff", name, "first").splitlines() == [
        "v1 to v4: 1 updated, 1 removed.",
        '- c1  {"question":"Zip?"}',
        "~ c2",
        '    output.answer: "" -> "red"',
        "    output.sure: (absent) -> true",
        '    splits: [] -> ["test"]',
    ]
    assert "1 added" in run("undo", name)
    assert json.loads(run("export", name, "--split", "test"))["output"]["sure"] is True
    assert "Wrote 2 examples" in run("export", name, "-o", tmp_path / "out.parquet")
    assert "2 added" in run("import", tmp_path / "out.parquet", "--name", f"{name}-copy")
    assert "1 updated" in run("restore", name, "first")
    assert [v["number"] for v in json.loads(run("versions", name, "--json"))] == [6, 5, 4, 3, 2, 1]

    assert "Nothing was deleted" in run("delete", name, exit_code=2)
    run("delete", name, "--yes")
    assert f"Did you mean '{name}-copy'?" in run("show", name, exit_code=2)


def test_reviewing_promoted_failures(server, run, project):
    spans = [
        span(attributes={"input.value": text, "output.value": "oops"}, error="boom", at=i)
        for i, text in enumerate(["refund", "parcel", "spam", "later"])
    ]
    server.send(request(project, *spans))
    body = {"project": project, "where": "status_code == 'ERROR'", "dataset": project}
    assert server.http.post("/v1/promotions", json=body).is_success
    assert "Review: 4 needs review" in run("show", project)
    [refund] = json.loads(run("show", project, "--search", "refund", "--json"))["examples"]
    assert spans[0].trace_id.hex() in run("example", project, refund["id"])
    assert refund["id"] in run("holding", spans[0].span_id.hex())

    run("review", project, "correct", refund["id"], "--output", "queue=billing")
    run("review", project, "accept", "--pending", "--search", "parcel")
    run("review", project, "reject", "--pending", "--search", "spam")
    assert "1 needs review, 1 accepted, 1 corrected, 1 rejected" in run("show", project)
    assert server.http.post("/v1/promotions", json=body).json()["data"]["added"] == 0

    *lines, remark = run("export", project, "--format", "openai").splitlines()
    assert {json.loads(line)["messages"][1]["content"] for line in lines} == {"billing", "oops"}
    run("edit", project, refund["id"], "--output", "{}", "--output", "messages=On its way.")
    [edited] = json.loads(run("show", project, "--search", "refund", "--json"))["examples"]
    assert edited["output"] == {"messages": [{"role": "assistant", "content": "On its way."}]}
    assert remark == "Left out 1 unreviewed example."


def test_a_broken_file_imports_nothing(run, name, tmp_path):
    (path := tmp_path / "a.csv").write_text("q,a\n1,2\n3,4,5\n")
    assert "Row 3 has 3 cells" in run("import", path, "--name", name, "--input", "q", exit_code=2)
    assert "no dataset" in run("show", name, exit_code=2)


def test_an_import_names_the_flag_it_needs_and_can_be_tried_first(run, name, tmp_path):
    (path := tmp_path / "cases.csv").write_text("q,a\nZip?,7\n")
    assert "Use --input COLUMN." in run("import", path, "--name", name, exit_code=2)
    options = "--name", name, "--input", "q", "--output", "a"
    run("import", path, *options)
    path.write_text("q,a\nZip?,007\n")
    assert "Use --match COLUMN." in run("import", path, *options, "--dry-run")
    assert "1 updated. " in run("import", path, *options, "--match", "q", "--reviewer", "Ann")
    assert "Ann" in run("versions", name)
