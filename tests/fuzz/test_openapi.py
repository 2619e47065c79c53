"""Schemathesis holds the server to its OpenAPI document."""

import json
import os
import random
import subprocess
import sys
from pathlib import Path

from tests.fuzz.odd import ROUNDS, SEED
from tests.fuzz.stock import stock

CHECKS = ["not_a_server_error", "status_code_conformance", "content_type_conformance"]
CHECKS += ["response_schema_conformance"]
# These would take away the stock, or take long. test_routes.py has those that take input.
LEFT_OUT = r"^DELETE /v1/(projects|datasets)/\{\w+\}$|/erasures|/compaction|/backup"
# A made-up address might be somebody's, and would be sent to.
LEFT_OUT += r"|^POST /v1/alerts$|/webhook$"


def test_replies_are_as_documented(fuzzed, tmp_path):
    known = stock(fuzzed, random.Random(SEED))
    paths = fuzzed.http.get("/openapi.json").json()["paths"]
    names = {name for name in known if any(f"{{{name}}}" in path for path in paths)}
    lines = [f'"path.{name}" = {json.dumps(known[name][0])}' for name in sorted(names)]
    (tmp_path / "schemathesis.toml").write_text("\n".join(["[parameters]", *lines]))
    phases = "coverage,fuzzing,stateful" if ROUNDS > 1 else "fuzzing"
    ran = subprocess.run(
        [
            *(Path(sys.executable).with_name("st"), "run", f"{fuzzed.url}/openapi.json"),
            *("--checks", ",".join(CHECKS), "--exclude-name-regex", LEFT_OUT, "--phases", phases),
            *("--max-examples", str(ROUNDS), "--seed", str(SEED), "--no-shrink"),
            *("--suppress-health-check", "all", "--warnings", "off"),
        ],
        cwd=tmp_path,
        env=os.environ | {"NO_COLOR": "1"},
        capture_output=True,
        text=True,
    )
    assert ran.returncode == 0, ran.stdout + ran.stderr


def test_each_operation_is_named_tagged_and_scoped(target):
    paths = target.http.get("/openapi.json").json()["paths"]
    operations = [operation for methods in paths.values() for operation in methods.values()]
    assert len({operation["operationId"] for operation in operations}) == len(operations)
    assert all(operation["tags"] for operation in operations)
    assert paths["/v1/traces"]["post"]["x-scope"] == "ingest"
    assert paths["/v1/datasets"]["post"]["x-scope"] == "write"
