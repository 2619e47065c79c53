"""Tools that sum up a project."""

from typing import Any

from spanmill.client import Client
from spanmill.mcp.toolbox import Toolbox


def offer(tools: Toolbox, client: Client) -> None:
    @tools.reads
    def list_projects() -> Any:
        """List the projects, with their numbers of spans and errors."""
        return client.spans.projects()

    @tools.reads
    def list_failures(project: str, where: str = "", limit: int = 20) -> Any:
        """Group failed spans by signature. Each has a sample, and the filter that selects it."""
        return client.spans.failures(project, where, limit)
