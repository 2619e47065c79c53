"""`spanmill annotate`."""

import sys
from datetime import datetime
from typing import Unpack

import click

from collector.contract.annotations import Annotated
from spanmill.cli.find.span_options import warn, window_options
from spanmill.cli.output import counted, print_result
from spanmill.cli.remote import remote
from spanmill.client import Client
from spanmill.client.spans import Judgement, Target


@click.command()
@click.argument("ids", nargs=-1)
@click.option("--name", required=True, help="What is judged, such as quality.")
@click.option("--label", help="The verdict, such as bad.")
@click.option("--score", type=float, help="The verdict as a number.")
@click.option("--explanation", help="Why.")
@click.option("--identifier", help="Keeps it beside, not in place of, others of the same name.")
@click.option(
    "--annotator-kind",
    type=click.Choice(["HUMAN", "LLM", "CODE"], case_sensitive=False),
    default="HUMAN",
    help="Who judged. [default: human]",
)
@click.option(
    "--target",
    type=click.Choice(["span", "trace", "session"]),
    default="span",
    show_default=True,
    help="What to annotate, and so what IDS are.",
)
@click.option("--where", "-w", metavar="FILTER", help="Annotate what matches, in place of IDS.")
@click.option("--reviewer", metavar="NAME", help="Your name, on a server without keys.")
@click.option("--project", "-p", help="[default: the one that has the ids; with --where, default]")
@window_options
@click.option("--dry-run", is_flag=True, help="Only count what the filter would annotate.")
@remote
def annotate(
    client: Client,
    as_json: bool,
    ids: tuple[str, ...],
    name: str,
    target: Target,
    where: str | None,
    project: str | None,
    reviewer: str | None,
    since: datetime | None,
    until: datetime | None,
    dry_run: bool,
    **judgement: Unpack[Judgement],
) -> None:
    """Label or score spans, given by their ids or by a filter. `-` reads ids from stdin.

    \b
    Examples:
      spanmill annotate 00f067aa0ba902b7 --name quality --label bad
      spanmill annotate -p support --where "latency_ms > 9000" --name speed --score 0
    """
    if bool(ids) == bool(where):
        raise click.UsageError("Give either ids or --where.")
    if where:
        done = client.spans.annotate_where(
            project or "default",
            where,
            name,
            target=target,
            since=since,
            until=until,
            dry_run=dry_run,
            reviewer=reviewer,
            **judgement,
        )
    elif dry_run or since or until:
        raise click.UsageError("--dry-run, --since and --until go with --where, not with ids.")
    else:
        given = filter(None, map(str.strip, sys.stdin)) if ids == ("-",) else ids
        stored = client.spans.annotate(
            given, name, target=target, project=project, reviewer=reviewer, **judgement
        )
        done = Annotated(count=len(set(stored)), warnings=[])
    warn(done["warnings"])
    print_result(
        done,
        as_json,
        f"{'Would annotate' if dry_run else 'Annotated'} {counted(done['count'], target)}.",
    )
