"""The tool that lists signals."""

from typing import Any

from spanmill.client import Client
from spanmill.mcp.toolbox import Toolbox


def offer(tools: Toolbox, client: Client) -> None:
    @tools.reads
    def list_signals(project: str) -> Any:
        """List the kinds of failure that a project looks for. Filter by one: 'NAME' in signals."""
        return client.signals.list(project)
