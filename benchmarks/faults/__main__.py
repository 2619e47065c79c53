"""`python -m benchmarks.faults TRIAL`. A trial that finds a fault says which, and exits with 1."""

import tempfile
from collections.abc import Callable
from pathlib import Path

import click

from benchmarks.faults import full_disk, kills, overload, soak
from benchmarks.faults.shared import Figures
from benchmarks.timing import print_header, print_row

seeded = click.option("--seed", default=1)


@click.group(context_settings={"show_default": True})
def main() -> None:
    """Put a server of its own, on loopback, through a fault."""


@main.command("kills", help=kills.__doc__)
@click.option("--rounds", default=200)
@seeded
def kill_rounds(**options: int) -> None:
    _report(kills.run, **options)


@main.command("full-disk", help=full_disk.__doc__)
@click.option(
    "--disk",
    type=click.Path(exists=True, file_okay=False),
    help="A small file system to fill, such as a tmpfs. Without it, a file size limit stands in.",
)
@seeded
def fill_disk(disk: str | None, seed: int) -> None:
    _report(full_disk.run, disk, real_disk=bool(disk), seed=seed)


@main.command("overload", help=overload.__doc__)
@click.option("--seconds", default=60)
@click.option("--waiting-mib", default=128, help="The server's limits.waiting_mib.")
@click.option("--transport", type=click.Choice(["http", "grpc"]), default="http")
@seeded
def offer_too_much(**options: object) -> None:
    _report(overload.run, **options)


@main.command("soak", help=soak.__doc__)
@click.option("--seconds", default=900)
@click.option("--rate", default=1000, help="Spans a second.")
@click.option("--keep-mib", default=200, help="The server's retention.max_mib.")
@seeded
def keep_going(**options: int) -> None:
    _report(soak.run, **options)


def _report(trial: Callable[..., Figures], place: str | None = None, **options: object) -> None:
    with tempfile.TemporaryDirectory(dir=place) as folder:
        figures = trial(Path(folder), **options)
    print_header("Passed", "")
    for row in figures.items():
        print_row(*row)


main()
