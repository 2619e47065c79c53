"""The tool that groups spans by what their questions mean."""

from typing import Any

from curation.contract.topics import TopicQuery
from spanmill.client import Client
from spanmill.mcp.toolbox import Toolbox, options_from, shortened


def offer(tools: Toolbox, client: Client) -> None:
    @tools.reads
    @options_from(TopicQuery, ("start_time", "end_time"))
    def list_topics(project: str, limit: int = 30, span_ids: int = 10, **options: Any) -> Any:
        """Group what users ask by meaning, with each topic's failure rate and dataset coverage.

        Gives the `limit` largest topics, each with the ids of its `span_ids` most typical spans.
        """
        report = client.topics.group(project, **options)
        topics = [{**t, "span_ids": t["span_ids"][:span_ids]} for t in report["topics"][:limit]]
        return shortened({**report, "topics": topics, "topic_count": len(report["topics"])}, 300)
