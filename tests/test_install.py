"""Installed outside the checkout, Spanmill does its main job."""

import json
import shutil
import subprocess
import sys
import sysconfig
import venv

import pytest

from tests.support.otlp import request, span
from tests.support.server import ROOT, environment

SOURCES = ("collector", "curation", "spanmill", "pyproject.toml", "README.md", ".gitignore")


def run(*command, **options):
    ended = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert ended.returncode == 0, ended.stdout + ended.stderr
    return ended.stdout


def wheel(tmp_path):
    """Built by way of the source distribution, as a release is."""
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path / "dist", ROOT)
    return next((tmp_path / "dist").glob("*.whl"))


def git_url(tmp_path):
    (repository := tmp_path / "repository").mkdir()
    for name in SOURCES:
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, repository / name)
    git = ("git", "-C", repository, "-c", "user.name=test", "-c", "user.email=test@example.com")
    for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Sources"]):
        run(*git, *step)
    return f"git+{repository.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_failed_spans_become_linked_examples(source, tmp_path, start_server):
    home = tmp_path / "environment"
    venv.create(home, symlinks=True)
    own_packages = next(home.glob("lib/*/site-packages"))
    # The dependencies are borrowed, so that no network is needed. Our editable install is not,
    # since a folder named in a .pth file does not have its own .pth files read.
    (own_packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    outside = {"env": environment(PYTHONPATH=""), "cwd": tmp_path}
    python, command = home / "bin/python", home / "bin/spanmill"
    options = ("--no-deps", "--no-index", "--no-build-isolation", "--ignore-installed")
    run(python, "-m", "pip", "install", *options, source(tmp_path), **outside)
    where = run(python, "-c", "import collector; print(collector.__file__)", **outside)
    assert where.startswith(str(own_packages))

    serve = [command, "serve", "--data-dir", tmp_path / "data"]
    server = start_server(command=serve, env={"PYTHONPATH": ""})
    failed = span("answer", "AGENT", {"input.value": "Where is parcel 17?"}, error="timeout")
    server.send(request("shop", failed, span("answer", "AGENT", {"input.value": "Thanks"})))
    promote = ("--project", "shop", "--where", "status_code == 'ERROR'", "--dataset", "failures")
    promoted = run(command, "promote", *promote, "--url", server.url, "--json", **outside)

    path = f"/v1/datasets/{json.loads(promoted)['dataset_id']}/examples"
    [example] = server.http.get(path).json()["data"]["examples"]
    assert example["input"] == {"input": "Where is parcel 17?"}
    assert example["source"]["span_id"] == failed.span_id.hex()
    for page in ("/", "/static/logo.svg"):
        assert server.http.get(page).status_code == 200
