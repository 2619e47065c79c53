"""`spanmill datasets import` and `export`."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, get_args

import click

from curation.contract.dataset_files import ExportFormat, UploadPreview
from spanmill.cli.curate.dataset_shared import (
    changes_in_words,
    report,
    review_option,
    search_option,
    split_option,
    version_option,
    write_options,
)
from spanmill.cli.output import counted, note, print_json, print_table, say
from spanmill.cli.remote import fail, remote
from spanmill.client import Client, RequestError

_BY_SUFFIX: dict[str, ExportFormat] = {".jsonl": "jsonl", ".csv": "csv", ".parquet": "parquet"}
# The server's messages are read on pages too, so they name no flag.
_FLAGS_BY_ADVICE = {
    "which columns are the input": "--input COLUMN",
    "name its encoding": "--encoding",
    "Name the sheet": "--sheet",
    "as its format": "--format",
    "to match rows by": "--match COLUMN",
}


def _with_flag(message: str) -> str:
    flags = (f" Use {flag}." for advice, flag in _FLAGS_BY_ADVICE.items() if advice in message)
    return message + next(flags, "")


@contextmanager
def _naming_flags() -> Iterator[None]:
    try:
        yield
    except RequestError as error:
        fail(_with_flag(str(error)))


@click.command("import")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--name", required=True, help="The dataset. It is made if need be.")
@click.option("--input", "inputs", multiple=True, metavar="COLUMN", help="Repeat it for several.")
@click.option("--output", "outputs", multiple=True, metavar="COLUMN", help="The expected output.")
@click.option("--metadata", multiple=True, metavar="COLUMN", help="Anything else to keep.")
@click.option("--split", metavar="COLUMN", help="The split that each row is in.")
@click.option("--span-id", metavar="COLUMN", help="The span that each row came from.")
@click.option("--id", "example_id", metavar="COLUMN", help="Ids by which rows update examples.")
@click.option("--match", multiple=True, metavar="COLUMN", help="Or an input column that does that.")
@click.option("--replace", is_flag=True, help="Also remove the examples that the file lacks.")
@click.option("--dry-run", is_flag=True, help="Show what would change, and change nothing.")
@click.option("--yes", is_flag=True, help="Do not ask before --replace deletes examples.")
@click.option("--description", help="Describes the dataset.")
@click.option("-m", "--message", help="Describes the new version.")
@click.option("--format", help="csv, tsv, json, jsonl, parquet or xlsx. [default: by the name]")
@click.option("--encoding", help="Such as cp1252. [default: UTF-8, or by the byte-order mark]")
@click.option("--sheet", help="For xlsx. [default: the one that has the columns]")
@write_options
@remote
@_naming_flags()
def import_file(
    client: Client,
    file: Path,
    name: str,
    replace: bool,
    dry_run: bool,
    yes: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Add the rows of a CSV, TSV, JSON, JSONL, Parquet or xlsx file.

    Either every row is taken or none is. Importing a file again adds no duplicates, and a blank
    cell never erases a label. An exported file needs no column options.

    Example: spanmill datasets import cases.csv --name golden --input question --output answer
    """
    options["action"] = "update" if replace else "append"
    # A script cannot be asked, and a pipe cannot be read twice.
    may_ask = replace and not yes and sys.stdin.isatty() and file.is_file()
    if dry_run or may_ask:
        preview = client.datasets.preview_import(name, file, **options)
        if dry_run:
            print_json(preview) if as_json else _print_preview(preview)
            return
        if deleted := preview["num_deleted_examples"]:
            question = f"Delete the {counted(deleted, 'example')} that the file lacks?"
            if not click.confirm(question, err=True):
                fail("Nothing was changed. --dry-run shows what would be.")
        options["base_version"] = options["base_version"] or preview["base_version"]
    change = client.datasets.import_file(name, file, **options)
    report(name, change, as_json)
    for remark in change["notes"]:
        note(_with_flag(remark))
    if skipped := change["num_skipped_rows"]:
        note(f"Left out {counted(skipped, 'row')} of rejected examples.")


def _print_preview(preview: UploadPreview) -> None:
    changes = changes_in_words(
        added=preview["num_created_examples"],
        updated=preview["num_updated_examples"],
        removed=preview["num_deleted_examples"],
        left_out_as_rejected=preview["num_skipped_rows"],
    )
    say(f"Importing {counted(preview['num_rows'], 'row')} would give: {changes or 'no change'}.")
    if preview["examples"]:
        rows = [
            (e["change"], e["input"], e["old_output"], e["new_output"]) for e in preview["examples"]
        ]
        print_table(("Change", "Input", "Output before", "Output after"), rows)
    for remark in preview["notes"]:
        note(_with_flag(remark))


@click.command()
@click.argument("dataset")
@click.option(
    "-o",
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The file to write. [default: standard output]",
)
@click.option(
    "--format",
    "kind",
    type=click.Choice(get_args(ExportFormat)),
    help="`openai` is chat fine-tuning JSONL. [default: by the file's name, or jsonl]",
)
@version_option
@split_option
@review_option
@search_option
@remote
def export(
    client: Client,
    dataset: str,
    out: Path | None,
    kind: ExportFormat | None,
    as_json: bool,
    **only: Any,
) -> None:
    """Write a dataset as a table, a fine-tuning file or another tool's tests.

    \b
    Example:
      spanmill datasets export golden -o golden.csv
      spanmill datasets export golden --format openai --split train -o train.jsonl
      spanmill datasets export golden --format promptfoo -o tests.json
    """
    kind = kind or (_BY_SUFFIX.get(out.suffix.lower()) if out else "jsonl")
    if kind is None:
        raise click.UsageError(
            f"Give --format, or a file name that ends in {', '.join(_BY_SUFFIX)}."
        )
    counts = client.datasets.export(dataset, out or sys.stdout.buffer, kind, **only)
    if as_json and out:
        print_json(counts)
    elif out:
        note(f"Wrote {counted(counts['written'], 'example')} to {out}.")
    if counts["unreviewed"]:
        note(f"Left out {counted(counts['unreviewed'], 'unreviewed example')}.")
    if rejected := counts.get("rejected"):
        note(f"Left out {counted(rejected, 'rejected example')}.")
    if counts["incomplete"]:
        note(f"Left out {counted(counts['incomplete'], 'example')} with no input or no output.")


COMMANDS = [import_file, export]
