"""`spanmill stats`."""

from datetime import datetime
from typing import Any

import click

from collector.contract.reports import StatsRow
from spanmill.cli.find.span_options import (
    dollars,
    duration,
    percent,
    project_option,
    warn,
    window_options,
)
from spanmill.cli.output import note, print_json, print_table, say
from spanmill.cli.remote import remote
from spanmill.client import Client


@click.command()
@click.argument("more", metavar="[VALUE]...", nargs=-1)
@project_option
@click.option("--where", "-w", default="", metavar="FILTER", help="Only spans that match.")
@click.option(
    "--by",
    "-b",
    multiple=True,
    metavar="VALUE...",
    help="Values of the filter language, hour or day.",
)
@click.option(
    "--score", multiple=True, metavar="NAME", help="An annotation to average. Repeatable."
)
@window_options
@click.option(
    "--limit", "-n", type=click.IntRange(1, 10_000), default=1000, show_default=True, help="Rows."
)
@remote
def stats(
    client: Client,
    as_json: bool,
    more: tuple[str, ...],
    project: str,
    where: str,
    by: tuple[str, ...],
    score: tuple[str, ...],
    since: datetime | None,
    until: datetime | None,
    limit: int,
) -> None:
    """Split volume, failures, latency and cost by any values.

    `flagged` counts a row's spans that have a signal. `failing` is the share of its traces that
    have one on any span, with a 95% confidence interval.

    \b
    Examples:
      spanmill stats -p support --where "span_kind == 'LLM'" --by llm.model_name day
      spanmill stats -p support --by metadata.prompt_version --score quality --since 7d
    """
    if more and not by:
        raise click.UsageError("Put --by before the values, or --where before a filter.")
    values = [*by, *more]
    found = client.spans.stats(
        project, where, by=values, scores=score, limit=limit, since=since, until=until
    )
    warn(found["warnings"])
    if as_json:
        print_json(found["rows"])
    elif not found["rows"]:
        say("No spans match.")
    else:
        measures = [
            "spans",
            "flagged",
            "traces",
            "failing",
            "95%",
            "p50",
            "p95",
            "p99",
            "tokens",
            "cost",
        ]
        print_table([*values, *measures, *score], (_cells(row, values) for row in found["rows"]))
    if found["truncated"]:
        note("There are more rows. Raise --limit to see them.")


def _cells(row: StatsRow, values: list[str]) -> list[Any]:
    return [
        *map(_key, values, row["key"]),
        row["spans"],
        row["failed_spans"],
        row["traces"],
        percent(row["failure_rate"]),
        "–".join(map(percent, row["failure_interval"])),
        *map(duration, (row["p50_ms"], row["p95_ms"], row["p99_ms"])),
        row["token_count_total"],
        dollars(row["cost"], row["unpriced_calls"] > 0),
        *(score["mean"] and float(f"{score['mean']:.4g}") for score in row["scores"].values()),
    ]


def _key(value: str, key: Any) -> Any:
    if value in ("hour", "day"):
        return key[:10] if value == "day" else f"{key[:16]}Z"
    return "(none)" if key is None else key
