"""`spanmill datasets`: the group, and its commands for whole datasets."""

from typing import Any

import click

from curation.contract.datasets import DatasetExample
from spanmill.cli.curate import dataset_examples, dataset_files, dataset_review, dataset_versions
from spanmill.cli.curate.dataset_shared import (
    changes_in_words,
    review_option,
    search_option,
    short_time,
    split_option,
    version_option,
)
from spanmill.cli.output import counted, note, print_json, print_result, print_table, say
from spanmill.cli.remote import fail, remote
from spanmill.client import Client

_SHOWN_EXAMPLES = 20


@click.group(
    commands=[
        *dataset_files.COMMANDS,
        *dataset_examples.COMMANDS,
        *dataset_review.COMMANDS,
        *dataset_versions.COMMANDS,
    ]
)
def datasets() -> None:
    """List, import, edit, review and export datasets.

    Each change makes a new version, and old versions never change.

    \b
    Example:
      spanmill datasets import cases.csv --name golden --input question --output answer
      spanmill datasets show golden --review needs_review
      spanmill datasets export golden -o golden.jsonl
    """


@datasets.command("list")
@click.argument("search", required=False)
@remote
def list_datasets(client: Client, search: str | None, as_json: bool) -> None:
    """List the datasets, or those with SEARCH in their name.

    Example: spanmill datasets list
    """
    found = list(client.datasets.list(search))
    if as_json:
        print_json(found)
    elif not found and search:
        note(f"No dataset has {search!r} in its name.")
    elif not found:
        note("There are no datasets yet. `spanmill promote` and `datasets import` make them.")
    else:
        rows = [
            (
                dataset["name"],
                dataset["example_count"],
                dataset["version_number"],
                short_time(dataset["updated_at"]),
                dataset["description"] or "",
            )
            for dataset in found
        ]
        print_table(("Name", "Examples", "Version", "Updated (UTC)", "Description"), rows)


@datasets.command()
@click.argument("dataset")
@version_option
@split_option
@review_option
@search_option
@click.option(
    "--limit",
    type=click.IntRange(1),
    help=f"At most this many examples. [default: {_SHOWN_EXAMPLES}; with --json, all]",
)
@remote
def show(
    client: Client, dataset: str, version: str | None, limit: int | None, as_json: bool, **only: Any
) -> None:
    """Show a dataset's examples, with the spans they came from.

    Example: spanmill datasets show golden --split test --search refund
    """
    about = client.datasets.get(dataset)
    summary = client.datasets.summary(about["id"], version)
    pinned = about["id"], summary["version_id"]
    if as_json:
        examples = list(client.datasets.examples(*pinned, limit=limit, check_sources=True, **only))
        print_json({**about, "version": summary, "examples": examples})
        return
    limit = limit or _SHOWN_EXAMPLES
    examples = list(client.datasets.examples(*pinned, limit=limit + 1, check_sources=True, **only))

    tags = f" ({', '.join(summary['tags'])})" if summary["tags"] else ""
    holds = counted(summary["example_count"], "example")
    say(f"{about['name']} v{summary['number']}{tags}: {holds}")
    if about["description"]:
        say(about["description"])
    if summary["splits"]:
        say(f"Splits: {', '.join(f'{name} {n:,}' for name, n in summary['splits'].items())}")
    if progress := changes_in_words(**{str(state): n for state, n in summary["review"].items()}):
        say(f"Review: {progress}")
    if examples:
        say("")
        _print_examples(examples[:limit])
    elif summary["example_count"]:
        note("No example matches.")
    if len(examples) > limit:
        note(f"These are the first {limit:,}. --limit shows more.")


def _print_examples(examples: list[DatasetExample]) -> None:
    columns: dict[str, list[Any]] = {
        "Id": [example["id"] for example in examples],
        "Input": [example["input"] for example in examples],
        "Expected output": [example["output"] for example in examples],
        "Splits": [", ".join(example["splits"]) for example in examples],
        "Review": [example["review"] or "" for example in examples],
        "Source span": [_source(example) for example in examples],
    }
    shown = {header: cells for header, cells in columns.items() if any(c != "" for c in cells)}
    print_table(list(shown), zip(*shown.values(), strict=True))


def _source(example: DatasetExample) -> str:
    if not (source := example["source"]):
        return ""
    status = "" if source["status"] == "stored" else f"({source['status']})"
    others = f"+{example['span_count'] - 1}" if example["span_count"] > 1 else ""
    return f"{source['span_id']}{status}{others}"


@datasets.command()
@click.argument("name")
@click.option("--description")
@remote
def create(client: Client, name: str, description: str | None, as_json: bool) -> None:
    """Make an empty dataset.

    Example: spanmill datasets create golden --description "Must always pass"
    """
    made = client.datasets.create(name, description)
    print_result(made, as_json, f"Created {name}.")


@datasets.command()
@click.argument("dataset")
@click.option("--name", help="The new name.")
@click.option("--description", help="The new description.")
@remote
def update(client: Client, dataset: str, as_json: bool, **changes: Any) -> None:
    """Rename a dataset, or change its description.

    Example: spanmill datasets update golden --name golden-2026
    """
    if all(value is None for value in changes.values()):
        raise click.UsageError("Give --name or --description.")
    updated = client.datasets.update(dataset, **changes)
    print_result(updated, as_json, f"Updated {updated['name']}.")


@datasets.command()
@click.argument("dataset")
@click.option("--yes", is_flag=True, help="Do not ask first.")
@remote
def delete(client: Client, dataset: str, yes: bool, as_json: bool) -> None:
    """Delete a dataset with its versions and experiments.

    Example: spanmill datasets delete scratch --yes
    """
    found = client.datasets.get(dataset)
    versions = counted(found["version_number"], "version")
    if not yes:
        try:
            question = f"Delete {found['name']!r}, its {versions} and its experiments for good?"
            click.confirm(question, abort=True, err=True)
        except click.Abort:
            fail("Nothing was deleted. --yes deletes without asking.")
    client.datasets.delete(found["id"])
    print_result(found, as_json, f"Deleted {found['name']}.")
