"""`spanmill migrate-spans`."""

import os
import sys
import time
from pathlib import Path
from typing import Any

import click

from collector.errors import SpanmillError, UnavailableError
from spanmill.cli.output import counted, note, print_json, progress_bar, say
from spanmill.cli.remote import BAD_INPUT, SERVER_TROUBLE, fail
from spanmill.cli.server_options import storage_options

_LOG_EVERY_S = 10


@click.command()
@storage_options
@click.option("--json", "as_json", is_flag=True, help="Print JSON for programs.")
def migrate_spans(config: Path | None, as_json: bool, **flags: Any) -> None:
    """Copy a data folder's spans and annotations to ClickHouse, and check that all arrived.

    Stop the server first. If the copy is cut short, run it again: it skips what is there.
    The folder keeps its own spans.

    \b
    Example:
      spanmill migrate-spans --span-store clickhouse://spanmill:PASSWORD@ch.internal/spanmill
    """
    from spanmill.server import span_migration
    from spanmill.server.settings import load_settings

    os.umask(0o077)
    is_watched, logged_at = sys.stderr.isatty(), 0.0

    def show(done: int, total: int) -> None:
        nonlocal logged_at
        show_bar(done, total)
        if not is_watched and (done == total or time.monotonic() - logged_at > _LOG_EVERY_S):
            logged_at = time.monotonic()
            note(f"{done:,} of {counted(total, 'span')}")

    try:
        with progress_bar("Spans") as show_bar:
            report = span_migration.migrate_spans(load_settings(config, **flags), show)
    except UnavailableError as error:
        fail(f"{error} Run the command again to go on.", SERVER_TROUBLE)
    except SpanmillError as error:
        fail(str(error), BAD_INPUT)
    if as_json:
        print_json(report)
        return
    contents = f"{counted(report.spans, 'span')} and {counted(report.annotations, 'annotation')}"
    say(f"{report.destination} has all {contents}.")
    say(f"This run copied {counted(report.copied_spans, 'span')}. No example lost its link.\n")
    say("Start the server with the same --data-dir and --span-store.")
    say("Then delete spans.duckdb from the folder: erasure and retention no longer reach it.")
