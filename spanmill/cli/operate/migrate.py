"""`spanmill migrate`."""

import os
import sys
from contextlib import closing
from pathlib import Path

import click
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

from spanmill.cli.output import one_line, print_json, print_table, say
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

    console = Console(stderr=True)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn()
    bar = Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
    task = bar.add_task("Connecting", total=None)

    def show(what: str, done: int, total: int | None) -> None:
        bar.update(task, description=one_line(what), completed=done, total=total)

    client.admin.status()  # Spanmill's own absence or refusal is told before any work.
    with closing(Phoenix(address, os.environ.get("PHOENIX_API_KEY"))) as phoenix:
        if phoenix.url == client.url:
            fail(f"{client.url} is given for both. Name Spanmill with --url or SPANMILL_URL.")
        try:
            with bar:
                folder = Path(click.get_app_dir("spanmill"))
                report = run.migrate(Migration(phoenix, client, show), folder)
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
