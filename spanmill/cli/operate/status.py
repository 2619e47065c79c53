"""`spanmill status`."""

import sys

import click
from rich.filesize import decimal

from spanmill.cli.output import counted, print_json, say
from spanmill.cli.remote import SERVER_TROUBLE, remote
from spanmill.client import Client


@click.command()
@remote
def status(client: Client, as_json: bool) -> None:
    """Show disk use, warnings, and the spans that were accepted and turned away since the start.

    Exits with 3 if the server cannot store spans just now.
    """
    now = client.admin.status()
    if as_json:
        print_json(now)
    else:
        state = f"cannot store spans: {now['trouble']}" if now["trouble"] else "is ready."
        say(f"Spanmill {now['version']} at {client.url} {state}\n")
        if now["role"] == "all":
            used, free = decimal(now["disk_used_bytes"] or 0), decimal(now["disk_free_bytes"] or 0)
            say(f"Disk      {used} used, {free} free")
        logs = now["accepted_log_records"]
        also = f" and {counted(logs, 'log record')}" if logs else ""
        say(f"Accepted  {counted(now['accepted_spans'], 'span')}{also} since the start")
        if now["discarded_log_records"] or now["discarded_metric_requests"]:
            say(
                f"Discarded {counted(now['discarded_log_records'], 'log record')} without a span, "
                f"and {counted(now['discarded_metric_requests'], 'request')} of metrics"
            )
        say(f"Waiting   {decimal(now['waiting_bytes'])}")
        if lags := now["follower_lag_seconds"]:
            say(f"Behind    {', '.join(f'{name} {lag:.0f} s' for name, lag in lags.items())}")
        if lags := now["rule_lag_seconds"]:
            say(f"Rules     {len(lags)} active, at most {max(lags.values()):.0f} s behind")
        for warning in now["warnings"]:
            say(f"\nWarning: {warning}")
        for problem in now["problems"]:
            last = problem["last_seen"][:19].replace("T", " ")
            say(f"\nTurned away {counted(problem['count'], problem['unit'])}, last at {last} UTC:")
            say(f"  {problem['explanation']}")
    if now["trouble"]:
        sys.exit(SERVER_TROUBLE)
