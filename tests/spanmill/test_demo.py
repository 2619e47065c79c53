"""`spanmill demo` tells the whole story, keeps serving, and leaves nothing behind."""

import re
import signal
import sys
from pathlib import Path

import spanmill
from spanmill.cli.run.demo_story import PROJECT


def test_the_demo_goes_from_traces_to_a_verdict(start_server):
    demo = start_server(command=[sys.executable, "-m", "spanmill", "demo"])
    assert "TimeoutError" in demo.banner

    with spanmill.Client(demo.url) as client:
        failed = client.spans.query(PROJECT, "parent_id is None and status_code == 'ERROR'")
        examples = list(client.datasets.examples("failed-runs"))
        comparison = client.experiments.compare("baseline", "second-prompt")
    assert len(examples) > 10
    assert {example["source"]["span_id"] for example in examples} == set(failed["span_id"])
    assert [each["verdict"] for each in comparison["candidates"][0]["evaluators"]] == ["better"]

    folder = Path(re.search("Data folder +(.*)", demo.banner)[1])
    assert folder.exists()
    assert demo.stop(signal.SIGINT) == 0
    assert not folder.exists()
