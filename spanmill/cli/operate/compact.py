"""`spanmill compact`."""

import click
from rich.filesize import decimal

from spanmill.cli.output import print_json, say
from spanmill.cli.remote import remote
from spanmill.client import Client


@click.command()
@remote
def compact(client: Client, as_json: bool) -> None:
    """Rewrite the data folder, so that no file holds anything that was deleted or erased.

    The server goes on serving. Its disk needs room for a second copy of what is kept.

    \b
    Example:
      spanmill compact
    """
    sizes = client.admin.compact()
    if as_json:
        print_json(sizes)
    else:
        before, after = decimal(sizes["bytes_before"]), decimal(sizes["bytes_after"])
        say(f"Compacted the data folder from {before} to {after}.")
