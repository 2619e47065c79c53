"""The `spanmill datasets` commands that show, edit and review examples."""

from itertools import islice
from typing import Any

import click
import msgspec

from curation.contract.datasets import DatasetExample
from spanmill.cli.curate.dataset_shared import (
    object_from,
    report,
    reviewer_option,
    short_time,
    version_option,
    write_options,
)
from spanmill.cli.output import note, print_json, print_table, say
from spanmill.cli.remote import remote
from spanmill.client import Client

_SHOWN_SOURCES = 20
_VALUE = "KEY=TEXT"


@click.command("example")
@click.argument("dataset")
@click.argument("example")
@version_option
@reviewer_option
@remote
def show_example(
    client: Client,
    dataset: str,
    example: str,
    version: str | None,
    reviewer: str | None,
    as_json: bool,
) -> None:
    """Show one example in full, with its spans and traces.

    Example: spanmill datasets example golden case-17
    """
    found = client.datasets.example(dataset, example, version)
    sources = client.datasets.sources(dataset, found["node_id"], version)
    entries = list(client.datasets.review_entries(dataset, found["node_id"], reviewer))
    if as_json:
        print_json({**found, "sources": list(sources), "review_entries": entries})
        return
    by = found["reviewed_by"] and f"by {found['reviewed_by']}"
    say("  ".join(filter(None, (found["id"], found["review"], by, ", ".join(found["splits"])))))
    titles = "Input", "Expected output", "Metadata"
    for title, part in zip(titles, _parts(found).values(), strict=True):
        say(f"\n{title}\n{msgspec.json.format(msgspec.json.encode(part)).decode()}")
    if entries:
        say("")
        said = [
            (short_time(e["created_at"]), e["reviewer"], e["decision"], e["output"], e["note"])
            for e in entries
        ]
        headers = "When (UTC)", "Reviewer", "Decision", "Output", "Note"
        print_table(headers, [[cell or "" for cell in row] for row in said])
    if found["span_count"]:
        say("")
        rows = [
            (source["span_id"], source["trace_id"] or "", source["project"] or "", source["status"])
            for source in islice(sources, _SHOWN_SOURCES)
        ]
        print_table(("Source span", "Trace", "Project", "Status"), rows)
    if found["span_count"] > _SHOWN_SOURCES:
        note(f"These are the first {_SHOWN_SOURCES} of {found['span_count']:,}. --json lists all.")


@click.command()
@click.argument("span_id")
@remote
def holding(client: Client, span_id: str, as_json: bool) -> None:
    """List the datasets that hold a span.

    Example: spanmill datasets holding 5b8aa5a2d2c872e8
    """
    found = list(client.datasets.holding(span_id))
    if as_json:
        print_json(found)
    elif not found:
        note(f"No dataset holds the span {span_id}.")
    else:
        rows = [(h["dataset_name"], h["example_id"], h["review"] or "") for h in found]
        print_table(("Dataset", "Example", "Review"), rows)


@click.command()
@click.argument("dataset")
@click.argument("example")
@click.option("--input", multiple=True, metavar=_VALUE)
@click.option("--output", multiple=True, metavar=_VALUE)
@click.option("--metadata", multiple=True, metavar=_VALUE)
@write_options
@remote
def edit(
    client: Client,
    dataset: str,
    example: str,
    reviewer: str | None,
    base_version: str | None,
    as_json: bool,
    **parts: Any,
) -> None:
    """Change an example's input, expected output or metadata.

    KEY=TEXT sets one key and KEY:=JSON sets it to any value. A JSON object replaces the whole part.

    Example: spanmill datasets edit golden case-17 --output queue=billing --metadata priority:=2
    """
    if not any(parts.values()):
        raise click.UsageError("Give --input, --output or --metadata.")
    seen = base_version or client.datasets.get(dataset)["version_id"]
    old = client.datasets.example(dataset, example, seen)
    changes: dict[str, Any] = {
        part: object_from(f"--{part}", values, _parts(old)[part])
        for part, values in parts.items()
        if values
    }
    changes |= {"reviewer": reviewer, "base_version": seen}
    report(dataset, client.datasets.edit(dataset, old["node_id"], **changes), as_json)


@click.command()
@click.argument("dataset")
@click.argument("examples", nargs=-1, required=True)
@click.option("--to", "splits", multiple=True, metavar="SPLIT", help="Repeat it for several.")
@click.option("--none", is_flag=True, help="Take them out of every split.")
@write_options
@remote
def split(
    client: Client,
    dataset: str,
    examples: tuple[str, ...],
    splits: tuple[str, ...],
    none: bool,
    as_json: bool,
    **write: Any,
) -> None:
    """Set the splits that examples are in.

    Example: spanmill datasets split golden case-17 case-18 --to test
    """
    if bool(splits) == none:
        raise click.UsageError("Give either --to or --none.")
    report(dataset, client.datasets.edit(dataset, *examples, splits=splits, **write), as_json)


@click.command()
@click.argument("dataset")
@click.argument("examples", nargs=-1, required=True)
@write_options
@remote
def remove(
    client: Client, dataset: str, examples: tuple[str, ...], as_json: bool, **write: Any
) -> None:
    """Delete examples. No promotion brings them back.

    Example: spanmill datasets remove golden case-17
    """
    report(dataset, client.datasets.remove(dataset, *examples, **write), as_json)


def _parts(example: DatasetExample) -> dict[str, dict[str, Any]]:
    return {"input": example["input"], "output": example["output"], "metadata": example["metadata"]}


COMMANDS = [show_example, holding, edit, split, remove]
