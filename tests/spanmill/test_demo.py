"""`spanmill demo` tells the whole story, keeps serving, and leaves nothing behind."""

import re
import signal
import sys
from pathlib import Path

import spanmill
from spanmill.cli.run.demo_story import DATASET, PROJECT


def test_the_demo_goes_from_traces_to_a_verdict(start_server):
    demo = start_server(command=[sys.executable, "-m", "spanmill", "demo"])
    assert "of which 0 raised" in demo.banner

    with spanmill.Client(demo.url) as client:
        signals = {group["signal"] for group in client.spans.failures(PROJECT)["groups"]}
        examples = list(client.datasets.examples(DATASET))
        comparison = client.experiments.compare("baseline", "fixed")
        unpriced = "span_kind == 'LLM' and total_cost is None"
        assert client.spans.count(project=PROJECT, where=unpriced) == 0
    assert signals == {"tool_error", "truncated", "refusal", "bad_feedback"}
    assert {example["review"] for example in examples} == {None, "needs_review", "corrected"}
    for example in examples:
        assert bool(example["metadata"].get("signals")) == bool(example["review"])
    assert [each["verdict"] for each in comparison["candidates"][0]["evaluators"]] == ["better"]

    folder = Path(re.search("Data folder +(.*)", demo.banner)[1])
    assert folder.exists()
    assert demo.stop(signal.SIGINT) == 0
    assert not folder.exists()
