"""`spanmill keys`."""

import click

from spanmill.cli.output import note, print_json, print_result, print_table, say
from spanmill.cli.remote import remote
from spanmill.client import Client


@click.group()
def keys() -> None:
    """Create, list and revoke API keys. Where keys are required, this needs an admin key."""


@keys.command()
@click.argument("name")
@click.option(
    "--scope",
    "scopes",
    type=click.Choice(["ingest", "read", "write", "admin"], case_sensitive=False),
    multiple=True,
    required=True,
    help="May be repeated. `write` includes `read` and `ingest`.",
)
@remote
def create(client: Client, name: str, scopes: tuple[str, ...], as_json: bool) -> None:
    """Create a key and print it, once.

    \b
      spanmill keys create checkout-app --scope ingest
    """
    secret = client.admin.create_key(name, scopes)
    if as_json:
        print_json({"name": name, "key": secret})
    else:
        note("Keep this key now. Only its hash is stored.")
        say(secret)


@keys.command("list")
@remote
def list_keys(client: Client, as_json: bool) -> None:
    """List the keys, without their secrets."""
    found = client.admin.keys()
    if as_json:
        print_json(found)
    elif found:
        rows = [(k["name"], ", ".join(k["scopes"]), (k["created_at"] or "")[:10]) for k in found]
        print_table(["Name", "Scopes", "Created"], rows)
    else:
        say("There are no keys. Make one with `spanmill keys create`.")


@keys.command()
@click.argument("name")
@remote
def revoke(client: Client, name: str, as_json: bool) -> None:
    """Revoke a key at once, and sign out the browsers that used it."""
    client.admin.revoke_key(name)
    print_result({"revoked": name}, as_json, f"Revoked {name}.")
