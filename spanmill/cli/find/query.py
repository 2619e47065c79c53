"""`spanmill query`."""

import sys
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from rich.text import Text

from spanmill.cli.find.span_options import (
    duration,
    local_time,
    project_option,
    warn,
    window_options,
)
from spanmill.cli.output import counted, note, one_line, print_table, say
from spanmill.cli.remote import remote
from spanmill.client import Client

if TYPE_CHECKING:
    from spanmill.client.span_stream import SpanStream

_FILE_FORMATS = ("jsonl", "json", "csv", "parquet")
_TABLE_ROWS = 20
_LIKE_COLUMNS = ("span_id", "name", "question")
_TABLE_COLUMNS = (
    "start_time",
    "span_id",
    "name",
    "span_kind",
    "status_code",
    "latency_ms",
    "status_message",
    "question",
    "answer",
    "input.value",
)


@click.command()
@click.argument("condition", metavar="[FILTER]", required=False)
@project_option
@click.option("--where", "-w", metavar="FILTER", help="The filter, as an option.")
@click.option("--select", "-s", multiple=True, metavar="VALUE", help="A column. Repeat for more.")
@click.option("--like", metavar="TEXT", help="Rank by how near the question is to this.")
@window_options
@click.option(
    "--limit",
    "-n",
    type=click.IntRange(0),
    help=f"The most spans to return. [default: {_TABLE_ROWS} in a table, else all]",
)
@click.option("--oldest-first", is_flag=True, help="Rather than newest first.")
@click.option("--count", is_flag=True, help="Print only how many spans match.")
@click.option(
    "--format", "form", type=click.Choice(["table", *_FILE_FORMATS]), help="How to print."
)
@click.option(
    "--output",
    "-o",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write a file, in the format of its suffix.",
)
@remote
def query(
    client: Client,
    as_json: bool,
    condition: str | None,
    project: str,
    where: str | None,
    select: tuple[str, ...],
    like: str | None,
    since: datetime | None,
    until: datetime | None,
    limit: int | None,
    oldest_first: bool,
    count: bool,
    form: str | None,
    output: Path | None,
) -> None:
    """Find spans with a filter.

    \b
    Examples:
      spanmill query -p support "status_code == 'ERROR' and span_kind == 'AGENT'"
      spanmill query -p support "latency_ms > 5000" -s input.value -s total_cost
      spanmill query -p support --since 7d -o spans.parquet
    """
    from spanmill.cli.find.span_files import WRITERS

    if condition is not None and where is not None:
        raise click.UsageError("Give the filter once: as the argument or as --where.")
    form = _format(form or ("json" if as_json else None), output)
    is_table = form == "table"
    if limit is None and is_table:
        limit = _TABLE_ROWS
    if like:
        from spanmill.cli.find.topics import embed_with_progress

        embed_with_progress(
            client, project, where=condition or where or "", since=since, until=until
        )
    with client.spans.stream(
        project,
        condition or where or "",
        select=["span_id"]
        if count
        else select or ((_LIKE_COLUMNS if like else _TABLE_COLUMNS) if is_table else ()),
        like=like,
        limit=0 if count else limit,
        oldest_first=oldest_first,
        since=since,
        until=until,
    ) as stream:
        warn(stream.warnings)
        if count:
            say(str(stream.matched))
            return
        if is_table:
            _print_spans(stream, is_standard=not (select or like))
        else:
            with click.open_file(output or "-", "wb") as file:
                WRITERS[form](stream, file)
    if stream.truncated:
        end = "nearest" if like else "oldest" if oldest_first else "newest"
        note(f"These are the {end} {limit:,} of {stream.matched:,} spans. Raise --limit for more.")
    elif output:
        note(f"Wrote {counted(stream.matched, 'span')} to {output}.")


def _format(asked: str | None, output: Path | None) -> str:
    if output is None:
        if asked == "parquet" and sys.stdout.isatty():
            raise click.UsageError("Parquet is not for a terminal. Add --output FILE.")
        return asked or "table"
    form = asked or output.suffix.lower().removeprefix(".").replace("ndjson", "jsonl")
    if form not in _FILE_FORMATS:
        raise click.UsageError(f"A file needs a suffix or --format of {', '.join(_FILE_FORMATS)}.")
    return form


def _print_spans(stream: "SpanStream", is_standard: bool) -> None:
    if not stream.matched:
        say("No spans match.")
        return
    found = stream.rows(str)
    if is_standard:
        headers = [
            "start",
            "span_id",
            "name",
            "kind",
            "status",
            "took",
            "question or input",
            "answer or error",
        ]
        print_table(headers, map(_standard_row, found))
    else:
        print_table(stream.schema.names, found)


def _standard_row(row: tuple[Any, ...]) -> list[Any]:
    start, *identity, latency_ms, error, question, answer, given = row
    texts = (one_line(text) for text in (question or given, error or answer))
    details = (Text(text, no_wrap=True, overflow="ellipsis") for text in texts)
    return [local_time(start), *identity, duration(latency_ms), *details]
