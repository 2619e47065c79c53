"""Real libraries' recordings of calls that went well get no false signal."""

from pathlib import Path

import pytest

from collector.otlp.decode import decode
from collector.otlp.envelope import parse_envelope

TESTS = Path(__file__).parents[2]
RECORDINGS = [
    *(sorted(folder.glob("*.pb")) for folder in sorted(TESTS.glob("corpus/*/"))),
    *([path] for path in sorted(TESTS.glob("collector/conventions/tool_runs/*.pb"))),
]


@pytest.mark.parametrize(
    "paths", list(filter(None, RECORDINGS)), ids=lambda p: f"{p[0].parent.name}/{p[0].stem}"
)
def test_no_false_signal(watch, paths):
    spans = decode([parse_envelope(path.read_bytes(), watch.project) for path in paths]).spans
    assert set(spans["project"].to_pylist()) == {watch.project}
    watch.store.write(spans)
    watch.trace_ids |= set(spans["trace_id"].to_pylist())
    # Some recordings ask the same question of several APIs in one session.
    true = ("exception", "repeated_question")
    assert [(s.name, s.evidence) for s in watch.signals() if s.name not in true] == []
