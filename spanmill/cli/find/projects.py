"""`spanmill projects`."""

from datetime import datetime

import click

from spanmill.cli.find.span_options import (
    dollars,
    duration,
    local_time,
    percent,
    warn,
    window_options,
)
from spanmill.cli.output import note, print_json, print_table
from spanmill.cli.remote import remote
from spanmill.client import Client


@click.command()
@window_options
@remote
def projects(client: Client, as_json: bool, since: datetime | None, until: datetime | None) -> None:
    """List the projects, with their volume, failing traces, latency and cost.

    `failing` is the share of traces with a signal, and `raising` the share with an exception.

    \b
    Example:
      spanmill projects --since 24h
    """
    found = client.spans.projects(since=since, until=until)
    warn(f"{project['name']}: {warning}" for project in found for warning in project["warnings"])
    if as_json:
        print_json(found)
        return
    print_table(
        [
            "project",
            "traces",
            "spans",
            "failing",
            "raising",
            "p50",
            "p95",
            "tokens",
            "cost",
            "last span",
        ],
        (
            [
                project["name"],
                project["traces"],
                project["spans"],
                percent(project["failure_rate"]),
                percent(project["exception_rate"]),
                duration(project["p50_ms"]),
                duration(project["p95_ms"]),
                project["token_count_total"],
                dollars(project["cost"], project["unpriced_calls"] > 0),
                local_time(project["last_time"]),
            ]
            for project in found
        ),
    )
    if any(project["unpriced_calls"] and project["cost"] is not None for project in found):
        note("A cost with + leaves out calls to models whose price is unknown.")
