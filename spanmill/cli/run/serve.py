"""`spanmill serve`."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from collector.errors import InvalidInputError, SpanmillError
from spanmill.cli.server_options import port_options, storage_options

if TYPE_CHECKING:
    from spanmill.server.process import Running
    from spanmill.server.settings import Settings


@click.command()
@storage_options
@click.option("--host", help="The address to listen on. [default: 127.0.0.1]")
@port_options
@click.option(
    "--role",
    type=click.Choice(["all", "collector"]),
    help="A collector only takes in spans, for a ClickHouse span store. [default: all]",
)
@click.option(
    "--recreate-missing",
    is_flag=True,
    default=None,
    help="Start although a file of the data folder is gone for good, with an empty one instead.",
)
def serve(config: Path | None, **flags: Any) -> None:
    """Start the server.

    Settings come from these flags, then SPANMILL_* variables such as SPANMILL_PORT, then the file.
    """
    with serving(config, **flags):
        pass


@contextmanager
def serving(config: Path | None, **flags: Any) -> Iterator["Running"]:
    """Start the server, run the block, say where to point an app, and serve until told to stop."""
    from spanmill.server.operations.logs import configure_logs
    from spanmill.server.process import running, stop_request
    from spanmill.server.settings import load_settings

    stop = stop_request()
    try:
        settings = load_settings(config, **flags)
        configure_logs(settings.log_format)
        with running(settings) as server:
            yield server
            click.echo(_banner(server, settings))
            # On Windows, Ctrl+C does not interrupt a wait that has no time limit.
            while not stop.wait(0.5):
                pass
    except SpanmillError as error:
        click.echo(f"Error: {error}", err=True)
        sys.exit(2 if isinstance(error, InvalidInputError) else 3)


def _banner(server: "Running", settings: "Settings") -> str:
    from collector.store.clickhouse.address import parse_address

    is_collector = settings.role == "collector"
    places = {
        "Probes, metrics" if is_collector else "Web app and API": server.url,
        "OTLP over gRPC": server.grpc_url,
        "OTLP over HTTP": f"{server.otlp_http_url}/v1/traces",
        "Data folder": None if is_collector else settings.data_dir.expanduser().absolute(),
        "Span store": settings.span_store and parse_address(settings.span_store),
    }
    listed = "\n".join(f"  {name:<17} {place}" for name, place in places.items() if place)
    key_header = '\n  export OTEL_EXPORTER_OTLP_HEADERS="authorization=Bearer%20YOUR_KEY"'
    new_key = f"""
This server needs a key. Here is its first admin key, which will not be shown again:

  {server.new_admin_key}
"""
    return f"""\
Spanmill is ready.

{listed}

Point an app here:

  export OTEL_EXPORTER_OTLP_ENDPOINT={server.otlp_http_url}
  export OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf
  export OTEL_RESOURCE_ATTRIBUTES=openinference.project.name=my-app\
{key_header if server.needs_keys else ""}
{new_key if server.new_admin_key else ""}
Press Ctrl+C to stop."""
