"""`spanmill judges`."""

import sys
from collections.abc import Sequence
from typing import Any

import click

from curation.contract.judges import (
    Estimate,
    JudgeAccuracy,
    JudgeCheckRequest,
    JudgeInfo,
    JudgeOptions,
    JudgePreview,
    JudgeVerdict,
)
from spanmill.cli.find.span_options import dollars
from spanmill.cli.output import counted, note, one_line, print_json, print_result, print_table, say
from spanmill.cli.remote import SERVER_TROUBLE, remote
from spanmill.cli.request_options import request_options
from spanmill.client import Client


@click.group()
def judges() -> None:
    """Have a model grade live spans. A failing verdict is a signal.

    \b
      spanmill judges create grounded -p support --model gpt-6-luna --dry-run \\
        --criteria "Every fact in the answer comes from a tool's result."
      spanmill judges check grounded
    """


@judges.command()
@click.argument("name")
@request_options(JudgeOptions)
@click.option("--dry-run", is_flag=True, help="Show some verdicts and the likely cost, and stop.")
@remote
def create(client: Client, name: str, dry_run: bool, as_json: bool, **options: Any) -> None:
    """From now on, ask a model about each complete span that matches.

    Example: spanmill judges create polite -p support --criteria "It is polite." --model gpt-6-luna
    """
    if not dry_run:
        _report(client.judges.create(name, **options), as_json)
        return
    preview = client.judges.preview(**options)
    if as_json:
        print_json(preview)
    else:
        _print_preview(preview)
    if preview["verdicts"] and not any(verdict["label"] for verdict in preview["verdicts"]):
        sys.exit(SERVER_TROUBLE)


@judges.command()
@click.argument("name")
@request_options(JudgeOptions, omit=["project"], all_optional=True)
@remote
def edit(client: Client, name: str, as_json: bool, **changes: Any) -> None:
    """Change the given options of a judge. With --backfill, it judges stored spans again.

    Example: spanmill judges edit polite --rate 0.1
    """
    _report(client.judges.update(name, **changes), as_json)


@judges.command("list")
@click.option("-p", "--project", help="Only this project's.")
@remote
def list_judges(client: Client, project: str | None, as_json: bool) -> None:
    """List the judges.

    Example: spanmill judges list -p support
    """
    found = client.judges.list(project)
    if as_json:
        print_json(found)
    elif not found:
        say("There are no judges. Make one with `spanmill judges create`.")
    else:
        rows = (
            [
                *(j["name"], j["project"], j["status"], j["total"]["passed"], j["total"]["failed"]),
                *(j["waiting"], _dollars(j["today"]["cost"]), _trust(j["check"])),
            ]
            for j in found
        )
        headers = "Name", "Project", "Status", "Passed", "Failed", "Waiting", "Today", "Check"
        print_table(headers, rows)
        for judge in found:
            _note_problems(judge)


@judges.command()
@click.argument("name")
@remote
def show(client: Client, name: str, as_json: bool) -> None:
    """Show a judge's options, its state and its newest failing verdicts.

    Example: spanmill judges show polite
    """
    judge, failures = client.judges.get(name), client.judges.verdicts(name, "fail", 10)
    if as_json:
        print_json({**judge, "failures": failures})
        return
    today, total = judge["today"], judge["total"]
    facts = {
        "Judge": f"{name}, {judge['status'].replace('_', ' ')}",
        "Spans": f"{judge['rate'] * 100:g}% of {judge['where'] or 'all'} in {judge['project']}",
        "Criteria": judge["criteria"] or f"the prompt {judge['prompt']}",
        "Model": " ".join(filter(None, (judge["provider"], judge["model"]))),
        "Today": f"{today['calls']:,} of {counted(judge['daily_calls'], 'call')}, "
        f"{_dollars(today['cost'])} of ${judge['daily_budget']:g}",
        "Verdicts": f"{total['passed']:,} passed, {total['failed']:,} failed, "
        f"{judge['waiting']:,} waiting, {total['skipped']:,} skipped",
        "Check": _trust(judge["check"]),
    }
    say("\n".join(f"{title:<9} {one_line(fact)}" for title, fact in facts.items() if fact))
    _print_verdicts(failures)
    _note_problems(judge)


