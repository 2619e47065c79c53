"""`spanmill alerts`."""

import shlex
import sys
from typing import Any

import click

from curation.contract.alerts import AlertInfo, CreatedAlert, NewAlert
from spanmill.cli.output import counted, note, one_line, print_json, print_result, print_table, say
from spanmill.cli.remote import SERVER_TROUBLE, fail, remote
from spanmill.cli.request_options import request_options
from spanmill.client import Client


@click.group()
def alerts() -> None:
    """Get a message in Slack or at a webhook when something starts to go wrong.

    \b
      spanmill alerts create news -p support --on new-failure --webhook URL
      spanmill alerts create slow --on rate -w "latency_ms > 5000" --above 0.1 --webhook URL
    """


@alerts.command()
@click.argument("name")
@request_options(NewAlert, omit=["name"])
@remote
def create(client: Client, name: str, webhook: str, as_json: bool, **options: Any) -> None:
    """Watch the spans that arrive from now on. `--webhook -` reads the address from stdin."""
    created = client.alerts.create(name, _address(webhook), **options)
    _report(created, as_json)
    if not as_json:
        _tell_secret(created)
        say(f"Try it with: spanmill alerts test {shlex.quote(name)}")


@alerts.command()
@click.argument("alert")
@request_options(NewAlert, all_optional=True)
@remote
def edit(client: Client, alert: str, as_json: bool, **changes: Any) -> None:
    """Change the given options of an alert, and keep the others."""
    webhook, format = changes.pop("webhook", None), changes.pop("format", None)
    if format and not webhook:
        raise click.UsageError("--format goes with --webhook.")
    changed = client.alerts.update(alert, **changes)
    if webhook:
        changed = moved = client.alerts.set_webhook(changed["name"], _address(webhook), format)
    _report(changed, as_json)
    if webhook and not as_json:
        _tell_secret(moved)


@alerts.command("list")
@remote
def list_alerts(client: Client, as_json: bool) -> None:
    """List the alerts."""
    found = client.alerts.list()
    if as_json:
        print_json(found)
    elif not found:
        say("There are no alerts. Make one with `spanmill alerts create`.")
    else:
        print_table(
            ("name", "status", "project", "when", "where", "last fired (UTC)"),
            (
                (
                    a["name"],
                    a["status"],
                    a["project"],
                    a["condition"],
                    a["where"],
                    _time(a["last_fired_at"]),
                )
                for a in found
            ),
        )
        for alert in found:
            for problem in filter(None, (alert["error"], *alert["warnings"])):
                note(f"{alert['name']}: {problem}")


@alerts.command()
@click.argument("name")
@click.option("--limit", type=click.IntRange(1, 10**9), default=20, show_default=True)
@remote
def history(client: Client, name: str, limit: int, as_json: bool) -> None:
    """Show an alert's messages and whether they arrived, newest first."""
    messages = client.alerts.history(name, limit)
    if as_json:
        print_json(messages)
        return
    if not messages:
        say(f"The alert {name!r} has sent nothing yet.")
    for message in messages:
        tries = counted(message["attempts"], "attempt")
        say(f"{_time(message['created_at'])} UTC  {message['title']}: {message['status']}, {tries}")
        if message["error"]:
            following = _time(message["next_attempt_at"])
            say(f"  {message['error']}{f' Next attempt at {following} UTC.' if following else ''}")
        for incident in [] if message["is_test"] else message["incidents"]:
            say(f"  {one_line(incident['summary'])}\n    {incident['url']}")


@alerts.command()
@click.argument("name")
@remote
def test(client: Client, name: str, as_json: bool) -> None:
    """Send a sample message. Exits with 3 if it does not arrive."""
    message = client.alerts.test(name)
    if as_json:
        print_json(message)
    if message["status"] != "delivered":
        fail(f"The sample did not arrive. {message['error']}", SERVER_TROUBLE)
    if not as_json:
        say("The receiver took the sample.")


@alerts.command()
@click.argument("name")
@remote
def secret(client: Client, name: str, as_json: bool) -> None:
    """Print the secret with which a receiver checks signatures."""
    found = client.alerts.signing_secret(name)
    print_result({"signing_secret": found}, as_json, found)


@alerts.command()
@click.argument("name")
@remote
def pause(client: Client, name: str, as_json: bool) -> None:
    """Stop an alert for now."""
    _report(client.alerts.pause(name), as_json)


@alerts.command()
@click.argument("name")
@remote
def resume(client: Client, name: str, as_json: bool) -> None:
    """Watch again, from now on."""
    _report(client.alerts.resume(name), as_json)


@alerts.command()
@click.argument("name")
@remote
def delete(client: Client, name: str, as_json: bool) -> None:
    """Delete an alert and its history."""
    client.alerts.delete(name)
    print_result({"deleted": name}, as_json, f"Deleted the alert {name!r}.")


def _address(given: str) -> str:
    """Reading it from stdin keeps it out of the shell's history."""
    if given != "-":
        return given
    return (
        str(click.prompt("Address", hide_input=True, err=True))
        if sys.stdin.isatty()
        else sys.stdin.readline()
    )


def _time(iso: str | None) -> str:
    return (iso or "")[:19].replace("T", " ")


def _tell_secret(alert: CreatedAlert) -> None:
    if alert["format"] == "json":
        say(f"The receiver can check signatures with: {alert['signing_secret']}")


def _report(alert: AlertInfo, as_json: bool) -> None:
    if as_json:
        print_json(alert)
        return
    about = f"{alert['condition'].lower()}, in the project {alert['project']!r}"
    say(f"The alert {alert['name']!r} ({about}) is {alert['status']}.")
    for problem in filter(None, (alert["error"], *alert["warnings"])):
        note(f"Warning: {problem}")
