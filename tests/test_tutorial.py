"""Follows docs/tutorial.md: saves its files, types its commands, and checks what they print."""

import re
import shlex
import subprocess
import sys

from tests.support.server import ROOT, environment

BLOCKS = re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.DOTALL)


def pattern(shown):
    """`...` stands for any text, and spacing may differ."""
    return ".*".join(re.escape(" ".join(part.split())) for part in shown.split("..."))


def test_tutorial(start_server, tmp_path):
    server = start_server()
    python = shlex.quote(sys.executable)
    commands = f'python() {{ {python} "$@"; }}; spanmill() {{ python -m spanmill "$@"; }}; '
    env = environment(SPANMILL_URL=server.url, PHOENIX_COLLECTOR_ENDPOINT=server.url)
    transcript = ""
    for language, text in BLOCKS:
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
