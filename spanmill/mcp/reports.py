"""Tools that sum up a project."""

from typing import Any

from collector.contract.reports import FailureSearch, StatsSearch
from spanmill.client import Client
from spanmill.mcp.toolbox import Toolbox, options_from, shortened

_OMITTED = ("start_time", "end_time", "slices")


def offer(tools: Toolbox, client: Client) -> None:
    @tools.reads
    def list_projects() -> Any:
        """List the projects, with their volume and the share of their traces that went wrong."""
        return client.spans.projects()

    @tools.reads
    @options_from(FailureSearch, _OMITTED)
    def list_failures(project: str, limit: int = 20, **options: Any) -> Any:
        """Group what went wrong: exceptions, tool errors, refusals, cut-off answers and more.

        Each group has its signal, a trend, a sample, and the filter that selects its spans.
        """
        found = client.spans.failures(project, limit=limit, **options)
        for group in found["groups"]:
            group["sample"] = shortened(group["sample"], 500)
        return found

    @tools.reads
    @options_from(StatsSearch, _OMITTED)
    def stats(project: str, **options: Any) -> Any:
        """Split volume, failures, latency, cost and scores by values such as llm.model_name."""
        found = client.spans.stats(project, **options)
        for row in found["rows"]:
            row["key"], row["filter"] = shortened([row["key"], row["filter"]], 1000)
        return found
