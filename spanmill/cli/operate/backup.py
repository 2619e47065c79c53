"""`spanmill backup` and `spanmill restore`."""

import os
import shlex
import tempfile
from datetime import UTC, datetime
from pathlib import Path
from typing import BinaryIO

import click
from rich.filesize import decimal

from collector.disk import sync_file
from collector.errors import SpanmillError
from spanmill.cli.output import note, print_json, print_result, say
from spanmill.cli.remote import SERVER_TROUBLE, fail, remote
from spanmill.client import Client
from spanmill.server.operations import archive

_NO_SPANS = (
    "The server keeps its spans and annotations outside the data folder, so the backup holds "
    "everything but those. The span store needs a backup of its own."
)


@click.command()
@click.argument("target", metavar="[FILE]", type=click.Path(), default=".")
@click.option("--force", is_flag=True, help="Replace FILE if it exists.")
@remote
def backup(client: Client, target: str, force: bool, as_json: bool) -> None:
    """Save a consistent copy of a running server's data to FILE, on this machine.

    Given a folder, or nothing, it names the file after the time.

    \b
    Example:
      spanmill backup /backups/
    """
    file = Path(target)
    if file.is_dir() or target.endswith(("/", os.sep)):
        file /= f"spanmill-{datetime.now(UTC):%Y%m%d-%H%M%S}.tar"
    if file.exists() and not (force and file.is_file()):
        fail(f"{file} exists. Choose another name, or give --force to replace a file.")
    if not file.parent.is_dir():
        fail(f"There is no folder {file.parent}.")
    # Only a backup that has been read back whole gets the name.
    with tempfile.TemporaryDirectory(prefix=".spanmill-", dir=file.parent) as place:
        partial = Path(place, "backup")
        partial.touch(0o600)
        with partial.open("r+b") as copy:
            client.admin.backup(copy)
            copy.seek(0)
            sync_file(copy.fileno())
            try:
                manifest = archive.check(copy)
            except SpanmillError as error:
                fail(str(error), SERVER_TROUBLE)
        partial.replace(file)
    if not manifest.has_spans:
        note(_NO_SPANS)
    size = file.stat().st_size
    print_result(
        {"file": str(file), "bytes": size, "has_spans": manifest.has_spans},
        as_json,
        f"Saved {decimal(size)} to {file}.",
    )


@click.command()
@click.argument("file", type=click.File("rb"))
@click.option(
    "--data-dir",
    type=click.Path(file_okay=False, path_type=Path),
    envvar="SPANMILL_DATA_DIR",
    default="~/.spanmill",
    help="A new or empty folder. [default: ~/.spanmill]",
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON for programs.")
def restore(file: BinaryIO, data_dir: Path, as_json: bool) -> None:
    """Make a data folder from a backup. It needs no server. A FILE of - is standard input.

    \b
    Example:
      spanmill restore spanmill-20270103-020000.tar --data-dir ./restored
    """
    os.umask(0o077)
    try:
        manifest = archive.restore(file, data_dir)
    except SpanmillError as error:
        fail(f"{error} Nothing was restored.")
    except OSError as error:
        fail(f"Cannot restore to {data_dir}: {error.strerror}. Nothing was restored.")
    if not manifest.has_spans:
        note(_NO_SPANS)
    if as_json:
        about = {"created_at": manifest.created_at, "has_spans": manifest.has_spans}
        print_json({"data_dir": str(data_dir), **about})
    else:
        say(f"Restored the backup of {manifest.created_at:%Y-%m-%d %H:%M:%S} UTC. Start it with:\n")
        say(f"  spanmill serve --data-dir {shlex.quote(str(data_dir.expanduser()))}")
