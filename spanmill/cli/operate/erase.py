"""`spanmill erase`."""

import sys
from functools import partial
from typing import cast

import click

from collector.contract.operations import ErasureRecord, ErasureResult
from spanmill.cli.output import counted, note, print_json, print_table, say
from spanmill.cli.remote import remote
from spanmill.client import Client


@click.command()
@click.option("--project", help="Where to look for the spans.")
@click.option("--where", help="A filter. Each trace with a matching span goes whole.")
@click.option("--example", metavar="ID", help="Erase one example and its runs, and no span.")
@click.option("--dataset", help="The example's dataset, if several use its id.")
@click.option("--yes", is_flag=True, help="Erase without asking.")
@click.option("--list", "listing", is_flag=True, help="Show the record of past erasures instead.")
@remote
def erase(
    client: Client,
    project: str | None,
    where: str | None,
    example: str | None,
    dataset: str | None,
    yes: bool,
    listing: bool,
    as_json: bool,
) -> None:
    """Remove traces, and the annotations, examples and experiment runs derived from them.

    It shows what would go and asks first. Outside a terminal it only shows, unless given --yes.
    Afterwards, `spanmill compact` removes the last bytes from the disk.

    \b
    Example:
      spanmill erase --project support --where "user.id == 'u-17'"
    """
    if listing:
        if project or where or example or dataset or yes:
            raise click.UsageError("--list takes no other option.")
        (print_json if as_json else _print_records)(client.admin.erasures())
        return
    if example is not None and project is None and where is None:
        run = partial(client.admin.erase_example, example, dataset)
    elif project is not None and where is not None and example is None and dataset is None:
        run = partial(client.admin.erase, project, where)
    else:
        raise click.UsageError("Give --project and --where, or else --example.")
    result = run(confirm=yes)
    if as_json:
        print_json(result)
        return
    for warning in result["warnings"]:
        note(f"Warning: {warning}")
    if not any(result["counts"].values()):
        say("Nothing matches, so there is nothing to erase.")
        return
    _print_counts(result)
    if not yes:
        if not (sys.stdin.isatty() and click.confirm("\nErase all this for good?", err=True)):
            say("\nNothing was erased. To erase, run this again with --yes.")
            return
        result = run(confirm=True)
    counts = result["counts"]
    erased = f"{counted(counts['traces'], 'trace')} and {counted(counts['examples'], 'example')}"
    say(f"\nErased {erased}, with all that came from them.")
    say("Run `spanmill compact` to remove the last bytes from the disk.")


def _print_counts(result: ErasureResult) -> None:
    counts = cast(dict[str, int], result["counts"])
    derived = counts["traces"] - result["matched_traces"]
    places = {
        "traces": f"{derived:,} of them from experiment runs and replays" if derived else "",
        "spans": _shares(result["spans_by_project"]),
        "examples": _shares(result["examples_by_dataset"]),
    }
    width = len(f"{max(counts.values()):,}")
    for what, count in counts.items():
        say(f"{_title(what):<12} {count:>{width},}  {places.get(what, '')}".rstrip())


def _title(counted_thing: str) -> str:
    return counted_thing.replace("_", " ").capitalize()


def _shares(by_name: dict[str, int]) -> str:
    return ", ".join(f"{count:,} in {name}" for name, count in sorted(by_name.items()))


def _print_records(records: list[ErasureRecord]) -> None:
    if not records:
        say("Nothing has been erased.")
        return
    names = list(dict.fromkeys(name for record in records for name in record["counts"]))
    print_table(
        ["Id", "When (UTC)", "Project", *map(_title, names), "State"],
        (
            [r["id"], r["created_at"][:19], r["project"]]
            + [r["counts"].get(name, 0) for name in names]
            + [_state(r)]
            for r in records
        ),
    )


def _state(record: ErasureRecord) -> str:
    if not record["finished"]:
        return "unfinished"
    return "compacted" if record["compacted_at"] else "awaits compaction"
