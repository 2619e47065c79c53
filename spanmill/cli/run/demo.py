"""`spanmill demo`."""

import tempfile
from pathlib import Path

import click

from spanmill.cli.run.serve import serving
from spanmill.cli.server_options import port_options


@click.command()
@port_options
def demo(**ports: int | None) -> None:
    """See the whole loop on a sample agent's traces, then explore them in the web app.

    It needs no model and no key. Its data goes in a scratch folder, which is removed at the end.
    """
    from spanmill.cli.run.demo_story import PROJECT, Story
    from spanmill.client import Client

    with (
        tempfile.TemporaryDirectory(prefix="spanmill-demo-") as folder,
        # Never the span store of the user's own settings, which may be shared.
        serving(None, data_dir=Path(folder), span_store="", **ports) as server,
        Client(server.url, server.new_admin_key) as client,
    ):
        Story(client, server.new_admin_key).tell()
        click.secho(f"\nNow open {server.url}/projects/{PROJECT}/failures\n", bold=True)
