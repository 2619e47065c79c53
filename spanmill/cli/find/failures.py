"""`spanmill failures`."""

import re
import shlex
from datetime import datetime

import click
from rich.text import Text

from spanmill.cli.find.span_options import (
    local_time,
    project_option,
    sparkline,
    warn,
    window_options,
)
from spanmill.cli.output import console, note, one_line, print_json, printable, say
from spanmill.cli.remote import remote
from spanmill.client import Client
from spanmill.client.span_types import FailureGroup

_TREND_STYLES = {"new": "red", "rising": "red", "falling": "green", "stopped": "green"}


@click.command()
@project_option
@click.option("--where", "-w", default="", metavar="FILTER", help="Only failures that match.")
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
    since: datetime | None,
    until: datetime | None,
    limit: int,
) -> None:
    """Group a project's failed spans by name, exception type and message.

    Ids, numbers and quoted values in a message are masked as <*>. Each group ends with the option
    that selects exactly its spans in `query`, `annotate` and `promote`.

    \b
    Example:
      spanmill failures --project support --since 24h
    """
    found = client.spans.failures(project, where, limit, since=since, until=until)
    warn(found["warnings"])
    if as_json:
        print_json(found)
    elif not found["groups"]:
        say(f"No failed spans in {project}{' match' if where or since or until else ''}.")
    else:
        for group in found["groups"]:
            _print_group(group)
    if found["truncated"]:
        note("There are more groups, none of them larger. Raise --limit to see them.")


def _print_group(group: FailureGroup) -> None:
    kind, pattern = group["exception_type"], group["error_pattern"]
    cause = ": ".join(filter(None, [kind, pattern.removeprefix(f"{kind}: ")]))
    sample = group["sample"]
    times = f"  {local_time(group['first_time'])} to {local_time(group['last_time'])}"
    lines = [
        Text.assemble(
            (f"{group['count']:,} × {one_line(group['name'])}", "bold"),
            f"  {printable(cause) or '(no message)'}",
        ),
        Text.assemble(
            f"  {sparkline(group['counts'])} ",
            (group["trend"], _TREND_STYLES.get(group["trend"], "")),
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
