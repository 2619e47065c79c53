"""`spanmill failures`."""

import re
import shlex
from datetime import datetime

import click
from rich.text import Text

from collector.contract.reports import FailureGroup, FailureOrder
from spanmill.cli.find.span_options import (
    local_time,
    percent,
    project_option,
    sparkline,
    warn,
    window_options,
)
from spanmill.cli.output import console, counted, note, one_line, print_json, printable, say
from spanmill.cli.remote import remote
from spanmill.client import Client

_TREND_STYLES = {"new": "red", "rising": "red", "falling": "green", "stopped": "green"}


@click.command()
@project_option
@click.option("--where", "-w", default="", metavar="FILTER", help="Only failures that match.")
@click.option(
    "--new-in", default="", metavar="FILTER", help="Only groups seen in no other traces than these."
)
@click.option(
    "--sort",
    type=click.Choice(["count", "growth"]),
    default="count",
    help="Largest first, or new and rising first.",
)
@window_options
@click.option(
    "--limit", "-n", type=click.IntRange(1, 1000), default=10, show_default=True, help="Groups."
)
@remote
def failures(
    client: Client,
    as_json: bool,
    project: str,
    where: str,
    new_in: str,
    sort: FailureOrder,
    since: datetime | None,
    until: datetime | None,
    limit: int,
) -> None:
    """Show what goes wrong in a project, grouped by signal, span name and cause.

    Each failure counts once, at the span where it began. What varies within a cause is masked as
    <*>. A group ends with the option that selects its spans in `query`, `annotate` and `promote`.

    \b
    Examples:
      spanmill failures --project support --since 24h --sort growth
      spanmill failures --project support --new-in "resource['service.version'] == '2.4'"
    """
    found = client.spans.failures(
        project, where, limit, sort=sort, new_in=new_in, since=since, until=until
    )
    warn(found["warnings"])
    traces = counted(found["traces"], "trace")
    if as_json:
        print_json(found)
    else:
        for group in found["groups"]:
            _print_group(group)
        if not found["groups"] and found["failed_traces"]:
            say(
                "No group is new in those traces." if new_in else "No failure began at these spans."
            )
        if found["failed_traces"]:
            failed, raised = percent(found["failure_rate"]), percent(found["exception_rate"])
            say(f"{failed} of {traces} went wrong, and {raised} raised an exception.")
        else:
            say(f"No failures in {traces} of {project}.")
    if found["truncated"]:
        note("There are more groups. Raise --limit to see them.")


def _print_group(group: FailureGroup) -> None:
    kind = (group["exception_type"] or "").rpartition(".")[2] or group["signal"]
    pattern = group["error_pattern"]
    cause = ": ".join(filter(None, [kind, pattern.removeprefix(f"{kind}: ")]))
    growth = f" {group['growth']:.1f}×" if group["trend"] == "rising" else ""
    sample = group["sample"]
    times = f"  first {local_time(group['first_time'])}, last {local_time(group['last_time'])}"
    lines = [
        Text.assemble(
            (f"{group['count']:,} × {one_line(group['name'])}", "bold"),
            f"  {printable(cause)}",
        ),
        Text.assemble(
            f"  {sparkline(group['counts'])} ",
            (group["trend"] + growth, _TREND_STYLES.get(group["trend"], "")),
            (times, "dim"),
        ),
        Text(f"  newest: {sample['span_id']}  {one_line(sample['message'])}".rstrip()),
        Text(f"  --where {printable(_shell_word(group['filter']))}\n", "dim"),
    ]
    # Not wrapped, so that the filter can be copied whole.
    console().print(*lines, sep="\n", soft_wrap=True)


def _shell_word(text: str) -> str:
    """Double quotes read far better around a filter, but cannot hold off history expansion."""
    if re.search("![^= ]", text):
        return shlex.quote(text)
    return '"{}"'.format(re.sub(r'["$`\\]', r"\\\g<0>", text))
