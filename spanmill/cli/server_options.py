"""The options of the commands that open a data folder or listen on ports."""

from collections.abc import Callable
from pathlib import Path

import click

_PORT = click.IntRange(0, 65535)


def port_options(command: Callable[..., None]) -> Callable[..., None]:
    for flag, about in (
        ("--otlp-http-port", "OTLP over HTTP, for stock exporters. [default: 4318]"),
        ("--grpc-port", "OTLP over gRPC. [default: 4317]"),
        ("--port", "The web app, the API and OTLP over HTTP. 0 picks a free one. [default: 6006]"),
    ):
        command = click.option(flag, type=_PORT, metavar="PORT", help=about)(command)
    return command


def storage_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in (
        click.option(
            "--config",
            type=click.Path(exists=True, dir_okay=False, path_type=Path),
            envvar="SPANMILL_CONFIG",
            help="A TOML file of settings.",
        ),
        click.option(
            "--span-store",
            metavar="URL",
            help="Where spans go in place of the folder's DuckDB file: "
            "clickhouse://USER:PASSWORD@HOST/DATABASE or chdb:///FOLDER.",
        ),
        click.option(
            "--data-dir",
            type=click.Path(file_okay=False, path_type=Path),
            help="Where everything is stored. [default: ~/.spanmill]",
        ),
    ):
        command = option(command)
    return command
