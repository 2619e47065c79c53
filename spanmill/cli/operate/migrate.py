"""`spanmill migrate`."""

import os
import sys
from contextlib import closing
from pathlib import Path

import click

from spanmill.cli.output import print_json, print_table, progress_bar, say
from spanmill.cli.remote import BAD_INPUT, SERVER_TROUBLE, fail, remote
from spanmill.client import Client, ServerError


@click.command()
@click.argument("address", metavar="URL")
@click.option(
    "--from", "_tool", type=click.Choice(["phoenix"]), required=True, help="The tool at URL."
)
@remote
def migrate(client: Client, address: str, _tool: str, as_json: bool) -> None:
    """Copy projects, spans, annotations, datasets, experiments and prompts from Phoenix.

    It only reads from Phoenix, with the key in PHOENIX_API_KEY if that is set. Run it again to go
    on after a break or to fetch what is new: it adds no duplicates. The exit code is 2 if anything
    was refused.

    \b
    Example:
      spanmill migrate --from phoenix http://phoenix.internal:6006
    """
    from spanmill.transfer.phoenix import run
    from spanmill.transfer.phoenix.migration import Migration
    from spanmill.transfer.phoenix.source import Phoenix

    client.admin.status()  # Spanmill's own absence or refusal is told before any work.
    with closing(Phoenix(address, os.environ.get("PHOENIX_API_KEY"))) as phoenix:
        if phoenix.url == client.url:
            fail(f"{client.url} is given for both. Name Spanmill with --url or SPANMILL_URL.")
        try:
            with progress_bar("Connecting") as show:
                folder = Path(click.get_app_dir("spanmill"))
                migration = Migration(
                    phoenix, client, lambda what, done, total: show(done, total, what)
                )
                report = run.migrate(migration, folder)
        except ServerError as error:
            fail(f"{error} Run the command again to go on.", SERVER_TROUBLE)
    if as_json:
        print_json(report)
    else:
        rows = [(what.capitalize(), *sides.values()) for what, sides in report["counts"].items()]
        print_table(["", "In Phoenix", "In Spanmill"], rows)
        for title, lines in (
            ("Not carried over", report["not_carried"]),
            ("Problems", report["problems"]),
        ):
            if lines:
                say("\n  ".join([f"\n{title}:", *lines]))
    if report["problems"]:
        sys.exit(BAD_INPUT)
