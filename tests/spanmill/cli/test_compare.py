import json
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from tests.support.experiments import CRASH, Suite

HOSTILE = "<b>x</b> | \\| ``` @all [a](http://a.test) \x1b[31m\uffff &amp; *y*"


@pytest.fixture
def suite(server, project):
    return Suite(server, project, 8)


def test_exit_codes(server, suite, project):
    old, new = suite.experiment(right=[1] * 8), suite.experiment(f"{project}-b", right=[0] * 8)
    plain = server.cli("compare", old, f"{project}-b")
    assert plain.returncode == 0 and ": worse" in plain.stdout and "Gate" not in plain.stdout
    failed = server.cli("compare", old, new, "--fail-on-regression", "--json")
    reply = json.loads(failed.stdout)
    assert (failed.returncode, reply["passed"], len(reply["examples"])) == (1, False, 5)
    passed = server.cli("compare", new, old, "--fail-on-regression", "--min-score", "right=0.9")
    assert passed.returncode == 0 and "Gate passed" in passed.stdout
    for floor, reason in (("rigt=0.9", "Did you mean 'right'"), ("right=nan", "NAME=0.9")):
        refused = server.cli("compare", new, old, "--min-score", floor)
        assert refused.returncode == 2 and reason in refused.stderr


def test_an_experiment_has_one_mean_when_candidates_cover_different_examples(server, suite):
    old, whole = suite.experiment("old", right=[1, 0] + [1] * 6), suite.experiment(right=[1] * 8)
    suite.upload([{"n": 0}, {"n": 1}])
    small = suite.experiment("small", right=[1, 1])
    said = " ".join(server.cli("compare", old, whole, small).stdout.split())
    for row in ("old 8 0.875", "small 2 1.000", "0.875 1.000 +0.125", "- - +0.500"):
        assert f"right {row}" in said


def test_users_text_stays_text_in_every_format(server, project, tmp_path):
    suite, name = (
        Suite(server, project, 8, metadata=[{"k": HOSTILE}] * 8),
        HOSTILE.replace("\x1b", ""),
    )
    old = suite.experiment(
        outputs=[f"{HOSTILE}\n```\n# Title"] * 8, **{name: [1] * 8}, tone=[HOSTILE] * 8
    )
    new = suite.experiment(
        name, outputs=[CRASH] + ["new"] * 7, **{name: [0] * 8}, tone=[HOSTILE] * 8
    )
    markdown, junit = tmp_path / "report.md", tmp_path / "junit.xml"
    files = "--markdown", markdown, "--junit", junit
    done = server.cli("compare", old, new, "--fail-on-regression", "--by", "metadata.k", *files)
    assert done.returncode == 1 and "<b>x</b>" in done.stdout and "\x1b" not in done.stdout

    tokens = MarkdownIt().enable("table").parse(markdown.read_text())
    inline = [child for token in tokens for child in token.children or ()]
    prose = " ".join(token.content for token in inline if token.type == "text")
    assert not any(mark in prose for mark in ("@all", "<b>", "Title", "a.test"))
    assert {token.type for token in inline} == {"text", "code_inline", "link_open", "link_close"}
    first_cell = next(n for n, token in enumerate(tokens) if token.type == "td_open")
    assert [child.content for child in tokens[first_cell + 1].children] == [name]

    [cases] = ElementTree.parse(junit).getroot()
    failed = [case.get("name") for case in cases if case.find("failure") is not None]
    assert failed == ["verdict on " + name.replace("\uffff", "\ufffd")]
    assert (cases.get("tests"), cases.get("failures")) == (str(len(cases)), "1")


def test_list_show_tag_mark_and_delete(server, client, suite, project):
    def run(*arguments):
        done = server.cli("experiments", *arguments)
        assert done.returncode == 0, done.stderr
        return " ".join(done.stdout.split())

    suite.experiment(project, outputs=[CRASH] + ["fine"] * 7, judge=["good"] * 8)
    assert run("tag", project) == f"{project} is now tagged baseline."
    run("evaluator", project, "judge", "--pass-label", "good")
    listed = run("list", project)
    assert f"{project} baseline" in listed and listed.endswith("7 done, 1 crashed 0.875 0.875")
    shown = run("show", "baseline", "--dataset", project, "--runs", 8)
    assert "judge 0.875 7 1 0 0" in shown and "RuntimeError('it broke')" in shown
    run("delete", project, "--yes")
    assert list(client.experiments.list(project)) == []
