"""`spanmill rules`."""

from collections.abc import Mapping
from typing import Any

import click

from curation.contract.promotions import RuleDefinition
from curation.contract.rules import RuleInfo
from spanmill.cli.output import counted, note, one_line, print_json, print_result, print_table, say
from spanmill.cli.remote import remote
from spanmill.cli.request_options import request_options
from spanmill.client import Client


@click.group()
def rules() -> None:
    """Keep promoting new spans as they arrive.

    \b
      spanmill rules create errors -p support -w "status_code == 'ERROR'" -d failures --backfill
      spanmill rules history errors
    """


@rules.command()
@click.argument("name")
@request_options(RuleDefinition, omit=["name"])
@remote
def create(client: Client, name: str, dataset: str, as_json: bool, **options: Any) -> None:
    """From now on, add each span that matches to a dataset."""
    _report(client.rules.create(name, dataset, **options), as_json)


@rules.command()
@click.argument("rule")
@request_options(RuleDefinition, all_optional=True)
@click.option("--no-cap", is_flag=True, help="Remove the cap.")
@remote
def edit(client: Client, rule: str, no_cap: bool, as_json: bool, **changes: Any) -> None:
    """Change the given options of a rule, and keep the others."""
    if no_cap:
        changes["cap"] = None
    _report(client.rules.update(rule, **changes), as_json)


@rules.command("list")
@remote
def list_rules(client: Client, as_json: bool) -> None:
    """List the rules."""
    found = client.rules.list()
    if as_json:
        print_json(found)
    elif not found:
        say("There are no rules. Make one with `spanmill rules create`.")
    else:
        columns = ("name", "status", "added", "dataset", "project", "where")
        rows: list[Mapping[str, Any]] = [*found]
        print_table(columns, ([row[column] for column in columns] for row in rows))
        for rule in found:
            for problem in filter(None, (rule["error"], *rule["warnings"])):
                note(f"{rule['name']}: {problem}")


@rules.command()
@click.argument("name")
@remote
def show(client: Client, name: str, as_json: bool) -> None:
    """Show a rule's options and state."""
    rule = client.rules.get(name)
    if as_json:
        print_json(rule)
        return
    for field, value in (rule | {"lag_seconds": round(rule["lag_seconds"], 1)}).items():
        if value not in (None, {}, [], ""):
            say(f"{field:<15}{value if isinstance(value, str) else one_line(value)}")


@rules.command()
@click.argument("name")
@click.option("--limit", type=click.IntRange(1, 10**9), default=20, show_default=True)
@remote
def history(client: Client, name: str, limit: int, as_json: bool) -> None:
    """Show what a rule added, newest first."""
    runs: list[Mapping[str, Any]] = [*client.rules.history(name, limit)]
    if as_json:
        print_json(runs)
    elif not runs:
        say(f"The rule {name!r} has added nothing yet.")
    else:
        counts = ("version_number", "matched", "added", "duplicate", "needs_review", "masked")
        print_table(
            ("time (UTC)", "version", "matched", "added", "duplicate", "to review", "masked"),
            ([run["at"][:19], *(run[count] for count in counts)] for run in runs),
        )


@rules.command()
@click.argument("name")
@remote
def pause(client: Client, name: str, as_json: bool) -> None:
    """Stop a rule for now."""
    _report(client.rules.pause(name), as_json)


@rules.command()
@click.argument("name")
@remote
def resume(client: Client, name: str, as_json: bool) -> None:
    """Run a rule again. It catches up on what it missed."""
    _report(client.rules.resume(name), as_json)


@rules.command()
@click.argument("name")
@remote
def delete(client: Client, name: str, as_json: bool) -> None:
    """Delete a rule. The examples that it added stay."""
    client.rules.delete(name)
    print_result({"deleted": name}, as_json, f"Deleted the rule {name!r}.")


def _report(rule: RuleInfo, as_json: bool) -> None:
    if as_json:
        print_json(rule)
        return
    so_far = f" It has added {counted(rule['added'], 'example')}." if rule["added"] else ""
    say(f"The rule {rule['name']!r} (dataset {rule['dataset']!r}) is {rule['status']}.{so_far}")
    for warning in rule["warnings"]:
        note(f"Warning: {warning}")
