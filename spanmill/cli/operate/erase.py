"""`spanmill erase`."""

import sys
from typing import Any

import click

from spanmill.cli.output import counted, note, print_json, print_table, say
from spanmill.cli.remote import remote
from spanmill.client import Client


@click.command()
@click.option("--project", help="Where to look for the spans.")
@click.option("--where", help="A filter. Each trace with a matching span goes whole.")
@click.option("--yes", is_flag=True, help="Erase without asking.")
@click.option("--list", "listing", is_flag=True, help="Show the record of past erasures instead.")
@remote
def erase(
    client: Client, project: str | None, where: str | None, yes: bool, listing: bool, as_json: bool
) -> None:
    """Remove traces, and the annotations, examples and experiment runs derived from them.

    It shows what would go and asks first. Outside a terminal it only shows, unless given --yes.
    Afterwards, `spanmill compact` removes the last bytes from the disk.

    \b
    Example:
      spanmill erase --project support --where "user.id == 'u-17'"
    """
    if listing:
        if project or where or yes:
            raise click.UsageError("--list takes no --project, --where or --yes.")
        (print_json if as_json else _print_records)(client.admin.erasures())
        return
    if project is None or where is None:
        raise click.UsageError("Give --project and --where.")
    outcome = client.admin.erase(project, where, confirm=yes)
    if as_json:
        print_json(outcome)
        return
    for warning in outcome["warnings"]:
        note(f"Warning: {warning}")
    if not outcome["matched_traces"]:
        say("No span matches, so there is nothing to erase.")
        return
    _print_reach(outcome)
    if not yes:
        if not (sys.stdin.isatty() and click.confirm("\nErase all this for good?", err=True)):
            say("\nNothing was erased. To erase, run this again with --yes.")
            return
        outcome = client.admin.erase(project, where, confirm=True)
    say(f"\nErased {counted(outcome['counts']['traces'], 'trace')} and what came from them.")
    say("Run `spanmill compact` to remove the last bytes from the disk.")


def _print_reach(outcome: dict[str, Any]) -> None:
    counts = outcome["counts"]
    derived = counts["traces"] - outcome["matched_traces"]
    places = {
        "traces": f"{derived:,} of them from experiment runs and replays" if derived else "",
        "spans": _shares(outcome["spans_by_project"]),
        "examples": _shares(outcome["examples_by_dataset"]),
    }
    width = len(f"{max(counts.values()):,}")
    for what, count in counts.items():
        say(f"{what.capitalize():<12} {count:>{width},}  {places.get(what, '')}".rstrip())


def _shares(by_name: dict[str, int]) -> str:
    return ", ".join(f"{count:,} in {name}" for name, count in sorted(by_name.items()))


def _print_records(records: list[dict[str, Any]]) -> None:
    if not records:
        say("Nothing has been erased.")
        return
    print_table(
        ["Id", "When (UTC)", "Project", *map(str.capitalize, records[0]["counts"]), "State"],
        (
            [r["id"], r["created_at"][:19], r["project"], *r["counts"].values(), _state(r)]
            for r in records
        ),
    )


def _state(record: dict[str, Any]) -> str:
    if not record["finished"]:
        return "unfinished"
    return "compacted" if record["compacted_at"] else "awaits compaction"
