"""`spanmill mcp`."""

from importlib.util import find_spec

import click

from spanmill.cli.remote import fail
from spanmill.client import Client


@click.command()
@click.option("--url", help="The server. [default: SPANMILL_URL, or http://127.0.0.1:6006]")
@click.option("--read-only", is_flag=True, help="Leave out the tools that change something.")
def mcp(url: str | None, read_only: bool) -> None:
    """Offer spans and promotion to a coding agent, by MCP on stdin and stdout.

    \b
      claude mcp add spanmill -- spanmill mcp
    """
    if find_spec("mcp") is None:
        fail("This command needs an extra. Install it with: pip install 'spanmill[mcp]'")
    from spanmill.mcp.server import create_server

    with Client(url) as client:
        create_server(client, read_only).run()
