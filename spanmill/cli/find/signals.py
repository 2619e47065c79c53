"""`spanmill signals`."""

import click

from curation.contract.signals import SignalInfo
from spanmill.cli.find.span_options import project_option, warn
from spanmill.cli.output import counted, note, print_json, print_result, print_table
from spanmill.cli.remote import remote
from spanmill.client import Client, RequestError


@click.group()
def signals() -> None:
    """Choose what counts as a failure.

    \b
      spanmill signals list -p support
      spanmill signals add slow -p support --where "parent_id is None and latency_ms > 30000"
      spanmill signals disable refusal -p support
    """


@signals.command("list")
@project_option
@remote
def list_signals(client: Client, as_json: bool, project: str) -> None:
    """List a project's signals, and how many spans have each."""
    found = client.signals.list(project)
    if as_json:
        print_json(found)
        return
    rows = [
        (each["name"], each["spans"] if each["enabled"] else "off", _meaning(each))
        for each in found
    ]
    print_table(("signal", "spans", "meaning"), rows)
    if not any(each["spans"] for each in found):
        try:
            client.spans.count(project)
        except RequestError as no_such_project:
            warn([str(no_such_project)])
    for each in found:
        if each["error"]:
            note(f"{each['name']} missed some spans: {each['error']}")


@signals.command()
@click.argument("name")
@project_option
@click.option("-w", "--where", required=True, metavar="FILTER", help="Which spans have it.")
@click.option("--description", default="", help="What it means. It is shown as the evidence.")
@remote
def add(
    client: Client, as_json: bool, name: str, project: str, where: str, description: str
) -> None:
    """Give a signal to every span that matches a filter, stored or still to come."""
    added = client.signals.add(project, name, where, description)
    print_result(
        added, as_json, f"Added {name!r}. So far it is on {counted(added['spans'], 'span')}."
    )
    warn(added["warnings"])


@signals.command()
@click.argument("name")
@project_option
@remote
def remove(client: Client, as_json: bool, name: str, project: str) -> None:
    """Remove a signal that you added, from every span."""
    client.signals.remove(project, name)
    print_result({"removed": name}, as_json, f"Removed {name!r}.")


@signals.command()
@click.argument("name")
@project_option
@remote
def disable(client: Client, as_json: bool, name: str, project: str) -> None:
    """Turn a signal off for a project."""
    found = client.signals.disable(project, name)
    print_result(found, as_json, f"{name!r} is off in {project!r}.")
    warn(found["warnings"])


@signals.command()
@click.argument("name")
@project_option
@remote
def enable(client: Client, as_json: bool, name: str, project: str) -> None:
    """Turn a signal on again, also for the spans that arrived meanwhile."""
    found = client.signals.enable(project, name)
    print_result(
        found, as_json, f"{name!r} is on again, and marks {counted(found['spans'], 'span')}."
    )


@signals.command()
@click.argument("span_id")
@click.argument("name")
@click.option("-p", "--project", help="The span's project. [default: the one that has it]")
@click.option("--undo", is_flag=True, help="Put the signal back.")
@remote
def dismiss(
    client: Client, as_json: bool, span_id: str, name: str, project: str | None, undo: bool
) -> None:
    """Take a wrong signal off one span, for good."""
    project = project or client.spans.get(span_id)["project"]
    done = f"{'Restored' if undo else 'Dismissed'} {name!r} on the span {span_id}."
    print_result(client.signals.dismiss(project, span_id, name, undo), as_json, done)


def _meaning(signal: SignalInfo) -> str:
    words = [signal["description"], signal["where"], signal["english_only"] and "English only."]
    return " ".join(word for word in words if word)
