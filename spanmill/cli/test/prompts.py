"""`spanmill prompts`."""

import click

from spanmill.cli.output import note, print_json, print_result, print_table, printable, say
from spanmill.cli.remote import remote
from spanmill.client import Client

_MARKS = {"same": (" ", None), "removed": ("-", "red"), "added": ("+", "green")}


@click.group()
def prompts() -> None:
    """List, show, diff and tag prompts.

    A VERSION is NAME (the latest), NAME@TAG, NAME@NUMBER or a version id.

    \b
    Example:
      spanmill prompts diff triage@production triage
      spanmill prompts tag triage production
    """


@prompts.command("list")
@click.argument("search", required=False)
@remote
def list_prompts(client: Client, search: str | None, as_json: bool) -> None:
    """List the prompts, or those whose name or description holds SEARCH.

    Example: spanmill prompts list triage
    """
    found = list(client.prompts.list(search))
    if as_json:
        print_json(found)
    elif not found:
        note(f"No prompt matches {search!r}." if search else "There are no prompts yet.")
    else:
        rows = [
            (
                prompt["name"],
                prompt["version_count"],
                prompt["model_name"],
                ", ".join(f"{tag}={number}" for tag, number in prompt["tags"].items()),
                prompt["description"] or "",
            )
            for prompt in found
        ]
        print_table(("Name", "Versions", "Model", "Tags", "Description"), rows)


@prompts.command()
@click.argument("name")
@remote
def versions(client: Client, name: str, as_json: bool) -> None:
    """List a prompt's versions, newest first.

    Example: spanmill prompts versions triage
    """
    found = list(client.prompts.versions(name))
    if as_json:
        print_json(found)
        return
    rows = [
        (
            version["number"],
            version["created_at"][:19],
            version["model_name"],
            ", ".join(version["tags"]),
            version["description"] or "",
        )
        for version in found
    ]
    print_table(("Version", "Created (UTC)", "Model", "Tags", "Description"), rows)


@prompts.command()
@click.argument("version")
@remote
def show(client: Client, version: str, as_json: bool) -> None:
    """Show a version's model, parameters, messages and tools.

    Example: spanmill prompts show triage@production
    """
    found = client.prompts.get(version)
    if as_json:
        print_json(found)
        return
    say(f"{found['prompt']}@{found['number']}  {found['id']}")
    facts = {
        "description": found["description"],
        "tags": ", ".join(found["tags"]),
        "variables": ", ".join(found["variables"]),
    }
    for heading, fact in facts.items():
        if fact:
            say(f"{heading}: {fact}")
    for line in client.prompts.diff(found["id"], found["id"])["lines"]:
        say(line["text"])


@prompts.command()
@click.argument("first", metavar="[OLD]")
@click.argument("second", metavar="NEW", required=False)
@remote
def diff(client: Client, first: str, second: str | None, as_json: bool) -> None:
    """Show what changed between two versions. OLD defaults to the one before NEW.

    Example: spanmill prompts diff triage@1 triage@2
    """
    found = client.prompts.diff(second, first) if second else client.prompts.diff(first)
    if as_json:
        print_json(found)
    elif all(line["change"] == "same" for line in found["lines"]):
        say(f"{found['old']} and {found['new']} are the same.")
    else:
        click.secho(f"--- {found['old']}\n+++ {found['new']}", bold=True)
        for line in found["lines"]:
            mark, colour = _MARKS[line["change"]]
            click.secho(f"{mark} {printable(line['text'])}" if line["text"] else mark, fg=colour)


@prompts.command()
@click.argument("version")
@click.argument("name", metavar="TAG")
@click.option("--description", help="What the tag is for.")
@remote
def tag(client: Client, version: str, name: str, description: str | None, as_json: bool) -> None:
    """Put TAG on a version, taking it off the prompt's other versions.

    Example: spanmill prompts tag triage@3 production
    """
    found = client.prompts.get(version)
    client.prompts.tag(found["id"], name, description)
    print_result(
        client.prompts.get(found["id"]),
        as_json,
        f"{found['prompt']}@{name} is now version {found['number']}.",
    )


@prompts.command()
@click.argument("name")
@click.argument("tag_name", metavar="TAG")
@remote
def untag(client: Client, name: str, tag_name: str, as_json: bool) -> None:
    """Remove TAG from a prompt.

    Example: spanmill prompts untag triage staging
    """
    client.prompts.untag(name, tag_name)
    print_result(
        {"prompt": name, "removed_tag": tag_name},
        as_json,
        f"Removed the tag {tag_name} from {name}.",
    )


@prompts.command()
@click.argument("name")
@click.confirmation_option(prompt="Delete the prompt with all its versions and tags?")
@remote
def delete(client: Client, name: str, as_json: bool) -> None:
    """Delete a prompt with all its versions and tags.

    Example: spanmill prompts delete triage --yes
    """
    client.prompts.delete(name)
    print_result({"deleted": name}, as_json, f"Deleted {name}.")
