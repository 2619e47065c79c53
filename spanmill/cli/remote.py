"""What every command that talks to a server shares: its options and its exit codes."""

import functools
import sys
from collections.abc import Callable
from typing import Any, NoReturn

import click

from spanmill.cli.output import printable, underlined
from spanmill.client import Client, RequestError, ServerError

GATE_FAILED, BAD_INPUT, SERVER_TROUBLE = 1, 2, 3


def fail(message: str, exit_code: int = BAD_INPUT) -> NoReturn:
    click.echo(f"Error: {printable(message)}", err=True)
    sys.exit(exit_code)


def remote(command: Callable[..., None]) -> Callable[..., None]:
    """Add `--url` and `--json`. The command is called with a client first, and `as_json`."""

    @click.option("--url", help="The server. [default: SPANMILL_URL, or http://127.0.0.1:6006]")
    @click.option("--json", "as_json", is_flag=True, help="Print JSON for programs.")
    @functools.wraps(command)
    def run(url: str | None, **options: Any) -> None:
        try:
            with Client(url) as client:
                command(client, **options)
        except RequestError as error:
            fail(underlined(error.details) if "start" in error.details else str(error))
        except ServerError as error:
            fail(str(error), SERVER_TROUBLE)
        except BrokenPipeError:
            raise  # Click ends quietly when a reader such as `head` has had enough.
        except OSError as error:
            fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))

    return run