@judges.command()
@click.argument("name")
@request_options(JudgeCheckRequest)
@remote
def check(client: Client, name: str, as_json: bool, **options: Any) -> None:
    """Run a judge over spans that people labelled, and say how well it agrees with them.

    Example: spanmill judges check polite --annotation tone --fail-label rude
    """
    found = client.judges.check(name, **options)
    if as_json:
        print_json(found)
        return
    say(f"{name} against people's {found['annotation']!r}, on {counted(found['spans'], 'span')}:\n")
    figures = [
        ("Precision", found["precision"], "of the judge's failures, people failed"),
        ("Recall", found["recall"], "of people's failures, the judge found"),
        ("Kappa", found["kappa"], "agreement beyond chance, where 1 is perfect"),
    ]
    print_table(("", "Value (95% interval)", "Meaning"), ((n, _range(e), m) for n, e, m in figures))
    if disagreements := found["disagreements"]:
        say(f"\n{counted(len(disagreements), 'disagreement')}:")
        _print_verdicts(disagreements)
    for warning in found["warnings"]:
        note(warning)


@judges.command()
@click.argument("name")
@remote
def pause(client: Client, name: str, as_json: bool) -> None:
    """Stop a judge's calls until it is resumed.

    Example: spanmill judges pause polite
    """
    _report(client.judges.pause(name), as_json)


@judges.command()
@click.argument("name")
@remote
def resume(client: Client, name: str, as_json: bool) -> None:
    """Go on with what arrived meanwhile, and try again on the spans that got no verdict.

    Example: spanmill judges resume polite
    """
    _report(client.judges.resume(name), as_json)


@judges.command()
@click.argument("name")
@click.confirmation_option(prompt="Delete the judge? Its verdicts stay on their spans.")
@remote
def delete(client: Client, name: str, as_json: bool) -> None:
    """Delete a judge. Its verdicts stay, and `spanmill signals disable` hides its signal.

    Example: spanmill judges delete polite --yes
    """
    client.judges.delete(name)
    print_result({"deleted": name}, as_json, f"Deleted the judge {name}.")


def _report(judge: JudgeInfo, as_json: bool) -> None:
    if as_json:
        print_json(judge)
        return
    say(
        f"The judge {judge['name']} is {judge['status'].replace('_', ' ')}, with up to "
        f"${judge['daily_budget']:g} and {counted(judge['daily_calls'], 'call')} a day."
    )
    _note_problems(judge)
    if not judge["check"] or judge["check"]["stale"]:
        note(f"Before you trust it: spanmill judges check {judge['name']}")


def _note_problems(judge: JudgeInfo) -> None:
    problems = [judge["error"], *judge["warnings"]]
    if given_up := judge["given_up"]:
        problems.append(f"{counted(given_up, 'span')} got no verdict. Resume it to try again.")
    for problem in filter(None, problems):
        note(f"{judge['name']}: {problem}")


def _print_preview(preview: JudgePreview) -> None:
    _print_verdicts(preview["verdicts"])
    say(
        f"\nA call costs about {_dollars(preview['cost_per_call'])}. The last 24 hours had "
        f"{counted(preview['matches_per_day'], 'matching span')}, which would take "
        f"{counted(preview['calls_per_day'], 'call')} and {_dollars(preview['cost_per_day'])}.\n"
        f"A backfill of the {preview['stored_matches']:,} stored would take "
        f"{_dollars(preview['backfill_cost'])}. Nothing was stored."
    )
    for warning in preview["warnings"]:
        note(warning)


def _print_verdicts(verdicts: Sequence[JudgeVerdict]) -> None:
    if verdicts:
        say("")
        rows = (
            (v["span_id"], v["label"] or "none", v["answer"], v["error"] or v["explanation"])
            for v in verdicts
        )
        print_table(("Span", "Judge", "Answer", "Why"), rows)


def _dollars(amount: float | None) -> str:
    return "$?" if amount is None else dollars(amount)


def _range(estimate: Estimate | None) -> str:
    if not estimate:
        return "not known"
    return f"{estimate['value']:.2f} ({estimate['low']:.2f} to {estimate['high']:.2f})"


def _trust(check: JudgeAccuracy | None) -> str:
    if not check or check["stale"]:
        return "changed since its check" if check else "not checked"
    return f"kappa {_range(check['kappa'])} on {counted(check['spans'], 'span')}"
