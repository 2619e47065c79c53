"""How long each page of the web app takes to answer, with the parts that it loads afterwards."""

import httpx

from benchmarks import servers
from benchmarks.curation import COMPARED, EXAMPLES, fill_dataset, fill_experiments, fill_versions
from benchmarks.features import wait_for_signals
from benchmarks.laps import LAP_SPANS, Laps
from benchmarks.senders import deliver, over_http
from benchmarks.servers import Server
from benchmarks.timing import print_header, print_timed
from spanmill import Client

_FAILED = "where=status_code == 'ERROR'"


def _pages(server: Server, client: Client, laps: Laps) -> dict[str, tuple[str, str]]:
    """By name, each page's address and a text that it must show."""
    load = laps.load
    fill_dataset(client, load, "large", EXAMPLES)
    fill_dataset(client, load, "compared", COMPARED)
    fill_versions(client, "long")
    before, after = fill_experiments(server, client, "compared")
    client.rules.create("failed", "failed", project="bench", where="status_code == 'ERROR'")
    client.promotions.run("failed", project="bench", where="status_code == 'ERROR'", sample=1000)
    messages = [{"role": "user", "content": "Sort {{question}}"}]
    client.prompts.save("sorter", {"provider": "openai", "model": "gpt-4o", "messages": messages})
    llm_span = client.spans.query("bench", "span_kind == 'LLM'", limit=1)["span_id"].iloc[0]
    project, compared = "/projects/bench", f"experimentId={before}&experimentId={after}"
    return {
        "Start": ("/", "bench"),
        "Overview": (f"{project}/overview", "bench"),
        "Overview's charts": (f"{project}/charts", "<svg"),
        "Split by model": (f"{project}/stats?by=llm.model_name", "gpt-4o"),
        "Failures": (f"{project}/failures", "TimeoutError"),
        "Spans": (f"{project}/spans", "ChatCompletion"),
        "Spans, filtered": (f"{project}/spans?{_FAILED}", "lookup_order"),
        "Their count": (f"{project}/count?{_FAILED}", f"{2 * load.truth.failed_agents:,}"),
        "Spans with a common word": (f"{project}/spans?where='in' in input.value", "triage"),
        "Trace": (f"{project}/traces/{load.truth.trace_ids[0]}", "lookup_order"),
        "Conversations": (f"{project}/conversations", "bench-"),
        "One conversation": (f"{project}/conversation?id=bench-7", "bench-7"),
        "Datasets": ("/datasets", "large"),
        f"A dataset of {EXAMPLES:,}": ("/datasets/large", "answer"),
        "Searching it": ("/datasets/large?q=99999", "99999"),
        "Its diff": ("/datasets/large/diff", "100,000"),
        "A history of 2,000 versions": ("/datasets/long/versions", "2000"),
        "Review": ("/datasets/failed/review", "TimeoutError"),
        "Rules": ("/datasets/failed/rules", "failed"),
        "Experiments": ("/datasets/compared/experiments", "after"),
        f"Compare, {COMPARED:,} examples": (f"/datasets/compared/compare?{compared}", "after"),
        "Its verdict": (f"/datasets/compared/compare/verdict?{compared}", "orse"),
        "Prompt": ("/prompts/sorter", "Sort"),
        "Playground": (f"/playground?span={llm_span}", "system"),
    }


def run(spans: int, seed: int, server_arguments: list[str]) -> None:
    laps = Laps("bench", seed)
    with (
        servers.spanmill(*server_arguments) as server,
        Client(server.url) as client,
        httpx.Client(base_url=server.url, follow_redirects=True, timeout=60) as browser,
    ):
        deliver(over_http(server), laps.requests(max(1, spans // LAP_SPANS)))
        wait_for_signals(client)

        def shows(address: str, text: str) -> bool:
            return text in browser.get(address).raise_for_status().text

        pages = _pages(server, client, laps)
        print_header(f"Page, with {laps.load.truth.spans:,} spans stored", "First, ms", "Later, ms")
        print_timed([(name, lambda page=page: shows(*page), True) for name, page in pages.items()])
