"""`spanmill topics`."""

import sys
from datetime import datetime
from typing import Any

import click

from curation.contract.topics import Topic, TopicQuery
from spanmill.cli.find.span_options import percent, project_option, warn, window_options
from spanmill.cli.output import counted, note, print_json, print_table, progress_bar, say
from spanmill.cli.remote import remote
from spanmill.cli.request_options import request_options
from spanmill.client import Client

_TABLE_ROWS = 30
_ORDERS = {
    "count": lambda topic: 0,
    "failed": lambda topic: -topic["failed"],
    "uncovered": lambda topic: (topic["covered"] or 0, -topic["failed"]),
}


@click.command()
@project_option
@request_options(TopicQuery, omit=("start_time", "end_time"))
@window_options
@click.option("--sort", type=click.Choice(list(_ORDERS)), default="count", help="What comes first.")
@click.option(
    "--limit",
    "-n",
    type=click.IntRange(1),
    help=f"The most topics to print. [default: {_TABLE_ROWS} in a table, else all]",
)
@remote
def topics(
    client: Client,
    as_json: bool,
    project: str,
    since: datetime | None,
    until: datetime | None,
    sort: str,
    limit: int | None,
    dataset: str | None = None,
    **options: Any,
) -> None:
    """Group spans by what their questions mean.

    The server needs the extra `topics`, and downloads a small model the first time.

    \b
    Example:
      spanmill topics -p support --since 7d --dataset golden --sort uncovered
    """
    embed_with_progress(client, project, since=since, until=until, **options)
    report = client.topics.group(project, dataset=dataset, since=since, until=until, **options)
    warn(report["warnings"])
    found = sorted(report["topics"], key=_ORDERS[sort])
    if as_json:
        print_json(found[:limit])
    elif not found:
        say("No spans with a question match.")
    else:
        shown = found[: limit or _TABLE_ROWS]
        covered = [f"in {dataset}"] if dataset else []
        headers = ["topic", "spans", "failing", "signals", *covered, "typical question"]
        print_table(headers, map(_row, shown))
        if len(shown) < len(found):
            note(
                f"These are {len(shown)} of {counted(len(found), 'topic')}. Raise --limit for more."
            )


def embed_with_progress(client: Client, project: str, **selection: Any) -> None:
    """In a terminal, shows the wait for questions that the server has not embedded before."""
    if not sys.stderr.isatty():
        return
    with progress_bar("Reading questions") as show:
        for step in client.topics.prepare(project, **selection):
            show(step["done"], step["total"])


def _row(topic: Topic) -> list[Any]:
    signals = ", ".join(f"{signal['name']} {signal['count']:,}" for signal in topic["signals"][:2])
    covered = [] if topic["covered"] is None else [topic["covered"]]
    failing = percent(topic["failure_rate"])
    return [topic["name"], topic["count"], failing, signals, *covered, topic["questions"][0]]
