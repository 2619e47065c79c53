"""The `spanmill datasets` commands that show, edit and review examples."""

from itertools import islice
from typing import Any, get_args

import click
import msgspec

from curation.contract.datasets import DatasetExample
from curation.contract.review import ReviewDecision
from spanmill.cli.curate.dataset_shared import (
    object_from,
    report,
    search_option,
    split_option,
    version_option,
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
@remote
def show_example(
    client: Client, dataset: str, example: str, version: str | None, as_json: bool
) -> None:
    """Show one example in full, with its spans and traces.

    Example: spanmill datasets example golden case-17
    """
    found = client.datasets.example(dataset, example, version)
    sources = client.datasets.sources(dataset, found["node_id"], version)
    if as_json:
        print_json({**found, "sources": list(sources)})
        return
    say("  ".join(filter(None, (found["id"], found["review"], ", ".join(found["splits"])))))
    titles = "Input", "Expected output", "Metadata"
    for title, part in zip(titles, _parts(found).values(), strict=True):
        say(f"\n{title}\n{msgspec.json.format(msgspec.json.encode(part)).decode()}")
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
@remote
def edit(client: Client, dataset: str, example: str, as_json: bool, **parts: Any) -> None:
    """Change an example's input, expected output or metadata.

    KEY=TEXT sets one key and KEY:=JSON sets it to any value. A JSON object replaces the whole part.

    Example: spanmill datasets edit golden case-17 --output queue=billing --metadata priority:=2
    """
    if not any(parts.values()):
        raise click.UsageError("Give --input, --output or --metadata.")
    old = client.datasets.example(dataset, example)
    changes: dict[str, Any] = {
        part: object_from(f"--{part}", values, _parts(old)[part])
        for part, values in parts.items()
        if values
    }
    report(dataset, client.datasets.edit(dataset, old["node_id"], **changes), as_json)


@click.command()
@click.argument("dataset")
@click.argument("examples", nargs=-1, required=True)
@click.option("--to", "splits", multiple=True, metavar="SPLIT", help="Repeat it for several.")
@click.option("--none", is_flag=True, help="Take them out of every split.")
@remote
def split(
    client: Client,
    dataset: str,
    examples: tuple[str, ...],
    splits: tuple[str, ...],
    none: bool,
    as_json: bool,
) -> None:
    """Set the splits that examples are in.

    Example: spanmill datasets split golden case-17 case-18 --to test
    """
    if bool(splits) == none:
        raise click.UsageError("Give either --to or --none.")
    report(dataset, client.datasets.edit(dataset, *examples, splits=splits), as_json)


@click.command()
@click.argument("dataset")
@click.argument("examples", nargs=-1, required=True)
@remote
def remove(client: Client, dataset: str, examples: tuple[str, ...], as_json: bool) -> None:
    """Delete examples. No promotion brings them back.

    Example: spanmill datasets remove golden case-17
    """
    report(dataset, client.datasets.remove(dataset, *examples), as_json)


@click.command()
@click.argument("dataset")
@click.argument("decision", type=click.Choice(get_args(ReviewDecision)))
@click.argument("examples", nargs=-1)
@click.option("--output", multiple=True, metavar=_VALUE, help="Also KEY:=JSON or a JSON object.")
@click.option("--pending", is_flag=True, help="Decide on all the examples that need review.")
@split_option
@search_option
@remote
def review(
    client: Client,
    dataset: str,
    decision: ReviewDecision,
    examples: tuple[str, ...],
    output: tuple[str, ...],
    pending: bool,
    splits: tuple[str, ...],
    search: str | None,
    as_json: bool,
) -> None:
    """Accept, correct, reject or reopen examples.

    \b
    accept   The observed output becomes the expected one.
    correct  --output becomes the expected output.
    reject   The example leaves the dataset, and does not come back.
    reopen   A removed example returns. Any other needs review again.

    \b
    Example:
      spanmill datasets show golden --review needs_review
      spanmill datasets review golden correct case-17 --output queue=billing
      spanmill datasets review golden reject --pending --search "rate limit"
    """
    if bool(examples) == pending or (examples and (splits or search)):
        raise click.UsageError(
            "Give either example ids, or --pending with any --split or --search."
        )
    expected = object_from("--output", output, {}) if output else None
    if pending:
        change = client.datasets.review_pending(
            dataset, decision, splits=splits, search=search or "", output=expected
        )
    else:
        change = client.datasets.review(dataset, decision, *examples, output=expected)
    report(dataset, change, as_json)


def _parts(example: DatasetExample) -> dict[str, dict[str, Any]]:
    return {"input": example["input"], "output": example["output"], "metadata": example["metadata"]}


COMMANDS = [show_example, holding, edit, split, remove, review]
