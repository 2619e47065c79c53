"""Requests recorded from real instrumentation libraries, with their true values."""

import json
from pathlib import Path

CORPUS = Path(__file__).parents[1] / "corpus"
EXPECTED = json.loads((CORPUS / "expected.json").read_text())


def send_recording(server, folder, project):
    for name in EXPECTED[folder]["files"]:
        media_type = "application/json" if name.endswith(".json") else "application/x-protobuf"
        body = (CORPUS / folder / name).read_bytes()
        server.send(body, content_type=media_type, x_project_name=project)
