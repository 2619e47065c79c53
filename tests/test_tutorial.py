"""Follows the tutorial: saves its files, types its commands, and checks what they print.

The released tutorial is followed too, since programs that were written from it must keep working.
"""

import re
import shlex
import subprocess
import sys

import pytest

from tests.support.server import ROOT, environment


def pattern(shown):
    """`...` stands for any text, and spacing may differ."""
    return ".*".join(re.escape(" ".join(part.split())) for part in shown.split("..."))


@pytest.mark.parametrize("page", ["docs/tutorial.md", "tests/released_tutorial.md"])
def test_tutorial(page, start_server, tmp_path):
    blocks = re.findall(r"```(\w+)\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    server = start_server()
    python = shlex.quote(sys.executable)
    commands = f'python() {{ {python} "$@"; }}; spanmill() {{ python -m spanmill "$@"; }}; '
    env = environment(SPANMILL_URL=server.url, PHOENIX_COLLECTOR_ENDPOINT=server.url)
    transcript = ""
    for language, text in blocks:
        if language == "python":
            (tmp_path / re.match(r"# (\S+)", text)[1]).write_text(text)
        if language != "console":
            continue
        for step in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:]:
            command, _, shown = step.partition("\n")
            done = subprocess.run(
                ["bash", "-c", commands + command],
                cwd=tmp_path,
                env=env,
                capture_output=True,
                text=True,
            )
            assert done.returncode == 0, done.stderr
            assert re.search(pattern(shown), " ".join(done.stdout.split())), done.stdout
            transcript += done.stdout
    assert "after against before: better" in transcript and "exit code 1" in transcript
