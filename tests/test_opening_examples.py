"""Runs the opening examples of several pages, in the order that a reader would need them."""

import re
import shlex
import subprocess
import sys

import pytest

from spanmill.demo.agent import LIVE
from spanmill.demo.traffic import traced_agent, work_for_a_day
from tests.support.model_api import ModelApi
from tests.support.server import ROOT, environment


@pytest.fixture
def follow(start_server, tmp_path):
    """Runs a page's first block in a language against the demo's traffic, and gives its output."""
    models = ModelApi()
    server = start_server(env=models.environment)
    with traced_agent(server.url, None, "support", LIVE) as agent:
        work_for_a_day(agent)
    env = environment(SPANMILL_URL=server.url, PHOENIX_COLLECTOR_ENDPOINT=server.url)
    alias = f'spanmill() {{ {shlex.quote(sys.executable)} -m spanmill "$@"; }}; '

    def run(page, language):
        text = (ROOT / "docs" / f"{page}.md").read_text()
        code = re.search(rf"(?s)```{language}\n(.*?)```", text)[1]
        command = {"sh": ["bash", "-ec", alias + code], "python": [sys.executable, "-c", code]}
        done = subprocess.run(
            command[language], cwd=tmp_path, env=env, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    yield run
    models.stop()


def test_the_examples_work_as_written_and_build_on_each_other(follow, tmp_path):
    assert "write_reply" in follow("filters", "sh")
    assert "'role': 'assistant'" in follow("playground", "python")
    follow("datasets", "sh")
    assert "I was charged twice,billing" in (tmp_path / "golden.csv").read_text()
    follow("experiments", "python")
    assert re.search(r"correct +0\.500 +1\.000", follow("experiments", "sh"))
