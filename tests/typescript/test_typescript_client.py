"""The unmodified TypeScript client of Phoenix. `npm install` in this folder turns the test on."""

import subprocess
from pathlib import Path

import pytest

from tests.support.server import environment

HERE = Path(__file__).parent


@pytest.mark.skipif(not (HERE / "node_modules").exists(), reason="Run npm install here first.")
def test_the_typescript_client_works(server, project):
    command = ["node", HERE / "check.js", server.url, project]
    done = subprocess.run(command, env=environment(), capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
